"""From a tier's logits to scores, from scores to chosen labels, and how sure that choice is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.errors import SettingsMismatchError
from subtone_schemas.labeled import Result
from subtone_schemas.manifest import Manifest
from subtone_schemas.section import nearest_names
from subtone_schemas.tasks import TaskSettings
from subtone_workers.core.runners.scores import SCORE_DECIMALS, Floats
from subtone_workers.core.text.names import fold_name

Chosen = NDArray[np.bool_]
"""A row for each text, and a column for each label."""
FEW_LABELS = 10
"""A result holds the scores of all the labels if there are no more than these."""
TOP_SCORES = 5
_LABELS_TO_SUGGEST = 3
_LARGEST_LOGIT = 50
_SPREAD_OF_FLAT_LOGITS = 0.3
"""Keeps the labels' order, with the best one under any threshold that training chooses."""


def probabilities_of(logits: Floats, is_multi_label: bool) -> Floats:
    if is_multi_label:
        return np.asarray(1 / (1 + np.exp(-logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def scores_of(logits: Floats, is_multi_label: bool) -> Floats:
    """Return the probabilities rounded as they are published, so that a threshold means what it seems to."""
    return probabilities_of(logits, is_multi_label).round(SCORE_DECIMALS)


def logit_of_no_label(is_multi_label: bool) -> float:
    """Given to every label, it makes the scores even, or where each label stands alone zero."""
    return -_LARGEST_LOGIT if is_multi_label else 0


def evidence_of(logits: Floats) -> Floats:
    """Return how well each text fits any label, which a softmax throws away: the energy of Liu et al. 2020, negated."""
    return np.asarray(np.logaddexp.reduce(logits, axis=1))


def flattened_without_evidence(logits: Floats, min_evidence: float | None) -> Floats:
    """Make the scores nearly even for a text that fits no label, though it may fit one less badly than the others."""
    if min_evidence is None:
        return logits
    spreads = np.maximum(_SPREAD_OF_FLAT_LOGITS, np.ptp(logits, axis=1))
    factors = np.where(evidence_of(logits) < min_evidence, _SPREAD_OF_FLAT_LOGITS / spreads, 1)
    return np.asarray(logits * factors[:, None])


def certainty_of(scores: Floats, is_multi_label: bool) -> Floats:
    """Return the probability that each text's likeliest answer is wholly right."""
    if is_multi_label:
        return np.asarray(np.maximum(scores, 1 - scores).prod(axis=1))
    return np.asarray(scores.max(axis=1))


@dataclass(frozen=True)
class Thresholds:
    """The scores from which labels are chosen."""

    labels: Sequence[str]
    best_label: float
    """Below it, the model abstains."""
    further_labels: float | None = None
    """None where a text has only one label."""
    by_label: Mapping[str, float] = field(default_factory=dict)
    """Takes the place of both for the labels that it names. One that reaches its own also wins over a higher score."""

    @property
    def is_multi_label(self) -> bool:
        return self.further_labels is not None

    def choose(self, scores: Floats) -> Chosen:
        rows = np.arange(len(scores))
        best = scores.argmax(axis=1)
        if self.further_labels is None:
            chosen = np.zeros(scores.shape, np.bool_)
        else:
            chosen = scores >= self._for_each_label(max(self.best_label, self.further_labels))
        chosen[rows, best] = scores[rows, best] >= self._for_each_label(self.best_label)[best]
        if self.by_label and self.further_labels is None:
            self._prefer_named_labels(scores, chosen)
        return chosen

    def _prefer_named_labels(self, scores: Floats, chosen: Chosen) -> None:
        """Otherwise a low threshold would catch nothing, as a label with a low score is seldom the best."""
        is_reached = scores >= self._for_each_label(np.inf)
        rows = np.flatnonzero(is_reached.any(axis=1))
        best_reached = np.where(is_reached[rows], scores[rows], -1).argmax(axis=1)
        chosen[rows] = False
        chosen[rows, best_reached] = True

    def _for_each_label(self, usual: float) -> Floats:
        if not self.by_label:
            return np.full(len(self.labels), usual)
        return np.array([self.by_label.get(label, usual) for label in self.labels])


def thresholds_of(manifest: Manifest, options: TaskSettings) -> Thresholds:
    """Return the thresholds that training chose, with those of the settings on top."""
    by_label = {}
    for name, threshold in options.thresholds.items():
        label = label_named(name, manifest, f"tasks.{manifest.task}.thresholds")
        if label in by_label:
            raise SettingsMismatchError(f"tasks.{manifest.task}.thresholds names {label} twice")
        by_label[label] = threshold
    if options.min_confidence is None:
        return replace(_trained_thresholds(manifest), by_label=by_label)
    further_labels = options.min_confidence if manifest.is_multi_label else None
    return Thresholds(manifest.labels, options.min_confidence, further_labels, by_label)


def _trained_thresholds(manifest: Manifest) -> Thresholds:
    rules = manifest.abstention
    return Thresholds(manifest.labels, rules.min_confidence, rules.min_further_label)


def label_named(name: str, manifest: Manifest, setting: str) -> str:
    """Return the model's spelling of a label that a setting names."""
    if name in manifest.labels:
        return name
    for label in manifest.labels:
        if fold_name(label) == fold_name(name):
            return label
    message = f"{setting} names {name}, which the model lacks"
    near_labels = nearest_names(name, manifest.labels, _LABELS_TO_SUGGEST)
    if near_labels:
        message += f"; did you mean {' or '.join(near_labels)}?"
    elif len(manifest.labels) <= FEW_LABELS:
        message += f"; its labels are {', '.join(manifest.labels)}"
    raise SettingsMismatchError(message)


def needs_teacher(student_scores: Floats, manifest: Manifest, thresholds: Thresholds) -> NDArray[np.bool_]:
    """Tell which texts a student hands on: those that it doubts, and those whose answer the settings would change.

    Training showed that the student keeps its teacher's quality only under the thresholds that training chose.
    """
    is_in_doubt = certainty_of(student_scores, manifest.is_multi_label) < manifest.min_certainty
    trained = _trained_thresholds(manifest)
    if thresholds != trained:
        is_in_doubt |= (thresholds.choose(student_scores) != trained.choose(student_scores)).any(axis=1)
    return is_in_doubt


def results_of(scores: Floats, thresholds: Thresholds, model: str) -> list[Result]:
    chosen = thresholds.choose(scores)
    labels = np.array(thresholds.labels, object)
    best_labels = labels[np.where(chosen, scores, -1).argmax(axis=1)].tolist()
    shown_scores = _shown_scores(scores, labels)
    results = [Result(label, shown, None, model) for label, shown in zip(best_labels, shown_scores, strict=True)]
    for row in np.flatnonzero(~chosen.any(axis=1)).tolist():
        results[row].label = None
        results[row].abstained = "uncertain"
    if thresholds.is_multi_label:
        _add_chosen_labels(results, scores, chosen, thresholds.labels)
    elif thresholds.by_label:
        # A label that wins by its own threshold need not be among the highest.
        for row, column in np.argwhere(chosen).tolist():
            shown_scores[row][labels[column]] = scores[row, column].item()
    return results


def _shown_scores(scores: Floats, labels: NDArray[np.object_]) -> list[dict[str, float]]:
    if len(labels) <= FEW_LABELS:
        names = labels.tolist()
        return [dict(zip(names, row, strict=True)) for row in scores.tolist()]
    rows = np.arange(len(scores))
    remaining = scores.copy()
    highest = np.empty((len(scores), TOP_SCORES), np.intp)
    # A few passes are quicker than a sort, and of equal scores they take the first, as the choice of a label does.
    for place in range(TOP_SCORES):
        highest[:, place] = remaining.argmax(axis=1)
        remaining[rows, highest[:, place]] = -1
    return list(map(dict, map(zip, labels[highest].tolist(), scores[rows[:, None], highest].tolist())))


def _add_chosen_labels(results: Sequence[Result], scores: Floats, chosen: Chosen, labels: Sequence[str]) -> None:
    """List them from the highest score down. Their scores are shown however many they are."""
    chosen_labels: list[list[str]] = [[] for _ in results]
    rows, columns = chosen.nonzero()
    chosen_scores = scores[rows, columns]
    order = np.argsort(-chosen_scores, kind="stable")
    for row, column, score in zip(
        rows[order].tolist(), columns[order].tolist(), chosen_scores[order].tolist(), strict=True
    ):
        chosen_labels[row].append(labels[column])
        shown = results[row].scores
        assert shown is not None
        shown[labels[column]] = score
    for result, its_labels in zip(results, chosen_labels, strict=True):
        result.labels = its_labels
