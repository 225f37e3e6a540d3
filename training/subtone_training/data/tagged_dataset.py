"""A cascade's examples: one of each text, with its key and its folds."""

import hashlib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from subtone_schemas.manifest import Reading
from subtone_training.data.near_copies import near_copy_groups_of
from subtone_training.data.tagged_files import TaggedExample
from subtone_training.data.tagged_texts import Rows, TaggedTexts, words_in_parts
from subtone_training.data.terms import TERMS, Matrix
from subtone_workers.core.decoding.labels import majority
from subtone_workers.core.text.plain import plain_texts

log = logging.getLogger(__name__)
FOLDS = 5
_FEWEST_FOR_ONE_FOLD = 1000
_FEWEST_PER_LABEL_FOR_ONE_FOLD = 20
_SHARE_HELD_OUT = 0.1
_FEWEST_HELD_OUT = 250
_MOST_HELD_OUT = 4000
_ENOUGH_IN_SEVERAL_FOLDS = 2000
_FEWEST_GROUPS = 20


def text_keys(texts: Sequence[str]) -> list[int]:
    """Return a hash for each text that is the same for the same words in the same order, in any script."""
    keys: list[int] = []
    for words in words_in_parts(texts):
        triples = words.with_word_before(words.with_word_before(words.hashes))
        running_sums = np.concatenate([np.zeros(1, np.uint64), triples.cumsum()])
        keys += (running_sums[words.starts + words.lengths] - running_sums[words.starts]).tolist()
    return keys


@dataclass(frozen=True)
class TaggedDataset:
    examples: list[TaggedExample]
    data: TaggedTexts
    keys: list[int]

    @classmethod
    def of(
        cls, examples: Sequence[TaggedExample], labels: Sequence[str], is_multi_label: bool, reading: Reading
    ) -> Self:
        """Keep one example of each text, so that no text stands on both sides of a split."""
        all_texts = plain_texts([example.event for example in examples], reading)
        rows_by_key: dict[int, list[int]] = defaultdict(list)
        for row, key in enumerate(text_keys(all_texts)):
            rows_by_key[key].append(row)

        distinct = []
        texts = []
        keys = []
        conflicts = 0
        for key, rows in rows_by_key.items():
            votes = [examples[row].labels for row in rows]
            conflicts += len(set(votes)) > 1
            agreed = _agreed_labels(votes, is_multi_label)
            if agreed is not None:
                distinct.append(TaggedExample(examples[rows[-1]].event, agreed))
                texts.append(all_texts[rows[-1]])
                keys.append(key)
        if conflicts:
            ties = len(rows_by_key) - len(distinct)
            message = "%d texts have conflicting labels: %d take their majority's, and %d are tied and left out"
            log.warning(message, conflicts, conflicts - ties, ties)
        data = TaggedTexts.of(texts, [example.labels for example in distinct], labels, is_multi_label)
        return cls(distinct, data, keys)

    @classmethod
    def of_every_row(
        cls, examples: Sequence[TaggedExample], labels: Sequence[str], is_multi_label: bool, reading: Reading
    ) -> Self:
        texts = plain_texts([example.event for example in examples], reading)
        data = TaggedTexts.of(texts, [example.labels for example in examples], labels, is_multi_label)
        return cls(list(examples), data, text_keys(texts))

    def __len__(self) -> int:
        return len(self.examples)

    def take(self, rows: Rows) -> Self:
        examples = [self.examples[row] for row in rows.tolist()]
        return type(self)(examples, self.data.take(rows), [self.keys[row] for row in rows.tolist()])

    def fingerprint(self) -> str:
        lines = sorted(f"{key} {example.labels}" for key, example in zip(self.keys, self.examples, strict=True))
        return hashlib.sha256("\n".join([*self.data.labels, *lines]).encode()).hexdigest()


def _agreed_labels(votes: Sequence[tuple[str, ...]], is_multi_label: bool) -> tuple[str, ...] | None:
    """Return None if the rows of a text that may have only one label are tied."""
    if len(votes) == 1:
        return votes[0]
    counts = Counter[str]()
    for labels in votes:
        counts.update(labels)
    if is_multi_label:
        return tuple(sorted(label for label, count in counts.items() if 2 * count >= len(votes)))
    winner = majority(counts)
    if winner is None:
        return None
    return (winner,)


def held_out_folds(data: TaggedTexts, seed: int) -> list[Rows]:
    """Return one fold where examples are plenty, and otherwise five, or of very many labels two to four fifths.

    Near-copies stay together. A label whose examples are all copies of one text is in no fold, so it is always learned.
    """
    groups_by_label = _groups_by_rarest_label(data, seed)
    group_count = sum(map(len, groups_by_label))
    if group_count < _FEWEST_GROUPS <= len(data):
        # Many copies of a few texts would give a sure-looking score that rests on those few.
        return []
    is_plenty = len(data) >= max(_FEWEST_FOR_ONE_FOLD, _FEWEST_PER_LABEL_FOR_ONE_FOLD * len(data.labels))
    if is_plenty:
        share = np.clip(_SHARE_HELD_OUT * len(data), _FEWEST_HELD_OUT, _MOST_HELD_OUT) / len(data)
        folds = [_one_fold(groups_by_label, float(share))]
    else:
        # Each fold costs a training run.
        fold_count = max(2, math.ceil(FOLDS * _ENOUGH_IN_SEVERAL_FOLDS / len(data)))
        folds = _several_folds(groups_by_label)[:fold_count]
    return [np.array(sorted(fold), np.intp) for fold in folds if fold]


def _one_fold(groups_by_label: Iterable[list[list[int]]], share: float) -> list[int]:
    fold: list[int] = []
    wanted = 0.0
    for groups in groups_by_label:
        wanted += share * sum(map(len, groups))
        # The first group always teaches.
        for group in groups[1:]:
            if len(fold) + len(group) <= wanted:
                fold += group
    return fold


def _several_folds(groups_by_label: Iterable[list[list[int]]]) -> list[list[int]]:
    folds: list[list[int]] = [[] for _ in range(FOLDS)]
    turn = 0
    for groups in groups_by_label:
        if len(groups) < 2:
            continue
        for group in sorted(groups, key=len, reverse=True):
            folds[turn % FOLDS] += group
            turn += 1
    return folds


def _groups_by_rarest_label(data: TaggedTexts, seed: int) -> list[list[list[int]]]:
    """Return the groups of near-copies in random order, each under the rarest label of its first text."""
    group_numbers = copy_groups(data.texts)
    groups: dict[int, list[int]] = defaultdict(list)
    for row in np.random.default_rng(seed).permutation(len(data)).tolist():
        groups[group_numbers[row]].append(row)

    label_counts = data.label_counts
    groups_by_label: dict[int | None, list[list[int]]] = defaultdict(list)
    # A large group is likely to be drawn first, so the groups are shuffled again.
    shuffled = list(groups.values())
    for number in np.random.default_rng(seed).permutation(len(shuffled)).tolist():
        group = shuffled[number]
        label_numbers = data.has_label.indices[data.has_label.indptr[group[0]] : data.has_label.indptr[group[0] + 1]]
        rarest = min(label_numbers.tolist(), key=label_counts.__getitem__, default=None)
        groups_by_label[rarest].append(group)
    return list(groups_by_label.values())


def copy_groups(texts: Sequence[str]) -> NDArray[np.intp]:
    """Return a number for each text, which its near-copies share."""
    return near_copy_groups_of(word_matrix(texts))


def word_matrix(texts: Sequence[str]) -> Matrix:
    """Mark which words and word pairs each text has."""
    parts = []
    for words in words_in_parts(texts):
        terms = np.concatenate([words.hashes, words.with_word_before(words.hashes)]) % np.uint64(TERMS)
        rows = np.tile(np.repeat(np.arange(len(words.lengths)), words.lengths), 2)
        has_term = sparse.csr_matrix(
            (np.ones(len(rows), bool), (rows, terms.astype(np.intp))), (len(words.lengths), TERMS)
        )
        parts.append(has_term.astype(np.float32))
    return sparse.vstack(parts, "csr")
