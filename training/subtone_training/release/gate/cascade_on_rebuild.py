"""Decides whether a rebuilt cascade may go live: a new student by its quality and cost, a new teacher by its labels."""

from collections.abc import Sequence

import numpy as np

from subtone_schemas.tasks import Effort
from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.evaluation.metrics import Figures, rounded
from subtone_training.evaluation.tagging import Estimate, predictions, quality_gain, quality_name
from subtone_training.recipes.cascade.handoff import TOLERATED_LOSS
from subtone_training.recipes.cascade.in_parallel import in_parallel
from subtone_training.recipes.cascade.thresholds import FEWEST_TO_SCORE
from subtone_training.release.gate.cascade_on_train import HeldOut, Live, objections_to, predicted_by, rows_unseen_by
from subtone_training.release.gate.expected_quality import expected_quality
from subtone_training.release.gate.verdict import Verdict
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.decisions import scores_of
from subtone_workers.core.runners.cascade.runner import Answers, CascadeRunner

_CLEARLY_ABOVE_CHANCE = 0.6
_LARGEST_LOSS = 0.02
"""However few the texts are, and so however much of it may be bad luck."""
_MOST_TO_COMPARE = 2000


def judge_student(bundle: Bundle, unseen_texts: Sequence[str], held_out: TaggedTexts) -> Verdict:
    """Compare the cascade with its own teacher, on archived texts and on examples that no student learned from."""
    thresholds = CascadeRunner(bundle, "fast").thresholds
    is_multi_label = thresholds.is_multi_label
    texts = [*unseen_texts, *held_out.texts]
    answers = _answers(bundle, "auto", texts)
    predicted = predictions(scores_of(answers.logits, is_multi_label), thresholds)
    teacher_scores = scores_of(_answers(bundle, "best", texts).logits, is_multi_label)
    teacher_predicted = predictions(teacher_scores, thresholds)

    weights = np.full(len(texts), 1 / len(texts))
    ours = expected_quality(predicted, teacher_scores, weights)
    teachers = expected_quality(teacher_predicted, teacher_scores, weights)
    standard_error = float(np.linalg.norm(weights * (ours.influences - teachers.influences)))
    gain = Estimate(ours.value - teachers.value, standard_error)
    figures: Figures = {"examples": len(texts), "expected_gain_on_teacher": gain.value}
    figures["encoder_share"] = answers.is_from_teacher[: len(unseen_texts) or None].mean()
    name = quality_name(is_multi_label)
    objections = []
    if gain.high < -TOLERATED_LOSS or gain.value < -_LARGEST_LOSS:
        objections.append(f"by its teacher's scores, it loses {-gain.value:.3f} in {name}")
    if len(held_out) >= FEWEST_TO_SCORE:
        labeled = slice(len(unseen_texts), None)
        gain = quality_gain(predicted[labeled], teacher_predicted[labeled], held_out.truth())
        figures["gain_on_teacher"] = gain.value
        if gain.high < -TOLERATED_LOSS:
            objections.append(f"it loses {-gain.value:.3f} in {name} on {len(held_out):,} held-out examples")
    return Verdict(objections, rounded(figures))


def teacher_share(bundle: Bundle, texts: Sequence[str]) -> float:
    """Return the share of these texts that the default effort sends to the teacher."""
    runner = CascadeRunner(bundle)
    if not runner.has_both_tiers:
        return 1
    return float(in_parallel(lambda some: runner.answer(some).is_from_teacher, texts, "The live model scores").mean())


def judge_retrained(bundle: Bundle, held_out: HeldOut, live: Live | None, *, may_lose: bool) -> Verdict:
    """With `may_lose`, as for settings that the user chose, only what would stop `train` counts against it."""
    figures = dict(bundle.manifest.scores)
    objections = objections_to(bundle, held_out, live)
    if not may_lose and figures.get("auc_low", 1) < _CLEARLY_ABOVE_CHANCE:
        return Verdict([f"not clearly above chance (AUC may be {figures['auc_low']:.3f})"], figures)
    if may_lose or objections or not live:
        return Verdict(objections, figures)

    rows = rows_unseen_by(live.bundle, held_out.dataset)[:_MOST_TO_COMPARE]
    if len(rows) < FEWEST_TO_SCORE:
        return Verdict([f"only {len(rows)} held-out examples are new to the live model"], figures)
    fresh = held_out.dataset.take(rows)
    theirs = predicted_by(live.runner, [example.event for example in fresh.examples], fresh.data.labels)
    gain = quality_gain(held_out.predicted[rows], theirs, fresh.data.truth())
    figures |= rounded({"gain": gain.value, "gain_low": gain.low})
    if gain.value < 0:
        return Verdict([f"worse than the live model, by {-gain.value:.3f} on {len(fresh):,} new examples"], figures)
    return Verdict([], figures)


def _answers(bundle: Bundle, effort: Effort, texts: Sequence[str]) -> Answers:
    runner = CascadeRunner(bundle, effort)
    columns = in_parallel(lambda some: np.column_stack(runner.answer(some)), texts, "The gate scores")
    return Answers(columns[:, :-1], columns[:, -1].astype(np.bool_))
