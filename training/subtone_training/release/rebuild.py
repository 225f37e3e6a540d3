"""One rebuild: harvest, make a candidate, and let the gate decide."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_training.data.dataset import TooFewLabelsError, text_key
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.served import dataset_with, seen_keys
from subtone_training.recipes.networks.adjusted_graph import adjustment_in
from subtone_training.release.corrections.candidate import adjust, unadjusted_logits
from subtone_training.release.gate import Candidate, Verdict
from subtone_training.release.harvest import Harvest, harvest
from subtone_training.release.job import Job
from subtone_training.release.novelty import Inputs, are_same_settings, settings_digest, shows_other_settings
from subtone_training.release.packaging import with_abstention
from subtone_training.release.retraining import retrain, retrain_as_train
from subtone_workers.core.bundle import GRAPH, Bundle
from subtone_workers.runtime.models.history import Entry, LiveModelChangedError

log = logging.getLogger(__name__)
Outcome = Literal["promoted", "refused", "nothing_new", "too_few_labels", "failed"]
_MOSTLY_ERRORS = 0.9


def rebuild(task: str, settings: Settings, base: Sequence[Path]) -> tuple[Outcome, str]:
    job = Job(task, settings)
    if job.finds_pairs:
        raise SubtoneError(f"{task} learns from marked spans, which feedback does not hold; use `subtone train`")
    log.info("Reading the archive")
    found = harvest(job, base)
    live = job.store.bundle(task, job.live_version) if job.live else None
    inputs = Inputs(dataset_with(found.labels, found.everything).fingerprint(), settings_digest(settings.tasks[task]))
    if _was_tried(job, live, inputs) or _was_tried_with_more(job, found, inputs):
        return "nothing_new", f"no new labels or settings since the last training on these {len(found.everything):,}"
    try:
        # A live model with other sides than the settings name has nothing to keep, or to be compared on.
        if live and Spellings(live.manifest.labels).are_same_as(found.labels):
            candidate = _improve_or_reissue(job, live, found)
        else:
            candidate = retrain(job, None, found.everything, found)
    except TooFewLabelsError as error:
        return "too_few_labels", str(error)
    job.tried_labels.keep(candidate.bundle.manifest.version, found.marks)
    return _record(job, candidate, inputs)


def _was_tried(job: Job, live: Bundle | None, inputs: Inputs) -> bool:
    tried = [Inputs.parse(entry.fingerprint) for entry in job.store.history(job.task) if entry.fingerprint]
    if live:
        tried.append(Inputs(live.manifest.data.fingerprint, ""))
    settings_tried = {each.settings for each in tried if each.labels == inputs.labels}
    if settings_tried == {""}:
        return not (live and shows_other_settings(live, job.options))
    return any(are_same_settings(each, inputs.settings) for each in settings_tried - {""})


def _was_tried_with_more(job: Job, found: Harvest, inputs: Inputs) -> bool:
    """Erasure and expiry bring nothing new, so they must not undo a rollback."""
    for entry in reversed(job.store.history(job.task)):
        has_same_settings = are_same_settings(Inputs.parse(entry.fingerprint).settings, inputs.settings)
        if has_same_settings and entry.version and job.tried_labels.had_all(entry.version, found.marks):
            return True
    return False


def _improve_or_reissue(job: Job, live: Bundle, found: Harvest) -> Candidate:
    """New rules for abstaining need no training, so they take effect whatever becomes of the labels."""
    reissued = with_abstention(live, job.options)
    if reissued is None:
        return _improve(job, live, found)
    with suppress(TooFewLabelsError):
        candidate = _improve(job, reissued, found)
        if not candidate.verdict.objections:
            return candidate
    figures = {"min_confidence": reissued.manifest.abstention.min_confidence}
    return Candidate(reissued, Verdict([], figures), "the live model with new rules for abstaining")


def _improve(job: Job, live: Bundle, found: Harvest) -> Candidate:
    """Train anew where the labels allow it. Otherwise, or if the gate refuses that, adjust the live model."""
    retrained = None
    shortage = None
    try:
        retrained = _retrained(job, live, found)
    except TooFewLabelsError as error:
        shortage = error
    if retrained and not retrained.verdict.objections:
        return retrained
    if retrained:
        log.info("Training anew is refused: %s", "; ".join(retrained.verdict.objections))
    try:
        adjusted = adjust(live, found, job.options.seed)
    except TooFewLabelsError as error:
        if retrained:
            return retrained
        raise error if found.feedback or not shortage else shortage from None
    return retrained if retrained and adjusted.verdict.objections else adjusted


def _retrained(job: Job, live: Bundle, found: Harvest) -> Candidate:
    is_selected = _is_mostly_errors(live, found)
    examples = found.everything
    if is_selected:
        examples = [found.feedback.get(key, example) for key, example in found.examples.items()]
    try:
        # The examples that the live model was trained on would only make it again.
        if is_selected and found.examples.keys() <= _known_keys(job, live):
            raise TooFewLabelsError("too few labels: the only new ones are corrections")
        candidate = retrain(job, live, examples, found)
    except TooFewLabelsError:
        is_mostly_at_hand = 2 * len(examples) > live.manifest.data.labeled - is_selected * len(found.feedback)
        if not (is_mostly_at_hand and _has_new_settings(job, live)):
            raise
        candidate = retrain_as_train(job, live, examples, found)
    return _with_corrections(job, live, candidate, found) if is_selected else candidate


def _known_keys(job: Job, live: Bundle) -> set[int]:
    return seen_keys(live) | {text_key(event) for event, _ in job.live_examples()}


def _with_corrections(job: Job, live: Bundle, candidate: Candidate, found: Harvest) -> Candidate:
    """A model that was trained without the corrections must take them up as the live one would."""
    if candidate.verdict.objections:
        return candidate
    with suppress(TooFewLabelsError):
        adjusted = adjust(candidate.bundle, found, job.options.seed)
        if not adjusted.verdict.objections:
            return Candidate(adjusted.bundle, candidate.verdict, f"{candidate.note}; then it {adjusted.note}")
    if adjustment_in(live.files[GRAPH]) is not None:
        candidate.verdict.objections.append("it would lose the corrections that the live model has learned")
    return candidate


def _is_mostly_errors(live: Bundle, found: Harvest) -> bool:
    """A model that is trained on such feedback learns to say the opposite of the live one."""
    feedback = list(found.feedback.values())
    if not feedback:
        return False
    spellings = Spellings(live.manifest.labels)
    answers = np.array(live.manifest.labels)[unadjusted_logits(live, [event for event, _ in feedback]).argmax(axis=1)]
    return bool(np.mean(answers != [spellings.find(label) for _, label in feedback]) > _MOSTLY_ERRORS)


def _has_new_settings(job: Job, live: Bundle) -> bool:
    for entry in job.store.history(job.task):
        recorded = Inputs.parse(entry.fingerprint).settings
        if recorded and entry.version == job.live_version:
            return not are_same_settings(recorded, settings_digest(job.settings.tasks[job.task]))
    return shows_other_settings(live, job.options)


def _record(job: Job, candidate: Candidate, inputs: Inputs) -> tuple[Outcome, str]:
    def require_same_live(before: Entry, after: Entry) -> None:
        if before.live != job.live_version:
            raise LiveModelChangedError("the live model changed during the rebuild")

    job.store.add(candidate.bundle)
    version = candidate.bundle.manifest.version
    figures = candidate.verdict.figures
    objections = candidate.verdict.objections
    note = f"{candidate.note}: {'; '.join(objections)}" if objections else candidate.note
    try:
        action: Literal["refuse", "promote"] = "refuse" if objections else "promote"
        job.store.record(job.task, action, version, note, figures, str(inputs), check=require_same_live)
    except LiveModelChangedError as error:
        # With no fingerprint, the next rebuild tries these labels again.
        note = f"{candidate.note}: {error}"
        job.store.record(job.task, "refuse", version, note, figures)
        return "refused", f"{version}, {note}"
    return "refused" if objections else "promoted", f"{version}, {note}"
