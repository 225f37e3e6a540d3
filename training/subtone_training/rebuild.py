"""One rebuild: harvest, train a candidate, and let the gate decide."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import softmax

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.settings import Settings
from subtone_training.dataset import MIN_EXAMPLES_PER_LABEL, Dataset, Example, TooFewLabelsError, text_key
from subtone_training.evaluation import seen_keys, served_scores
from subtone_training.gate import Verdict, judge
from subtone_training.harvest import harvest
from subtone_training.job import Job
from subtone_training.mastheads import anonymize
from subtone_training.methods.linear import fit_linear
from subtone_training.terms import term_matrix
from subtone_workers.labeling.labeler import score
from subtone_workers.labeling.model import Model
from subtone_workers.models.serving import load_model
from subtone_workers.text.names import fold_name

log = logging.getLogger(__name__)
Outcome = Literal["promoted", "refused", "nothing_new", "too_few_labels", "failed"]
_HELD_OUT_ONE_IN = 4


def rebuild(task: str, settings: Settings, base: Sequence[Path]) -> tuple[Outcome, str]:
    job = Job(task, settings)
    if job.finds_pairs:
        raise SubtoneError(f"{task} learns from marked spans, which feedback does not hold; use `subtone train`")
    examples, unlabeled_in_base = job.read([*job.options.base, *base])
    log.info("Reading the archive")
    examples, unlabeled = harvest(job, examples)
    try:
        data = _dataset(job, examples)
        fingerprint = data.fingerprint()
        tried = {entry.fingerprint for entry in job.store.history(task)}
        if fingerprint in tried or (job.live and fingerprint == job.live.data.fingerprint):
            return "nothing_new", f"no new labels since the last training on these {len(data):,}"
        taught, held_out = _split(job, data)
    except TooFewLabelsError as error:
        return "too_few_labels", str(error)
    hidden = set(held_out.keys)
    training = job.training(taught, (each for each in (*unlabeled, *unlabeled_in_base) if text_key(each) not in hidden))
    bundle = training.train()
    verdict = _judge(job, Model(bundle), training.taught, held_out)
    if job.store.state(task).live != job.live_version:
        verdict.objections.append("the live model changed during the rebuild")
        fingerprint = ""
    version, objections = bundle.manifest.version, "; ".join(verdict.objections)
    note = f"AUC {verdict.figures['auc']:.3f} on {len(held_out):,} held-out texts" + (
        f": {objections}" if objections else ""
    )
    job.store.add(bundle)
    job.store.record(task, "refuse" if objections else "promote", version, note, verdict.figures, fingerprint)
    return "refused" if objections else "promoted", f"{version}, {note}"


def _dataset(job: Job, examples: Sequence[Example]) -> Dataset:
    """A rebuild keeps the task's labels, so that a slip in feedback cannot change what readers are sent."""
    labels = job.labels or [label for _, label in reversed(examples)]
    spelling = {fold_name(label): label for label in labels}
    known = [(event, spelling[fold_name(label)]) for event, label in examples if fold_name(label) in spelling]
    if len(known) < len(examples):
        log.warning("%d examples have labels that the task lacks, and are left out", len(examples) - len(known))
    data = Dataset.of(known, balanced=job.options.balanced)
    if missing := sorted(set(spelling.values()) - set(data.labels)):
        raise TooFewLabelsError(f"too few labels: there is no example of {', '.join(missing)}")
    return data


def _split(job: Job, data: Dataset) -> tuple[Dataset, Dataset]:
    """A text's hash decides, so that no rebuild ever learns from a text that a later one is judged on."""
    seen = seen_keys(job.store.bundle(job.task, job.live_version)) if job.live else set()
    rows = np.flatnonzero([key % _HELD_OUT_ONE_IN == 0 and key not in seen for key in data.keys])
    parts = data.without(rows), data.take(rows)
    if any(np.bincount(part.targets, minlength=len(data.labels)).min() < MIN_EXAMPLES_PER_LABEL for part in parts):
        raise TooFewLabelsError(
            f"too few labels: the gate needs about {_HELD_OUT_ONE_IN * MIN_EXAMPLES_PER_LABEL} texts of each label "
            f"that the live model did not learn from, and {sum(key not in seen for key in data.keys):,} are new in all"
        )
    return parts


def _judge(job: Job, candidate: Model, taught: Dataset, held_out: Dataset) -> Verdict:
    reference = load_model(job.store, "hyperpartisan" if job.kind == "article" else "intent", None)
    cost = _seconds(candidate, held_out.events) / _seconds(reference, held_out.events)
    if taught.follows_outlets:
        # These outlets also taught the candidate, so their mastheads would give the answer away.
        held_out = dataclasses.replace(
            held_out, events=anonymize(held_out.events, held_out.outlets, job.options.mastheads)
        )
    reading = candidate.manifest.reading
    baseline = softmax(fit_linear(taught, reading).logits(term_matrix(held_out.events, reading)), axis=1)
    live = None
    # A live model with other sides than the settings name has nothing to be compared on.
    if job.live and set(job.live.labels) == set(held_out.labels):
        live = served_scores(load_model(job.store, job.task, job.live_version), held_out)[0]
    return judge(held_out, served_scores(candidate, held_out)[0], baseline, live, cost)


def _seconds(model: Model, events: Sequence[Event]) -> float:
    times = []
    for _ in range(5):
        start = time.thread_time()
        score([model], events[:2000])
        times.append(time.thread_time() - start)
    return min(times)
