"""A batch of events as arrays. What several models need is computed once.

Three things hold several events. From the largest:

- The loop's batch is the records of one fetch, or of one part of a file. It is a plain list, of any size.
- `blocks` cuts its events into `Block`s, each small enough for the processor's cache. A runner reads one at a time.
- A `Batch` is one block's events as tokens. A block has one for each `Reading` that its runners ask for.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading, Window
from subtone_workers.core.extras import needing_extra
from subtone_workers.core.text import language
from subtone_workers.core.text.tokens import Text, hash_words, largest, spell_out

TERM_BITS = 19
"""A term is a word or two neighboring words, hashed to this many bits. Term 0 is padding."""
_PAIR_MIXER = np.uint64(0xA24BAED4963EE407)
_BLOCK_CHARACTERS = 2**20
_MAX_ROWS = 256
_PADDING_WORTH_A_CALL = 2048

Rows = NDArray[np.intp]
IsOverdue = Callable[[], bool]
"""Tells whether the caller has run out of time, and would rather have the first results now. It then stays true."""


class Spans(NamedTuple):
    starts: Rows
    lengths: Rows


def texts_of(events: Sequence[Event], reading: Reading) -> list[Text]:
    """Return the title and the body that a model reads. Fields other than the title make up the body."""
    if reading.fields == ("title", "body"):
        return [(event.title, event.body) for event in events]
    reads_title = "title" in reading.fields
    body_fields = [name for name in reading.fields if name != "title"]
    texts: list[Text] = []
    for event in events:
        title = event.title if reads_title else None
        body_parts = [getattr(event, name, None) or "" for name in body_fields]
        texts.append((title, "\n".join(body_parts)))
    return texts


def spell(texts: Sequence[Text], reading: Reading) -> bytes:
    if reading.tokenizer == "fast-1":
        return spell_out(texts)
    with needing_extra("train"):
        from subtone_workers.core.text import nltk_tokens
    return nltk_tokens.spell_out(texts)


def pad(flat: NDArray[Any], starts: Rows, lengths: Rows) -> NDArray[Any]:
    """Return the given stretches of a flat array as rows, filled up with zeros."""
    width = max(1, largest(lengths))
    # Every row is first read at the full width, so the last one must not run off the end.
    if largest(starts) + width > len(flat):
        flat = np.concatenate([flat, np.zeros(width, flat.dtype)])
    # A view in which `windows[i]` is `flat[i : i + width]`: a step along either axis is one element, so the rows
    # overlap and nothing is copied. It is what `sliding_window_view` gives, without the cost of its checks.
    windows = np.ndarray((len(flat) - width + 1, width), flat.dtype, flat, strides=flat.strides * 2)
    # Indexing copies the chosen rows. What each holds beyond its length belongs to later stretches, and is zeroed.
    rows: NDArray[Any] = windows[starts]
    rows *= np.arange(width, dtype=np.int32) < lengths.astype(np.int32)[:, None]
    return rows


def groups_of_similar_length(text_lengths: Rows, padding_worth_a_call: int = _PADDING_WORTH_A_CALL) -> list[Rows]:
    """Rows of similar length, so that little padding is computed. The longest come first."""
    rows_by_length = text_lengths.argsort()
    lengths = text_lengths[rows_by_length]
    groups = []
    end = len(rows_by_length)
    while end:
        longest = int(lengths[end - 1])
        first_similar = int(lengths.searchsorted(longest * 3 // 4))
        first_worth_padding = end - padding_worth_a_call // longest
        start = max(0, end - _MAX_ROWS, min(first_similar, first_worth_padding))
        groups.append(rows_by_length[start:end])
        end = start
    return groups


class Batch:
    """The tokens of at least one event, under one reading."""

    def __init__(self, events: Sequence[Event], reading: Reading) -> None:
        self._texts = texts_of(events, reading)
        self.tokens = hash_words(spell(self._texts, reading))

    def __len__(self) -> int:
        return len(self.tokens.starts)

    @cached_property
    def words_and_foreignness(self) -> language.Inspection:
        return language.inspect(self.tokens, self._texts)

    @cached_property
    def groups(self) -> list[Rows]:
        return groups_of_similar_length(self.tokens.lengths)

    @cached_property
    def terms(self) -> list[NDArray[np.int32]]:
        """For each group, a row per text that holds each of its terms once."""
        hashes = self.tokens.hashes
        starts = self.tokens.starts
        lengths = self.tokens.lengths
        # Each word gives two terms: itself, and its pair with the word before.
        word_and_pair = np.empty((len(hashes), 2), np.int32)
        word_and_pair[:, 0] = hashes >> (64 - TERM_BITS)
        word_and_pair[1:, 1] = (hashes[:-1] * _PAIR_MIXER + hashes[1:]) >> (64 - TERM_BITS)
        word_and_pair[starts, 1] = 0

        terms_by_group = []
        for rows in self.groups:
            terms = pad(word_and_pair.ravel(), 2 * starts[rows], 2 * lengths[rows])
            _blank_repeats(terms)
            terms_by_group.append(terms)
        return terms_by_group

    def spans(self, window: Window) -> Spans:
        """Return where each text's window starts among the tokens, and its length."""
        lengths = np.minimum(self.tokens.lengths, window.cutoff)
        if window.keep == "last":
            return Spans(self.tokens.starts + self.tokens.lengths - lengths, lengths)
        return Spans(self.tokens.starts, lengths)


def _blank_repeats(terms: NDArray[np.int32]) -> None:
    terms.sort()
    flat = terms.ravel()
    # Each row starts with a zero, so no term is taken for a repeat of the row before.
    flat[1:] *= flat[1:] != flat[:-1]


def never_overdue() -> bool:
    return False


class Block:
    """A run of events that runners read together. Those that tokenize alike share one `Batch`."""

    def __init__(self, events: Sequence[Event], is_overdue: IsOverdue = never_overdue) -> None:
        self.events = events
        self.is_overdue = is_overdue
        self._batches: dict[Reading, Batch] = {}

    def tokenized(self, reading: Reading) -> Batch:
        if reading not in self._batches:
            self._batches[reading] = Batch(self.events, reading)
        return self._batches[reading]


def blocks(
    events: Sequence[Event], most_events: int | None = None, is_overdue: IsOverdue = never_overdue
) -> Iterator[Block]:
    """Cut events into runs whose arrays stay in the processor's cache, and whose memory is bounded."""
    lengths = [len(event.title or "") + len(event.body or "") for event in events]
    cuts = {0, len(events)}
    if sum(lengths) >= _BLOCK_CHARACTERS:
        characters_so_far = np.fromiter(lengths, np.intp, len(lengths)).cumsum()
        block_numbers = characters_so_far // _BLOCK_CHARACTERS
        cuts.update((np.flatnonzero(np.diff(block_numbers)) + 1).tolist())
    if most_events:
        cuts.update(range(0, len(events), most_events))
    for start, end in pairwise(sorted(cuts)):
        yield Block(events[start:end], is_overdue)
