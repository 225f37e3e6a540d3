"""Teaches a cascade a new student on the archived stream."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from subtone_schemas.tasks import TaskSettings
from subtone_training.data.tagged_dataset import text_keys
from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.recipes.cascade.handoff import NEVER_SURE, Handoff, choose_handoff
from subtone_training.recipes.cascade.student import teach_student
from subtone_training.recipes.cascade.teacher import TeacherParts
from subtone_training.release.bundling.cascade import events_per_second
from subtone_training.release.gate.cascade_on_rebuild import judge_student, teacher_share
from subtone_training.release.gate.verdict import Candidate, Verdict
from subtone_training.release.trainers.cascade.rebuild.collected import Collected, among, without
from subtone_training.release.trainers.cascade.rebuild.revision import (
    as_new_version,
    teacher_of,
    with_figures,
    with_student,
)
from subtone_training.release.trainers.cascade.training import (
    FEWEST_FOR_A_HANDOFF,
    CheckedStudent,
    teach_on_unlabeled,
)
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.decisions import scores_of, thresholds_of
from subtone_workers.core.runners.cascade.student import STUDENT_GRAPH
from subtone_workers.core.text.plain import plain_texts

log = logging.getLogger(__name__)
_ONE_IN_FOR_THE_GATE = 8
_FEWEST_FOR_THE_GATE = 40
_LOW_BITS = 32


class TeachingTexts(NamedTuple):
    """No text is in two of these."""

    known: list[str]
    """The examples that the teacher learned from, and unlabeled files. They only teach."""
    stream: list[str]
    """These teach, but for some that set the handoff."""
    for_the_gate: list[str]
    held_out: TaggedTexts

    @property
    def are_enough(self) -> bool:
        return len(self.stream) >= 2 * FEWEST_FOR_A_HANDOFF and len(self.for_the_gate) >= _FEWEST_FOR_THE_GATE


def is_for_the_gate(key: int) -> bool:
    """The text alone decides, so no rebuild's student has ever learned from one of these."""
    return (key >> _LOW_BITS) % _ONE_IN_FOR_THE_GATE == 0


def split_texts(bundle: Bundle, collected: Collected) -> TeachingTexts:
    seen = seen_keys(bundle)
    held_out = without(collected.kept, seen | set(collected.feedback.keys))
    example_keys = set(collected.examples.keys)
    archived = {text.key: text.text for text in collected.archived if text.key not in example_keys}

    labeled = among(collected.all_examples, seen)
    from_files = plain_texts(collected.unlabeled, bundle.manifest.reading)
    others = dict(zip([*labeled.keys, *text_keys(from_files)], [*labeled.data.texts, *from_files], strict=True))
    used_elsewhere = archived.keys() | set(held_out.keys)
    return TeachingTexts(
        known=[text for key, text in others.items() if key not in used_elsewhere],
        stream=[text for key, text in archived.items() if not is_for_the_gate(key)],
        for_the_gate=[text for key, text in archived.items() if is_for_the_gate(key)],
        held_out=held_out.data,
    )


def faster_candidate(live: Bundle, collected: Collected, options: TaskSettings) -> Candidate | None:
    """Return None if the archive has too few texts, or if the live student already answers them all."""
    texts = split_texts(live, collected)
    if not texts.are_enough:
        return None
    live_share = round(teacher_share(live, texts.for_the_gate), 4)
    if live_share == 0:
        return None
    student = _teach(live, teacher_of(live), texts, options)
    draft = with_student(live, student, len(texts.stream))
    verdict = judge_student(draft, texts.for_the_gate, texts.held_out)
    share = verdict.figures["encoder_share"]
    verdict.figures["live_encoder_share"] = live_share
    # A first student serves `--effort fast`, even if it is sure of nothing.
    if share >= live_share and STUDENT_GRAPH in live.files:
        verdict = verdict.with_objection("it is no faster than the live model")
    note = (
        f"a new student, taught on {len(texts.stream):,} archived texts, sends {share:.0%} to the teacher, "
        f"against {live_share:.0%}"
    )
    return Candidate(as_new_version(_timed(draft, collected), options, note), verdict, note)


def with_new_student(draft: Bundle, teacher: TeacherParts, collected: Collected, options: TaskSettings) -> Bundle:
    """Give a changed teacher its student. One that would cost quality answers only at `--effort fast`."""
    texts = split_texts(draft, collected)
    if not texts.known and not texts.stream:
        return draft
    student = _teach(draft, teacher, texts, options)
    taught = with_student(draft, student, len(texts.stream))
    verdict = Verdict([], {})
    if student.handoff.teacher_share < 1:
        verdict = judge_student(taught, texts.for_the_gate, texts.held_out)
    if verdict.objections:
        log.info("The student will hand every text on: %s", "; ".join(verdict.objections))
        taught = with_student(draft, CheckedStudent(student.files, Handoff(NEVER_SURE, 1)), len(texts.stream))
    return _timed(taught, collected)


def _teach(bundle: Bundle, teacher: TeacherParts, texts: TeachingTexts, options: TaskSettings) -> CheckedStudent:
    thresholds = thresholds_of(bundle.manifest, TaskSettings())
    check_texts: Sequence[str] = [*texts.held_out.texts, *texts.for_the_gate]
    if texts.are_enough:
        return teach_on_unlabeled(teacher, texts.known, texts.stream, thresholds, options)
    student = teach_student(teacher, [*texts.known, *texts.stream], thresholds.is_multi_label, options)
    if len(check_texts) < FEWEST_FOR_A_HANDOFF:
        return CheckedStudent(student.files, Handoff(NEVER_SURE, teacher_share=1))
    # With little archived, the examples that `train` held out set the handoff, as they did then.
    student_scores = scores_of(student.logits(check_texts), thresholds.is_multi_label)
    teacher_scores = scores_of(teacher.logits(check_texts), thresholds.is_multi_label)
    return CheckedStudent(student.files, choose_handoff(student_scores, teacher_scores, thresholds))


def _timed(draft: Bundle, collected: Collected) -> Bundle:
    events = [text.event for text in collected.archived if is_for_the_gate(text.key)]
    if len(events) < _FEWEST_FOR_THE_GATE:
        return draft
    return with_figures(draft, events_per_second=events_per_second(draft.manifest, draft.files, events))
