"""A batch of events as arrays. What several models need is computed once."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading, Window
from subtone_workers.core.extras import needing_extra
from subtone_workers.core.text import language
from subtone_workers.core.text.tokens import Text, hash_words, spell_out

TERM_BITS = 19
"""A term is a word or two neighboring words, hashed to this many bits. Term 0 is padding."""
_PAIR_MIXER = np.uint64(0xA24BAED4963EE407)
_BLOCK_CHARACTERS = 2**20
_MAX_ROWS = 256
_PADDING_WORTH_A_CALL = 2048

Rows = NDArray[np.intp]


def texts_of(events: Sequence[Event], reading: Reading) -> list[Text]:
    if reading.fields == ("title", "body"):
        return [(event.title, event.body) for event in events]
    rest = [name for name in reading.fields if name != "title"]
    return [
        (
            event.title if "title" in reading.fields else None,
            "\n".join(getattr(event, name, None) or "" for name in rest),
        )
        for event in events
    ]


def spell(texts: Sequence[Text], reading: Reading) -> bytes:
    if reading.tokenizer == "fast-1":
        return spell_out(texts)
    with needing_extra("train"):
        from subtone_workers.core.text import nltk_tokens
    return nltk_tokens.spell_out(texts)


def pad(flat: NDArray[Any], starts: Rows, lengths: Rows) -> NDArray[Any]:
    """Return the given stretches of a flat array as rows, filled up with zeros."""
    width = int(lengths.max())
    if starts.max() + width > len(flat):
        flat = np.concatenate([flat, np.zeros(width, flat.dtype)])
    windows = np.ndarray((len(flat) - width + 1, width), flat.dtype, flat, strides=flat.strides * 2)
    rows: NDArray[Any] = windows[starts]
    rows *= np.arange(width, dtype=np.int32) < lengths.astype(np.int32)[:, None]
    return rows


class Batch:
    """The tokens of at least one event, under one reading."""

    def __init__(self, events: Sequence[Event], reading: Reading) -> None:
        self._texts = texts_of(events, reading)
        self.tokens = hash_words(spell(self._texts, reading))

    def __len__(self) -> int:
        return len(self.tokens.starts)

    @cached_property
    def words_and_foreignness(self) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        return language.inspect(self.tokens, self._texts)

    @cached_property
    def groups(self) -> list[Rows]:
        """Rows of similar length, so that little padding is computed."""
        order = self.tokens.lengths.argsort()
        lengths = self.tokens.lengths[order]
        groups, end = [], len(order)
        while end:
            longest = int(lengths[end - 1])
            similar = int(lengths.searchsorted(longest * 3 // 4))
            start = max(0, end - _MAX_ROWS, min(similar, end - _PADDING_WORTH_A_CALL // longest))
            groups.append(order[start:end])
            end = start
        return groups

    @cached_property
    def terms(self) -> list[NDArray[np.int32]]:
        """For each group, a row per text that holds each of its terms once."""
        hashes, starts, lengths = self.tokens.hashes, self.tokens.starts, self.tokens.lengths
        pairs = np.empty((len(hashes), 2), np.int32)
        pairs[:, 0] = hashes >> (64 - TERM_BITS)
        pairs[1:, 1] = (hashes[:-1] * _PAIR_MIXER + hashes[1:]) >> (64 - TERM_BITS)
        pairs[starts, 1] = 0
        padded = [pad(pairs.ravel(), 2 * starts[rows], 2 * lengths[rows]) for rows in self.groups]
        for terms in padded:
            terms.sort()
            flat = terms.ravel()
            # Each row starts with a zero, so no term is taken for a repeat of the row before.
            flat[1:] *= flat[1:] != flat[:-1]
        return padded

    def spans(self, window: Window) -> tuple[Rows, Rows]:
        """Return where each text's window starts among the tokens, and its length."""
        kept = np.minimum(self.tokens.lengths, window.cutoff)
        return self.tokens.starts + (self.tokens.lengths - kept if window.keep == "last" else 0), kept


class Block:
    """A run of events that runners read together. Those that tokenize alike share one `Batch`."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.events = events
        self._batches: dict[Reading, Batch] = {}

    def tokenized(self, reading: Reading) -> Batch:
        if reading not in self._batches:
            self._batches[reading] = Batch(self.events, reading)
        return self._batches[reading]


def blocks(events: Sequence[Event], most_events: int | None = None) -> Iterator[Block]:
    """Cut events into runs whose arrays stay in the processor's cache, and whose memory is bounded."""
    characters_so_far = np.cumsum([len(event.body or "") + len(event.title or "") for event in events])
    block_numbers = characters_so_far // _BLOCK_CHARACTERS
    cuts = {0, len(events), *(np.flatnonzero(np.diff(block_numbers)) + 1).tolist()}
    if most_events:
        cuts.update(range(0, len(events), most_events))
    for start, end in pairwise(sorted(cuts)):
        yield Block(events[start:end])
