"""Cross-validation folds that are stratified by label, and that keep related examples together."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

log = logging.getLogger(__name__)

FOLDS = 5
_MIN_GROUPS_PER_LABEL = 2

_Group = list[int]
"""Rows that must stay in one fold."""


def grouped_folds(
    targets: NDArray[np.intp], label_count: int, copy_groups: NDArray[np.intp], outlets: Sequence[str], seed: int
) -> list[NDArray[np.intp]]:
    """Split the rows into up to five folds, with every label in each.

    Near-copies stay in one fold, and so does an outlet if each label has several.
    """
    copies = _group_copies(copy_groups, seed)
    for groups in (_merge_by_outlet(copies, outlets), copies):
        folds = _assign_to_folds(groups, targets, label_count)
        if folds:
            return folds
    smaller_groups = _break_up_scarce_labels(copies, targets, label_count)
    return _assign_to_folds(smaller_groups, targets, label_count)


def _group_copies(copy_groups: NDArray[np.intp], seed: int) -> list[_Group]:
    shuffled_rows = np.random.default_rng(seed).permutation(len(copy_groups))
    groups: dict[int, _Group] = defaultdict(list)
    for row in shuffled_rows.tolist():
        groups[copy_groups[row]].append(row)
    return list(groups.values())


def _merge_by_outlet(copies: list[_Group], outlets: Sequence[str]) -> list[_Group]:
    merged: dict[str | int, _Group] = defaultdict(list)
    for group in copies:
        # A syndicated article goes with one of its outlets, since joining them could leave only one fold.
        first_row = group[0]
        outlet = outlets[first_row]
        if outlet:
            merged[outlet] += group
        else:
            merged[first_row] += group
    return list(merged.values())


def _break_up_scarce_labels(groups: list[_Group], targets: NDArray[np.intp], label_count: int) -> list[_Group]:
    """Take apart the groups of any label that is the majority in fewer than two, since no fold could score it."""
    while True:
        group_counts = Counter(_majority_label(group, targets) for group in groups)
        is_scarce = np.array([group_counts[label] < _MIN_GROUPS_PER_LABEL for label in range(label_count)])
        smaller_groups = []
        for group in groups:
            if is_scarce[targets[group]].any():
                smaller_groups += [[row] for row in group]
            else:
                smaller_groups.append(group)
        if len(smaller_groups) == len(groups):
            return groups
        log.warning("A label's texts are nearly all copies of each other, so its scores are too high")
        groups = smaller_groups


def _majority_label(group: _Group, targets: NDArray[np.intp]) -> int:
    return int(np.bincount(targets[group]).argmax())


def _assign_to_folds(groups: list[_Group], targets: NDArray[np.intp], label_count: int) -> list[NDArray[np.intp]]:
    """Deal each label's groups to the folds in turn, largest first. Return no folds if a label has too few."""
    groups_by_label: list[list[_Group]] = [[] for _ in range(label_count)]
    for group in sorted(groups, key=len, reverse=True):
        groups_by_label[_majority_label(group, targets)].append(group)
    group_counts = [len(label_groups) for label_groups in groups_by_label]
    if min(group_counts) < _MIN_GROUPS_PER_LABEL:
        return []

    fold_count = min(FOLDS, max(group_counts))
    folds = []
    for fold in range(fold_count):
        rows = []
        for label_groups in groups_by_label:
            for group in _groups_of_fold(label_groups, fold, fold_count):
                rows += group
        folds.append(np.array(rows))
    return folds


def _groups_of_fold(label_groups: list[_Group], fold: int, fold_count: int) -> list[_Group]:
    if fold < len(label_groups):
        return label_groups[fold::fold_count]
    # A label with fewer outlets than there are folds repeats them in turn, so that most outlets are always trained on.
    return [label_groups[fold % len(label_groups)]]
