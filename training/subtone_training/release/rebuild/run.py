"""One rebuild: collect the examples, make a candidate, and record what the gate decides."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.evaluation.model_labels import dataset_with
from subtone_training.release.gate.verdict import Candidate
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.rebuild.candidates import make_candidate
from subtone_training.release.rebuild.changes import has_anything_new
from subtone_training.release.rebuild.examples import collect_examples
from subtone_training.release.task import Task
from subtone_training.release.trainers.registry import open_trainer
from subtone_workers.runtime.models.history import Action, Entry, LiveModelChangedError

log = logging.getLogger(__name__)
RebuildOutcome = Literal["promoted", "refused", "nothing_new", "too_few_labels", "failed"]


class RebuildResult(NamedTuple):
    outcome: RebuildOutcome
    message: str


def rebuild(task_name: str, settings: Settings, base_files: Sequence[Path]) -> RebuildResult:
    """`base_files` are labeled files to learn from, beside the archive and those that the settings name."""
    trainer = open_trainer(task_name, settings)
    if not trainer.can_rebuild:
        raise SubtoneError(
            f"{task_name} learns from {trainer.learns_from}, which feedback does not hold; use `subtone train`"
        )
    task = trainer.task
    log.info("Reading the archive")
    collected = collect_examples(task, base_files)
    live = None
    if task.live.manifest:
        live = task.store.bundle(task.name, task.live.version)

    examples = collected.all_examples
    fingerprint = Fingerprint(dataset_with(collected.labels, examples).fingerprint(), task.settings_digest())
    if not has_anything_new(task, live, fingerprint, collected.label_hashes):
        message = f"no new labels or settings since the last training on these {len(examples):,}"
        return RebuildResult("nothing_new", message)
    try:
        candidate = make_candidate(task, live, collected)
    except TooFewLabelsError as error:
        return RebuildResult("too_few_labels", str(error))
    task.label_hashes.write(candidate.bundle.manifest.version, collected.label_hashes)
    task.store.add(candidate.bundle)
    return _record_decision(task, candidate, fingerprint)


def _record_decision(task: Task, candidate: Candidate, fingerprint: Fingerprint) -> RebuildResult:
    def require_same_live(before: Entry, after: Entry) -> None:
        if before.live != task.live.version:
            raise LiveModelChangedError("the live model changed during the rebuild")

    version = candidate.bundle.manifest.version
    figures = candidate.verdict.figures
    action: Action = "promote"
    outcome: RebuildOutcome = "promoted"
    note = candidate.note
    if not candidate.passes:
        action = "refuse"
        outcome = "refused"
        note += f": {'; '.join(candidate.verdict.objections)}"
    try:
        task.store.record(task.name, action, version, note, figures, str(fingerprint), check=require_same_live)
    except LiveModelChangedError as error:
        outcome = "refused"
        note = f"{candidate.note}: {error}"
        # With no fingerprint, the next rebuild tries these labels again.
        task.store.record(task.name, "refuse", version, note, figures)
    return RebuildResult(outcome, f"{version}, {note}")
