"""Sizes each read, so that it fits in memory and can be written while it is fresh."""

MAX_REQUEST_BYTES = 2**23
FRESH_SECONDS = 2.0
"""How long a read may be written from. An equal version does not show that another indexer wrote in between."""
_MAX_FRESH_SECONDS = 32.0
_FRESH_SECONDS_DECAY = 0.9
_FIRST_READ_SIZE = 50
_MAX_READ_SIZE = 1000


class Pacer:
    def __init__(self) -> None:
        self.fresh_seconds = FRESH_SECONDS
        self.read_size = _FIRST_READ_SIZE
        """In documents."""

    def note_stale_read(self, document_count: int) -> None:
        # If it happens again and again, the cluster is slow and this process was not frozen.
        self.fresh_seconds = min(2 * self.fresh_seconds, _MAX_FRESH_SECONDS)
        self.read_size = max(1, document_count // 2)

    def note_fresh_read(self, document_count: int, byte_count: int, *, was_cut_short: bool) -> None:
        self.fresh_seconds = max(FRESH_SECONDS, _FRESH_SECONDS_DECAY * self.fresh_seconds)
        wanted_size = document_count if was_cut_short else 2 * self.read_size
        size_that_fits = MAX_REQUEST_BYTES * document_count // max(1, byte_count)
        self.read_size = max(1, min(wanted_size, size_that_fits, _MAX_READ_SIZE))
