"""Chooses how a rebuild makes its candidate: by training anew, by adjusting the live model, or by reissuing it."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from subtone_training.data.dataset import Example, TooFewLabelsError, text_key
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.recipes.networks.adjusted_graph import adjustment_in
from subtone_training.release.bundling.versions import reissue_with_abstention
from subtone_training.release.gate.verdict import Candidate, Verdict
from subtone_training.release.task import Task
from subtone_training.release.trainers.classifier.rebuild.adjustment import adjust, unadjusted_logits
from subtone_training.release.trainers.classifier.rebuild.changes import has_new_settings
from subtone_training.release.trainers.classifier.rebuild.examples import CollectedExamples
from subtone_training.release.trainers.classifier.rebuild.retraining import retrain, retrain_for_new_settings
from subtone_workers.core.bundle import GRAPH, Bundle

log = logging.getLogger(__name__)
_MOSTLY_ERRORS = 0.9


def make_candidate(task: Task, live: Bundle | None, collected: CollectedExamples) -> Candidate:
    """Raise `TooFewLabelsError` if the examples allow no candidate at all."""
    # A live model with other sides than the settings name has nothing to keep, or to be compared on.
    if not live or not Spellings(live.manifest.labels).are_same_as(collected.labels):
        return retrain(task, None, collected.all_examples, collected)

    reissued = reissue_with_abstention(live, task.options)
    if reissued is None:
        return _improve(task, live, collected)
    with suppress(TooFewLabelsError):
        improved = _improve(task, reissued, collected)
        if improved.passes:
            return improved
    # New rules for abstaining need no training, so they take effect whatever becomes of the labels.
    verdict = Verdict(objections=[], figures={"min_confidence": reissued.manifest.abstention.min_confidence})
    return Candidate(reissued, verdict, "the live model with new rules for abstaining")


def _improve(task: Task, live: Bundle, collected: CollectedExamples) -> Candidate:
    """Train anew where the labels allow it. Otherwise, or if the gate refuses that, adjust the live model."""
    try:
        retrained = _train_anew(task, live, collected)
    except TooFewLabelsError:
        if not collected.feedback:
            raise
        return adjust(live, collected, task.options.seed)
    if retrained.passes:
        return retrained

    log.info("Training anew is refused: %s", "; ".join(retrained.verdict.objections))
    with suppress(TooFewLabelsError):
        adjusted = adjust(live, collected, task.options.seed)
        if adjusted.passes:
            return adjusted
    return retrained


def _train_anew(task: Task, live: Bundle, collected: CollectedExamples) -> Candidate:
    if _is_feedback_mostly_errors(live, collected):
        candidate = _train_without_feedback(task, live, collected)
        return _with_corrections(task, live, candidate, collected)
    examples = collected.all_examples
    try:
        return retrain(task, live, examples, collected)
    except TooFewLabelsError:
        if not _can_apply_new_settings(task, live, examples, live.manifest.data.labeled):
            raise
    return retrain_for_new_settings(task, live, examples, collected)


def _train_without_feedback(task: Task, live: Bundle, collected: CollectedExamples) -> Candidate:
    """Train on the texts that no error selected. Feedback only relabels those."""
    examples = collected.relabeled_examples
    try:
        # The examples that the live model was trained on would only make it again.
        if collected.examples.keys() <= _keys_known_to_live(task, live):
            raise TooFewLabelsError("too few labels: the only new ones are corrections")
        return retrain(task, live, examples, collected)
    except TooFewLabelsError:
        live_example_count = live.manifest.data.labeled - len(collected.feedback)
        if not _can_apply_new_settings(task, live, examples, live_example_count):
            raise
    return retrain_for_new_settings(task, live, examples, collected)


def _can_apply_new_settings(task: Task, live: Bundle, examples: list[Example], live_example_count: int) -> bool:
    """New settings are reason enough to train, if over half as many examples are at hand as the live model had."""
    return 2 * len(examples) > live_example_count and has_new_settings(task, live)


def _keys_known_to_live(task: Task, live: Bundle) -> set[int]:
    return seen_keys(live) | {text_key(event) for event, _ in task.live_examples()}


def _with_corrections(task: Task, live: Bundle, candidate: Candidate, collected: CollectedExamples) -> Candidate:
    """A model that was trained without the corrections must take them up as the live one would."""
    if not candidate.passes:
        return candidate
    with suppress(TooFewLabelsError):
        adjusted = adjust(candidate.bundle, collected, task.options.seed)
        if adjusted.passes:
            return Candidate(adjusted.bundle, candidate.verdict, f"{candidate.note}; then it {adjusted.note}")
    if adjustment_in(live.files[GRAPH]) is None:
        return candidate
    verdict = candidate.verdict.with_objection("it would lose the corrections that the live model has learned")
    return replace(candidate, verdict=verdict)


def _is_feedback_mostly_errors(live: Bundle, collected: CollectedExamples) -> bool:
    """A model that is trained on such feedback learns to say the opposite of the live one."""
    feedback = collected.feedback.values()
    if not feedback:
        return False
    labels = live.manifest.labels
    spellings = Spellings(labels)
    logits = unadjusted_logits(live, [event for event, _ in feedback])
    predicted = np.array(labels)[logits.argmax(axis=1)]
    is_error = predicted != [spellings.find(label) for _, label in feedback]
    return bool(np.mean(is_error) > _MOSTLY_ERRORS)
