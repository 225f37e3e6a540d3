"""One rebuild: have the task's trainer make a candidate, and record what the gate decides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from subtone_schemas.settings import Settings
from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.release.gate.verdict import Candidate
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.rebuild.inheritance import inherited_options
from subtone_training.release.task import Task
from subtone_training.release.trainers.base import NothingNewError
from subtone_training.release.trainers.registry import open_trainer
from subtone_workers.runtime.models.history import Action, Entry, LiveModelChangedError

RebuildOutcome = Literal["promoted", "refused", "nothing_new", "too_few_labels", "failed"]


class RebuildResult(NamedTuple):
    outcome: RebuildOutcome
    message: str


def rebuild(task_name: str, settings: Settings, base_files: Sequence[Path]) -> RebuildResult:
    """`base_files` are labeled files to learn from, beside the archive and those that the settings name."""
    trainer = open_trainer(task_name, settings)
    task = trainer.task
    task.options = inherited_options(task)
    try:
        attempt = trainer.rebuild(base_files)
    except NothingNewError as error:
        return RebuildResult("nothing_new", str(error))
    except TooFewLabelsError as error:
        return RebuildResult("too_few_labels", str(error))
    bundle = attempt.candidate.bundle
    task.label_hashes.write(bundle.manifest.version, attempt.label_hashes)
    task.label_hashes.write_texts(bundle.manifest.version, attempt.text_hashes)
    task.store.add(bundle)
    return _record_decision(task, attempt.candidate, attempt.fingerprint)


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
