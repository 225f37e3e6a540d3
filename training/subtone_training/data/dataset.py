"""Labeled examples, with their weights and their folds."""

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
from subtone_training.data.folds import grouped_folds
from subtone_training.data.near_copies import near_copy_groups
from subtone_workers.core.decoding.labels import majority
from subtone_workers.core.text.names import fold_name
from subtone_workers.core.text.tokens import spell_out

log = logging.getLogger(__name__)

Example = tuple[Event, str]
"""An event and its label."""
Rows = NDArray[np.intp]
"""Positions in a dataset."""

MIN_EXAMPLES_PER_LABEL = 10
MAX_LABELS = 64
# An outlet is one-sided if this share of its articles, and at least this many, have one label.
_ONE_SIDED_SHARE = 0.98
_ONE_SIDED_ARTICLES = 10
_MANY_OUTLETS = 20


class TooFewLabelsError(SubtoneError):
    """More labeled examples are needed before a model can be trained."""


def text_key(event: Event) -> int:
    """Return a hash that is the same for the same words, whatever the id or the markup."""
    words = spell_out([(event.title, event.body)]).split()
    digest = hashlib.blake2b(b" ".join(words), digest_size=8).digest()
    return int.from_bytes(digest)


def outlet_of(event: Event) -> str:
    return fold_name(getattr(event, "outlet", None) or "")


def by_majority(examples: Iterable[Example]) -> dict[int, Example]:
    """Return one example of each text by its key, with the label that most of its rows have. A tie is left out."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    latest_event: dict[tuple[int, str], Event] = {}
    for event, label in examples:
        key = text_key(event)
        votes[key][label] += 1
        latest_event[key, label] = event

    chosen = {}
    for key, label_counts in votes.items():
        winner = majority(label_counts)
        if winner:
            chosen[key] = (latest_event[key, winner], winner)

    conflicts = sum(len(label_counts) > 1 for label_counts in votes.values())
    if conflicts:
        ties = len(votes) - len(chosen)
        message = "%d texts have conflicting labels: %d take their majority's, and %d are tied and left out"
        log.warning(message, conflicts, conflicts - ties, ties)
    return chosen


def _check_label_counts(counts: Counter[str]) -> None:
    if len(counts) > MAX_LABELS:
        raise SubtoneError(f"there are {len(counts)} different labels, and a task may have {MAX_LABELS}")
    if len(counts) < 2 or min(counts.values()) < MIN_EXAMPLES_PER_LABEL:
        found = ", ".join(f"{count} {label}" for label, count in counts.most_common())
        raise TooFewLabelsError(
            f"too few labels: training needs two or more, each on {MIN_EXAMPLES_PER_LABEL} different texts. "
            f"Found: {found or 'none'}"
        )


@dataclass(frozen=True)
class Dataset:
    """The labeled examples of one task."""

    events: Sequence[Event]
    targets: NDArray[np.intp]
    """Each event's label, as a position in `labels`."""
    labels: tuple[str, ...]
    balanced: bool = False
    """The labels' shares are an accident of collection, so every label gets the same total weight."""

    @classmethod
    def of(cls, examples: Iterable[Example], *, balanced: bool | None = None) -> Self:
        """Build a dataset with one example of each text, so that no text stands on both sides of a split."""
        events = []
        event_labels = []
        for event, label in by_majority(examples).values():
            events.append(event)
            event_labels.append(label)
        _check_label_counts(Counter(event_labels))

        labels = tuple(sorted(set(event_labels)))
        targets = np.array([labels.index(label) for label in event_labels])
        data = cls(events, targets, labels)
        if balanced is None:
            balanced = data.follows_outlets
        return replace(data, balanced=balanced)

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Rows) -> Self:
        events = [self.events[row] for row in rows]
        return replace(self, events=events, targets=self.targets[rows])

    def without(self, rows: Rows) -> Self:
        other_rows = np.setdiff1d(np.arange(len(self)), rows)
        return self.take(other_rows)

    @cached_property
    def keys(self) -> list[int]:
        return [text_key(event) for event in self.events]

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

    @property
    def _outlets_and_targets(self) -> list[tuple[str, int]]:
        return list(zip(self.outlets, self.targets.tolist(), strict=True))

    @cached_property
    def follows_outlets(self) -> bool:
        """Whether most examples come from a few outlets that each have one label."""
        outlet_sizes = Counter(self.outlets)
        from_one_sided_outlets = 0
        for (outlet, _), count in Counter(self._outlets_and_targets).items():
            needed = max(_ONE_SIDED_ARTICLES, _ONE_SIDED_SHARE * outlet_sizes[outlet])
            if outlet and count >= needed:
                from_one_sided_outlets += count
        return 2 * from_one_sided_outlets > len(self)

    @property
    def has_few_outlets(self) -> bool:
        return self.follows_outlets and len(set(self.outlets)) < _MANY_OUTLETS

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """Sample weights with a mean of one, which keep a prolific outlet from speaking for its whole side."""
        weights = np.ones(len(self))
        if self.follows_outlets:
            groups = self._outlets_and_targets
            group_sizes = Counter(groups)
            weights = np.array([group_sizes[group] ** -0.5 for group in groups])

        label_totals = np.bincount(self.targets, weights)
        if not self.balanced:
            label_sizes = np.bincount(self.targets)
            weights = weights * label_sizes[self.targets]
        weights = weights / label_totals[self.targets]
        return weights / float(weights.mean())

    def folds(self, seed: int) -> list[Rows]:
        """Return the validation rows of each fold."""
        return grouped_folds(self.targets, len(self.labels), self.copy_groups, self.outlets, seed)

    def fingerprint(self) -> str:
        """Return a hash of the texts and their labels, whatever their order."""
        lines = [f"{key} {self.labels[target]}" for key, target in zip(self.keys, self.targets, strict=True)]
        content = "\n".join(sorted(lines))
        return hashlib.sha256(content.encode()).hexdigest()
