"""Labeled examples, their weights and their folds."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_training.data.near_copies import near_copy_groups
from subtone_workers.core.decoding.labels import majority
from subtone_workers.core.text.names import fold_name
from subtone_workers.core.text.tokens import spell_out

log = logging.getLogger(__name__)
Example = tuple[Event, str]
Rows = NDArray[np.intp]
MIN_EXAMPLES_PER_LABEL = 10
MAX_LABELS = 64
FOLDS = 5
_OUTLET_PURITY = 0.98
_ARTICLES_PER_OUTLET = 10
_MANY_OUTLETS = 20


class TooFewLabelsError(SubtoneError):
    """More labeled examples are needed before a model can be trained."""


def text_key(event: Event) -> int:
    """Return a hash that is the same for the same words, whatever the id or the markup."""
    words = b" ".join(spell_out([(event.title, event.body)]).split())
    return int.from_bytes(hashlib.blake2b(words, digest_size=8).digest())


def by_majority(examples: Iterable[Example]) -> dict[int, Example]:
    """Return one example of each text by its key, with the label that most of its rows have. A tie is left out."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    rows: dict[tuple[int, str], Event] = {}
    for event, label in examples:
        key = text_key(event)
        votes[key][label] += 1
        rows[key, label] = event
    chosen = {}
    for key, counts in votes.items():
        if winner := majority(counts):
            chosen[key] = (rows[key, winner], winner)
    if conflicts := sum(len(counts) > 1 for counts in votes.values()):
        ties = len(votes) - len(chosen)
        message = "%d texts have conflicting labels: %d take their majority's, and %d are tied and left out"
        log.warning(message, conflicts, conflicts - ties, ties)
    return chosen


def outlet_of(event: Event) -> str:
    return fold_name(getattr(event, "outlet", None) or "")


@dataclass(frozen=True)
class Dataset:
    """`targets` are positions in `labels`. With `balanced`, the labels' shares are an accident of collection."""

    events: Sequence[Event]
    targets: NDArray[np.intp]
    labels: tuple[str, ...]
    balanced: bool = False

    @classmethod
    def of(cls, examples: Iterable[Example], *, balanced: bool | None = None) -> Self:
        """Keep one example of each text, so that no text stands on both sides of a split."""
        distinct = list(by_majority(examples).values())
        counts = Counter(label for _, label in distinct)
        if len(counts) > MAX_LABELS:
            raise SubtoneError(f"there are {len(counts)} different labels, and a task may have {MAX_LABELS}")
        if len(counts) < 2 or min(counts.values()) < MIN_EXAMPLES_PER_LABEL:
            found = ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "none"
            raise TooFewLabelsError(
                f"too few labels: training needs two or more, each on {MIN_EXAMPLES_PER_LABEL} different texts. "
                f"Found: {found}"
            )
        labels = tuple(sorted(counts))
        data = cls([event for event, _ in distinct], np.array([labels.index(label) for _, label in distinct]), labels)
        return replace(data, balanced=data.follows_outlets if balanced is None else balanced)

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Rows) -> Self:
        return replace(self, events=[self.events[row] for row in rows], targets=self.targets[rows])

    def without(self, rows: Rows) -> Self:
        return self.take(np.setdiff1d(np.arange(len(self)), rows))

    @cached_property
    def keys(self) -> list[int]:
        return list(map(text_key, self.events))

    @property
    def examples(self) -> list[Example]:
        return [(event, self.labels[target]) for event, target in zip(self.events, self.targets, strict=True)]

    @cached_property
    def copy_groups(self) -> NDArray[np.intp]:
        """A number for each example, which its near-copies share."""
        return near_copy_groups(self.events)

    @cached_property
    def outlets(self) -> list[str]:
        return [outlet_of(event) for event in self.events]

    @cached_property
    def follows_outlets(self) -> bool:
        """Whether most examples come from a few outlets that each have one label."""
        cells = Counter(zip(self.outlets, self.targets.tolist(), strict=True))
        sizes = Counter(self.outlets)
        one_sided = [
            count
            for (outlet, _), count in cells.items()
            if outlet and count >= max(_ARTICLES_PER_OUTLET, _OUTLET_PURITY * sizes[outlet])
        ]
        return 2 * sum(one_sided) > len(self)

    @property
    def has_few_outlets(self) -> bool:
        return self.follows_outlets and len(set(self.outlets)) < _MANY_OUTLETS

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """Weights with a mean of one, which keep a prolific outlet from speaking for its whole side."""
        weights = np.ones(len(self))
        if self.follows_outlets:
            cells = list(zip(self.outlets, self.targets.tolist(), strict=True))
            sizes = Counter(cells)
            weights = np.array([sizes[cell] ** -0.5 for cell in cells])
        totals = np.bincount(self.targets, weights)
        wanted = 1 if self.balanced else np.bincount(self.targets)[self.targets]
        weights = weights * wanted / totals[self.targets]
        return weights / float(weights.mean())

    def folds(self, seed: int) -> list[Rows]:
        """Split into up to five folds with every label in each.

        Near-copies stay in one, and so does an outlet if each label has several.
        """
        copies: dict[int, list[int]] = defaultdict(list)
        for row in np.random.default_rng(seed).permutation(len(self)).tolist():
            copies[self.copy_groups[row]].append(row)
        by_outlet: dict[object, list[int]] = defaultdict(list)
        for rows in copies.values():
            # A syndicated article goes with one of its outlets, since joining them could leave only one fold.
            by_outlet[self.outlets[rows[0]] or rows[0]] += rows
        groups = list(copies.values())
        return self._deal(list(by_outlet.values())) or self._deal(groups) or self._deal(self._loosened(groups))

    def _loosened(self, groups: list[list[int]]) -> list[list[int]]:
        """Take apart the groups of any label that leads fewer than two, since no fold could score it."""
        while True:
            led = Counter(self._leading_label(group) for group in groups)
            is_short = np.array([led[label] < 2 for label in range(len(self.labels))])
            loosened = []
            for group in groups:
                loosened += [[row] for row in group] if is_short[self.targets[group]].any() else [group]
            if len(loosened) == len(groups):
                return groups
            log.warning("A label's texts are nearly all copies of each other, so its scores are too high")
            groups = loosened

    def _leading_label(self, group: list[int]) -> int:
        return int(np.bincount(self.targets[group]).argmax())

    def _deal(self, groups: list[list[int]]) -> list[Rows]:
        by_label: list[list[list[int]]] = [[] for _ in self.labels]
        for group in sorted(groups, key=len, reverse=True):
            by_label[self._leading_label(group)].append(group)
        if min(map(len, by_label)) < 2:
            return []
        count = min(FOLDS, max(map(len, by_label)))
        # A label with fewer outlets than there are folds lends them in turn, so that most outlets always teach.
        dealt = ([each[fold::count] or [each[fold % len(each)]] for each in by_label] for fold in range(count))
        return [np.array([row for groups in fold for group in groups for row in group]) for fold in dealt]

    def fingerprint(self) -> str:
        lines = sorted(f"{key} {self.labels[target]}" for key, target in zip(self.keys, self.targets, strict=True))
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()
