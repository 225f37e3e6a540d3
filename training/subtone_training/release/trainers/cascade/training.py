"""From examples to a cascade's bundle: the teacher, the thresholds, the student and the handoff between them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from subtone_schemas.events import Event, event_type
from subtone_schemas.manifest import Manifest, Reading, TrainingData
from subtone_schemas.tasks import AUTO, TaskSettings
from subtone_training.data.listing import first_few
from subtone_training.data.tagged_dataset import TaggedDataset, held_out_folds, text_keys
from subtone_training.data.tagged_files import name_as_words
from subtone_training.data.tagged_texts import Rows, TaggedTexts
from subtone_training.evaluation.metrics import Figures, rounded
from subtone_training.evaluation.tagging import measure_tagging, predictions, quality, quality_name, weaknesses
from subtone_training.recipes.cascade.descriptions import teacher_from_descriptions
from subtone_training.recipes.cascade.handoff import NEVER_SURE, Handoff, choose_handoff
from subtone_training.recipes.cascade.pretrained import ENGLISH, MULTILINGUAL, Pretrained, load_pretrained
from subtone_training.recipes.cascade.student import teach_student
from subtone_training.recipes.cascade.teacher import TeacherParts
from subtone_training.recipes.cascade.teacher_search import TrainedTeacher, train_teacher
from subtone_training.recipes.cascade.thresholds import FEWEST_TO_SCORE, choose_min_evidence, choose_thresholds
from subtone_training.release.bundling.cascade import (
    RUNNER,
    abstention_rules,
    are_all_english,
    are_english,
    bundle_cascade,
    events_per_second,
)
from subtone_training.release.gate.cascade_on_train import HeldOut
from subtone_training.release.provenance.descriptions import descriptions_files
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.decisions import (
    Thresholds,
    certainty_of,
    flattened_without_evidence,
    scores_of,
)
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.plain import plain_texts

log = logging.getLogger(__name__)
LINEAR = "linear"
FEWEST_FOR_A_HANDOFF = 200
"""Held-out texts. On fewer, not even a student that makes no mistake could show that it keeps the teacher's quality."""
_MOST_FOR_A_HANDOFF = 3000
_ONE_IN_FOR_A_HANDOFF = 5


@dataclass(frozen=True)
class Materials:
    """All that a cascade is trained from."""

    task: str
    kind: str
    options: TaskSettings
    dataset: TaggedDataset
    descriptions: Mapping[str, str]
    """By label. Each is one more example, which is never held out."""
    unlabeled: Sequence[Event]

    @property
    def reading(self) -> Reading:
        return Reading(fields=self.options.fields)

    @property
    def events(self) -> list[Event]:
        """Texts like those that the model will meet."""
        return [*(example.event for example in self.dataset.examples), *self.unlabeled]

    @property
    def described_event(self) -> Event:
        """All descriptions as one text, since a word or two does not show its language. Capitals pass for names."""
        text = ", ".join(self.descriptions.values()).lower()
        return event_type(self.kind)(title=text, body=text)


class TrainedCascade(NamedTuple):
    bundle: Bundle
    held_out: HeldOut
    notes: list[str]


class CheckedStudent(NamedTuple):
    """A student's files, with the certainty from which it answers."""

    files: dict[str, bytes]
    handoff: Handoff
    held_out_scores: Floats | None = None
    """Of the labeled texts that it was checked on, if any."""


def train_cascade(materials: Materials) -> TrainedCascade:
    data = materials.dataset.data
    options = materials.options
    events = materials.events or [materials.described_event]
    is_english = are_english(events, materials.reading)
    folds = held_out_folds(data, options.seed) if len(data) else []
    held_out = materials.dataset.take(np.concatenate([np.zeros(0, np.intp), *folds]))

    teacher = _train_teacher(materials, folds, is_english)
    log.info("The teacher is %s", teacher.parts.description)
    teacher_scores = scores_of(teacher.held_out_logits, data.is_multi_label)
    thresholds = choose_thresholds(teacher_scores, held_out.data)
    student = _teach_student(materials, teacher.parts, folds, teacher_scores, thresholds)

    min_evidence = None
    # A linear model's margins say less of what fits no label than its scores do.
    if teacher.parts.encoder:
        min_evidence = choose_min_evidence(teacher.held_out_logits, data.is_multi_label)
    served_logits = flattened_without_evidence(teacher.held_out_logits, min_evidence)
    served_scores = _served_scores(student, scores_of(served_logits, data.is_multi_label), len(folds), thresholds)
    english_only = options.english_only
    if english_only is None:
        english_only = are_all_english(events, materials.reading)
    manifest = Manifest(
        task=materials.task,
        kind=materials.kind,
        labels=data.labels,
        runner=RUNNER,
        recipe=LINEAR if options.recipe == LINEAR else RUNNER,
        reading=materials.reading,
        abstention=abstention_rules(thresholds, english_only, min_evidence),
        encoder=teacher.parts.encoder.rules if teacher.parts.encoder else None,
        min_certainty=student.handoff.min_certainty if student else NEVER_SURE,
        data=TrainingData(materials.dataset.fingerprint(), len(data), len(materials.unlabeled), options.description),
    )
    files = teacher.parts.files | descriptions_files(materials.descriptions)
    if student:
        files |= student.files

    figures: Figures = {}
    notes = [f"The teacher is {teacher.parts.description}"]
    if len(held_out) >= FEWEST_TO_SCORE:
        figures = measure_tagging(served_scores, thresholds, held_out.data)
        figures |= _figures_of_parts(teacher, student, len(folds), thresholds, held_out.data)
        notes += weaknesses(served_scores, thresholds, held_out.data)
        _warn_of_unused_labels(served_scores, thresholds, held_out.data)
    elif not len(data):
        notes.append("With no examples the model has no score. `subtone evaluate FILE` gives it one")
    else:
        needed = f"{FEWEST_TO_SCORE} that can be held out, and near-copies count once"
        notes.append(f"There are too few examples to score the model: that takes {needed}")
    if student:
        figures["encoder_share"] = round(student.handoff.teacher_share, 4)
    timed_events = [example.event for example in held_out.examples] if len(folds) == 1 else materials.events
    if timed_events:
        figures["events_per_second"] = events_per_second(manifest, files, timed_events)

    seen_keys = set(materials.dataset.keys)
    if len(folds) == 1:
        seen_keys -= set(held_out.keys)
    bundle = bundle_cascade(replace(manifest, scores=figures), files, seen_keys, teacher.parts.description)
    return TrainedCascade(bundle, HeldOut(held_out, predictions(served_scores, thresholds)), notes)


def teach_on_unlabeled(
    teacher: TeacherParts,
    known_texts: Sequence[str],
    unlabeled: Sequence[str],
    thresholds: Thresholds,
    options: TaskSettings,
) -> CheckedStudent:
    """Teach a student, and set its handoff on some of the unlabeled texts, which it then does not learn from.

    `known_texts` are those that the teacher learned from, so its scores of them say nothing of new texts.
    """
    known_keys = set(text_keys(known_texts))
    text_by_key = dict(zip(text_keys(unlabeled), unlabeled, strict=True))
    # In order of key, which is as good as a random one.
    new_texts = [text_by_key[key] for key in sorted(text_by_key.keys() - known_keys)]
    check_count = int(np.clip(len(new_texts) // _ONE_IN_FOR_A_HANDOFF, FEWEST_FOR_A_HANDOFF, _MOST_FOR_A_HANDOFF))
    if len(new_texts) < 2 * FEWEST_FOR_A_HANDOFF:
        check_count = 0
    is_multi_label = thresholds.is_multi_label
    student = teach_student(teacher, [*known_texts, *new_texts[check_count:]], is_multi_label, options)
    if not check_count:
        return CheckedStudent(student.files, Handoff(NEVER_SURE, teacher_share=1))
    check_texts = new_texts[:check_count]
    teacher_scores = scores_of(teacher.logits(check_texts), is_multi_label)
    student_scores = scores_of(student.logits(check_texts), is_multi_label)
    return CheckedStudent(student.files, choose_handoff(student_scores, teacher_scores, thresholds))


def _load_transformer(options: TaskSettings, is_english: bool) -> Pretrained | None:
    if options.teacher == "none" or options.recipe == LINEAR:
        return None
    if options.teacher != AUTO:
        return load_pretrained(options.teacher)
    return load_pretrained(ENGLISH if is_english else MULTILINGUAL)


def _train_teacher(materials: Materials, folds: Sequence[Rows], is_english: bool) -> TrainedTeacher:
    data = materials.dataset.data
    options = materials.options
    pretrained = _load_transformer(options, is_english)
    descriptions = materials.descriptions
    if pretrained and not descriptions:
        # A name such as `card_arrival` is one more example, and `17` is none.
        descriptions = {label: name_as_words(label) for label in data.labels if any(map(str.isalpha, label))}
    described_labels = [[label] for label in descriptions]
    described = TaggedTexts.of(list(descriptions.values()), described_labels, data.labels, data.is_multi_label)
    if len(data) or not pretrained:
        return train_teacher(data.plus(described), folds, pretrained, options)
    parts = teacher_from_descriptions(pretrained, described, is_english, options.seed)
    return TrainedTeacher(parts, np.zeros((0, len(data.labels))), baseline_logits=None)


def _teach_student(
    materials: Materials, teacher: TeacherParts, folds: Sequence[Rows], teacher_scores: Floats, thresholds: Thresholds
) -> CheckedStudent | None:
    data = materials.dataset.data
    options = materials.options
    unlabeled = plain_texts(materials.unlabeled, materials.reading)
    if options.recipe == LINEAR or not (len(data) or unlabeled):
        return None
    has_enough_unlabeled = len(unlabeled) >= 2 * FEWEST_FOR_A_HANDOFF
    has_enough_held_out = bool(folds) and len(folds[0]) >= FEWEST_FOR_A_HANDOFF
    if len(folds) != 1 and (has_enough_unlabeled or not has_enough_held_out):
        return teach_on_unlabeled(teacher, data.texts, unlabeled, thresholds, options)

    check_texts = data.take(folds[0]).texts
    check_keys = set(text_keys(check_texts))
    texts = [*data.texts, *unlabeled]
    teaching_texts = [text for text, key in zip(texts, text_keys(texts), strict=True) if key not in check_keys]
    student = teach_student(teacher, teaching_texts, data.is_multi_label, options)
    student_scores = scores_of(student.logits(check_texts), data.is_multi_label)
    handoff = choose_handoff(student_scores, teacher_scores[: len(check_texts)], thresholds)
    return CheckedStudent(student.files, handoff, student_scores)


def _served_scores(
    student: CheckedStudent | None, teacher_scores: Floats, fold_count: int, thresholds: Thresholds
) -> Floats:
    """Return the cascade's held-out scores. With several folds there is one student, so the teacher's stand in."""
    if fold_count != 1 or not student or student.held_out_scores is None:
        return teacher_scores
    certainty = certainty_of(student.held_out_scores, thresholds.is_multi_label)
    is_in_doubt = certainty < student.handoff.min_certainty
    return np.where(is_in_doubt[:, None], teacher_scores, student.held_out_scores)


def _figures_of_parts(
    teacher: TrainedTeacher,
    student: CheckedStudent | None,
    fold_count: int,
    thresholds: Thresholds,
    held_out: TaggedTexts,
) -> Figures:
    name = quality_name(held_out.is_multi_label)
    figures = {}
    if teacher.baseline_logits is not None:
        scores = scores_of(teacher.baseline_logits, held_out.is_multi_label)
        baseline = measure_tagging(scores, choose_thresholds(scores, held_out), held_out)
        figures = {f"baseline_{figure}": baseline[figure] for figure in (name, "auc", "macro_f1")}
    if fold_count == 1 and student and student.held_out_scores is not None:
        teacher_scores = scores_of(teacher.held_out_logits, held_out.is_multi_label)
        for effort, scores in (("fast", student.held_out_scores), ("best", teacher_scores)):
            figures[f"{name}_at_{effort}"] = quality(predictions(scores, thresholds), held_out.truth()).value
    return rounded(figures)


def _warn_of_unused_labels(scores: Floats, thresholds: Thresholds, held_out: TaggedTexts) -> None:
    is_unused = ~thresholds.choose(scores).any(axis=0) & (held_out.label_counts > 0)
    unused = [held_out.labels[label] for label in np.flatnonzero(is_unused).tolist()]
    if unused:
        remedy = "Add examples, or merge such labels with others"
        log.warning("Never predicted on held-out texts: %s. %s", first_few(unused), remedy)
