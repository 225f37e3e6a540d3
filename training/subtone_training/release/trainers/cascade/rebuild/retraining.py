"""Trains a rebuild's cascade from the start, on labels that no model's errors selected."""

from contextlib import suppress
from dataclasses import replace

from subtone_schemas.manifest import Manifest, Reading
from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.data.tagged_dataset import TaggedDataset
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.recipes.cascade.thresholds import FEWEST_TO_SCORE
from subtone_training.release.bundling.cascade import RUNNER
from subtone_training.release.corrections.samples import weigh_as_sample
from subtone_training.release.gate.cascade_on_rebuild import judge_retrained
from subtone_training.release.gate.cascade_on_train import Live
from subtone_training.release.gate.verdict import Candidate
from subtone_training.release.provenance.descriptions import descriptions_in
from subtone_training.release.provenance.lineage import ancestors
from subtone_training.release.task import Task
from subtone_training.release.trainers.cascade.examples import check_label_count
from subtone_training.release.trainers.cascade.rebuild.adjustment import adjust
from subtone_training.release.trainers.cascade.rebuild.collected import Collected, among, joined, without
from subtone_training.release.trainers.cascade.rebuild.observing import observe
from subtone_training.release.trainers.cascade.rebuild.revision import teacher_of
from subtone_training.release.trainers.cascade.rebuild.teaching import is_for_the_gate
from subtone_training.release.trainers.cascade.training import LINEAR, Materials, TrainedCascade, train_cascade
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.runner import CascadeRunner

_MANY_LABELS = 1000
"""On fewer, the transformer would stay frozen, and adjusting its head does as well."""
_LEAST_GROWTH = 0.5
_LEAST_MEAN_WEIGHT = 0.9


def train_first_model(task: Task, collected: Collected) -> Candidate:
    dataset = collected.all_examples
    if len(dataset) < FEWEST_TO_SCORE:
        raise TooFewLabelsError(f"too few labels: the gate needs {FEWEST_TO_SCORE}, and there are {len(dataset)}")
    check_label_count(dataset.data.labels, dataset.data.is_multi_label)
    trained = _train(task, dataset, collected)
    if len(trained.held_out.dataset) < FEWEST_TO_SCORE:
        raise TooFewLabelsError(f"too few labels: the gate needs {FEWEST_TO_SCORE} that are no copies of the others")
    verdict = judge_retrained(trained.bundle, trained.held_out, None, may_lose=False)
    return Candidate(trained.bundle, verdict, f"trained anew on {len(dataset):,} examples")


def retrain(task: Task, live: Bundle, collected: Collected, *, has_new_settings: bool) -> Candidate | None:
    """Return None if nothing calls for it, or if the examples at hand cannot replace what the live model knows."""
    seen = seen_keys(live)
    has_reason = has_new_settings or len(without(collected.from_files, seen)) >= FEWEST_TO_SCORE
    many_labels = max(_MANY_LABELS, _LEAST_GROWTH * live.manifest.data.labeled)
    if not has_reason and len(without(collected.feedback, seen)) < many_labels:
        return None
    feedback = _unselected_feedback(task, collected)
    if not has_reason and len(without(feedback, seen)) < many_labels:
        return None
    collected = replace(collected, descriptions=collected.descriptions or descriptions_in(live))
    dataset = joined(collected.examples, feedback)
    corrections = without(collected.feedback, feedback.keys)
    if not _can_replace(live.manifest, dataset, collected, len(corrections)):
        return None

    trained = _train(task, dataset, collected)
    compared = Live(live, CascadeRunner(live), collected.kept)
    verdict = judge_retrained(trained.bundle, trained.held_out, compared, may_lose=has_new_settings)
    candidate = Candidate(trained.bundle, verdict, f"trained anew on {len(dataset):,} examples")
    if not candidate.passes or not len(corrections):
        return candidate

    with suppress(TooFewLabelsError):
        adjusted = adjust(candidate.bundle, collected, task.options)
        if adjusted.passes:
            return Candidate(adjusted.bundle, verdict, f"{candidate.note}; then it {adjusted.note}")
    if seen.isdisjoint(corrections.keys):
        return candidate
    objection = "it would lose the corrections that the live model has learned"
    return replace(candidate, verdict=verdict.with_objection(objection))


def _unselected_feedback(task: Task, collected: Collected) -> TaggedDataset:
    """Return all the feedback if it is a fair sample, and otherwise what only relabels an example.

    The first model of the live one's line tells. To a later one, the corrections that it has learned look right.
    """
    feedback = collected.feedback
    if not len(feedback):
        return feedback
    versions = ancestors(task.store.history(task.name), task.live.version)
    first = task.store.bundle(task.name, [version for version in versions if version][-1])
    unselected = among(feedback, seen_keys(first) | set(collected.examples.keys))
    if len(unselected) == len(feedback):
        return feedback
    observations = observe(first, teacher_of(first), feedback, collected, task.options).observations
    evidence = weigh_as_sample(observations, first.manifest.scores.get("accuracy", 1))
    is_new = observations.is_feedback & ~observations.is_seen
    if evidence and evidence.weights[is_new].mean() >= _LEAST_MEAN_WEIGHT:
        return feedback
    return unselected


def _can_replace(live: Manifest, dataset: TaggedDataset, collected: Collected, correction_count: int) -> bool:
    """That takes most of the live model's examples, and an example or a description of each label."""
    if live.recipe not in (RUNNER, LINEAR) and len(dataset) < _MANY_LABELS:
        # An imported model knows far more than its few labels here could teach another.
        return False
    if 2 * len(dataset) < live.data.labeled - correction_count:
        return False
    counts = zip(dataset.data.labels, dataset.data.label_counts, strict=True)
    return all(count or label in collected.descriptions for label, count in counts)


def _train(task: Task, dataset: TaggedDataset, collected: Collected) -> TrainedCascade:
    options = task.options
    data = dataset.data
    # The settings may name other fields than the live model reads.
    dataset = TaggedDataset.of(dataset.examples, data.labels, data.is_multi_label, Reading(fields=options.fields))
    labeled_keys = set(dataset.keys)
    unlabeled = list(collected.unlabeled)
    for text in collected.archived:
        if text.key not in labeled_keys and not is_for_the_gate(text.key):
            unlabeled.append(text.event)
    return train_cascade(Materials(task.name, task.kind.name, options, dataset, collected.descriptions, unlabeled))
