"""Makes a candidate from a cascade and feedback: the same transformer, with a change to its head and linear model."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.data.near_copies import near_copy_groups_of
from subtone_training.evaluation.metrics import Floats
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.recipes.cascade.linear import linear_logits
from subtone_training.recipes.cascade.teacher import TeacherParts
from subtone_training.release.corrections.contradiction import contradicted_labels
from subtone_training.release.corrections.evidence import Evidence, weigh_evidence
from subtone_training.release.corrections.fitting import Features, Search, fit_change
from subtone_training.release.corrections.gain import describe_gain, judge_adjustment, require_enough
from subtone_training.release.corrections.observations import Observations, TextSource
from subtone_training.release.corrections.samples import weigh_as_sample
from subtone_training.release.corrections.scattered import weigh_as_scattered_errors
from subtone_training.release.gate.verdict import Candidate, Verdict
from subtone_training.release.trainers.cascade.rebuild.collected import Collected, joined, without
from subtone_training.release.trainers.cascade.rebuild.linear_change import widen
from subtone_training.release.trainers.cascade.rebuild.observing import ObservedTexts, observe
from subtone_training.release.trainers.cascade.rebuild.revision import as_new_version, teacher_of, with_teacher
from subtone_training.release.trainers.cascade.rebuild.teaching import with_new_student
from subtone_training.release.trainers.cascade.training import LINEAR
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.teacher import Head

log = logging.getLogger(__name__)
_SEARCH = Search(folds=4, penalties=(1, 0.2, 0.04), steps=20)
_MOST_TERM_WEIGHTS = 500_000
_BIAS_FEATURE = 0.3
"""Beside features of length one. The smaller it is, the more a label's bias is held in place."""


class _FittedTeacher(NamedTuple):
    parts: TeacherParts
    held_out_logits: Floats


def adjust(base: Bundle, collected: Collected, options: TaskSettings) -> Candidate:
    """Only a teacher that the gate accepts gets a student, since teaching takes most of the time."""
    # Examples from files that the model has not learned count as feedback does.
    feedback = joined(without(collected.from_files, seen_keys(base)), collected.feedback)
    if not len(feedback):
        raise TooFewLabelsError("too few labels: there is no feedback on an archived record")
    teacher = teacher_of(base)
    observed = observe(base, teacher, feedback, collected, options)
    observations = observed.observations
    require_enough(observations)
    counts = np.bincount(observations.sources, minlength=len(TextSource))
    log.info("Adjusting the teacher by %d texts with feedback, %d without, and %d examples", *counts)

    adjusted, verdict = adjust_teacher(teacher, observed, base.manifest.scores.get("accuracy", 1), options.seed)
    draft = with_teacher(base, adjusted, observed.feedback.keys)
    if not verdict.objections and base.manifest.recipe != LINEAR:
        draft = with_new_student(draft, adjusted, collected, options)
    note = describe_gain(verdict.figures)
    if "encoder_share" in draft.manifest.scores:
        verdict.figures["encoder_share"] = draft.manifest.scores["encoder_share"]
    return Candidate(as_new_version(draft, options, f"it {note}"), verdict, note)


def adjust_teacher(
    teacher: TeacherParts, observed: ObservedTexts, recorded_accuracy: float, seed: int
) -> tuple[TeacherParts, Verdict]:
    """Try each reading of the feedback that fits it, until the gate accepts one."""
    refused = []
    for evidence in _readings(observed.observations, recorded_accuracy):
        fitted = _fit(teacher, observed, evidence, seed)
        verdict = judge_adjustment(observed.observations, evidence, fitted.held_out_logits)
        if labels := contradicted_labels(observed.observations, fitted.held_out_logits):
            objection = f"the feedback contradicts the examples of {labels[0]}; if it is right, use `subtone train`"
            verdict = verdict.with_objection(objection)
        if not verdict.objections:
            return fitted.parts, verdict
        refused.append((fitted.parts, verdict))
    return refused[0]


def _readings(observations: Observations, recorded_accuracy: float) -> Iterator[Evidence]:
    if as_scattered_errors := weigh_as_scattered_errors(observations):
        yield as_scattered_errors
    yield weigh_as_sample(observations, recorded_accuracy) or weigh_evidence(observations, recorded_accuracy)


def _fit(teacher: TeacherParts, observed: ObservedTexts, evidence: Evidence, seed: int) -> _FittedTeacher:
    texts = observed.texts
    observations = observed.observations
    label_count = observations.logits.shape[1]
    feedback_texts = observed.feedback.data.texts
    linear = widen(teacher.linear, label_count, feedback_texts, texts, _MOST_TERM_WEIGHTS // label_count)
    offsets = observations.logits
    if teacher.linear:
        offsets = offsets + linear_logits(linear.model, texts) - linear_logits(teacher.linear, texts)

    # An embedding has length one already, and an imported classifier's logits have not.
    center = observed.features.mean(axis=0)
    scale = 1 / max(1, float(np.linalg.norm(observed.features, axis=1).mean()))
    dense = np.column_stack([(observed.features - center) * scale, np.full(len(texts), _BIAS_FEATURE)])
    features = Features(linear.term_features(texts), dense.astype(np.float32), offsets)
    folds = _SEARCH.folds_of(near_copy_groups_of(observations.terms.copy()), seed)
    change = fit_change(features, observations, evidence, folds, _SEARCH)

    term_count = len(linear.changed_terms)
    head_weights = change.weights[term_count:-1] * scale
    bias = change.weights[-1] * _BIAS_FEATURE - center @ head_weights
    head = teacher.head
    if head:
        head = Head((head.weights + head_weights).astype(np.float32), head.bias)
    parts = replace(teacher, head=head, linear=linear.plus(change.weights[:term_count], bias))
    return _FittedTeacher(parts, change.held_out_logits)
