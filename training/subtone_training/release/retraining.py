"""Trains a rebuild's candidate from the start, and judges it on labeled texts that no contender learned from."""

import dataclasses
from collections.abc import Collection

import numpy as np
from scipy.special import softmax

from subtone_training.data.dataset import MIN_EXAMPLES_PER_LABEL, Dataset, Example, TooFewLabelsError, text_key
from subtone_training.data.terms import term_matrix
from subtone_training.evaluation.served import seen_keys, served_scores
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.mastheads import anonymize
from subtone_training.release.admission import objections_to
from subtone_training.release.corrections.evidence import believable_error_rate
from subtone_training.release.gate import Candidate, Verdict, gain_on_stream, judge
from subtone_training.release.harvest import Harvest
from subtone_training.release.job import Job
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner

_HELD_OUT_ONE_IN = 4


def retrain(job: Job, live: Bundle | None, examples: list[Example], found: Harvest) -> Candidate:
    """`live` is the model to compare with, if there is one with these labels."""
    data = _dataset(job, found.labels, examples)
    taught, held_out = _split(data, seen_keys(live) if live else set())
    hidden = set(held_out.keys)
    training = job.training(taught, (each for each in found.unlabeled if text_key(each) not in hidden))
    bundle = training.train()
    verdict = _judge(job, ClassifierRunner(bundle), live, training.taught, held_out, found.feedback.keys())
    return Candidate(bundle, verdict, f"AUC {verdict.figures['auc']:.3f} on {len(held_out):,} held-out texts")


def retrain_as_train(job: Job, live: Bundle, examples: list[Example], found: Harvest) -> Candidate:
    """For new settings on examples that the live model learned from, where only cross-validation is fair to both."""
    trained = job.training(_dataset(job, found.labels, examples), found.unlabeled).run()
    figures = trained.bundle.manifest.scores
    verdict = Verdict(objections_to(trained, live, job.live_examples()), figures)
    return Candidate(trained.bundle, verdict, f"new settings, and a cross-validated AUC of {figures['auc']:.3f}")


def _dataset(job: Job, labels: tuple[str, ...], examples: list[Example]) -> Dataset:
    data = Dataset.of(examples, balanced=job.options.balanced)
    if missing := sorted(set(labels) - set(data.labels)):
        raise TooFewLabelsError(f"too few labels: there is no example of {', '.join(missing)}")
    return data


def _split(data: Dataset, seen: set[int]) -> tuple[Dataset, Dataset]:
    """The least hash among a text's near-copies decides, so that rebuilds hold out the same texts."""
    keys = np.array(data.keys, np.uint64)
    groups = data.copy_groups
    least_keys = np.full(groups.max() + 1, keys.max())
    np.minimum.at(least_keys, groups, keys)
    is_new = ~np.isin(groups, groups[[key in seen for key in data.keys]])
    rows = np.flatnonzero(is_new & (least_keys[groups] % _HELD_OUT_ONE_IN == 0))
    parts = data.without(rows), data.take(rows)
    if any(np.bincount(part.targets, minlength=len(data.labels)).min() < MIN_EXAMPLES_PER_LABEL for part in parts):
        raise TooFewLabelsError(
            f"too few labels: the gate needs about {_HELD_OUT_ONE_IN * MIN_EXAMPLES_PER_LABEL} texts of each label "
            f"that the live model did not learn from, and {is_new.sum():,} are new in all"
        )
    return parts


def _judge(
    job: Job,
    candidate: ClassifierRunner,
    live: Bundle | None,
    taught: Dataset,
    held_out: Dataset,
    feedback: Collection[int],
) -> Verdict:
    is_feedback = np.array([key in feedback for key in held_out.keys])
    if taught.follows_outlets:
        # These outlets also taught the candidate, so their mastheads would give the answer away.
        events = anonymize(held_out.events, held_out.outlets, job.options.mastheads)
        held_out = dataclasses.replace(held_out, events=events)
    reading = candidate.manifest.reading
    baseline = softmax(fit_linear(taught, reading).logits(term_matrix(held_out.events, reading)), axis=1)
    ours = served_scores(candidate, held_out)[0]
    cost = job.cost_of(candidate, held_out.events)
    if live is None:
        return judge(held_out, ours, baseline, None, cost)
    theirs = served_scores(ClassifierRunner(live), held_out)[0]
    verdict = judge(held_out, ours, baseline, theirs, cost)
    # The live model's doubt on selected texts says nothing of the stream, so only its recorded accuracy counts.
    error_rate = believable_error_rate(theirs[:0], live.manifest.scores.get("accuracy", 1))
    gain = gain_on_stream(held_out.targets[is_feedback], ours[is_feedback], theirs[is_feedback], error_rate)
    if gain is not None and gain < 0:
        verdict.objections.append(f"feedback favors the live model's errors, and on the stream it may lose {-gain:.3f}")
    return verdict
