"""Teaches a student to follow a teacher. It needs texts, and no labels."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from subtone_schemas.tasks import TaskSettings
from subtone_training.data.tagged_texts import words_in_parts
from subtone_training.recipes.cascade.altered_copies import altered_copies
from subtone_training.recipes.cascade.distillation import distill, student_logits
from subtone_training.recipes.cascade.in_parallel import in_parallel
from subtone_training.recipes.cascade.student_export import export_student
from subtone_training.recipes.cascade.student_inputs import StudentInputs, WordPieces, student_inputs
from subtone_training.recipes.cascade.student_network import StudentNetwork, StudentShape
from subtone_training.recipes.cascade.teacher import TeacherParts
from subtone_workers.core.runners.cascade.decisions import probabilities_of
from subtone_workers.core.runners.cascade.student import STUDENT_GRAPH, STUDENT_VOCABULARY, Student
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.words import split_words

log = logging.getLogger(__name__)
_COPIES_PER_TEXT = 30
_MOST_COPIES = 45_000
_MOST_COPY_CHARACTERS = 3_000_000
_LONGEST_TEXT = 8000
"""Characters. About the words that a student reads."""
_EPOCHS = 10
_MOST_WORDS_TRAINED_ON = 15_000_000
"""Over all epochs. It bounds the time, however many texts there are."""
_TEXTS_TO_CHECK = 64
_EXPORT_TOLERANCE = 0.02
"""How far a probability from the ONNX graph may be from PyTorch's. Weights are stored rounded."""


class TaughtStudent(NamedTuple):
    files: dict[str, bytes]
    served: Student

    def logits(self, texts: Sequence[str]) -> Floats:
        return np.concatenate([self.served.logits(words) for words in words_in_parts(texts)])


def teach_student(
    teacher: TeacherParts, texts: Sequence[str], is_multi_label: bool, options: TaskSettings
) -> TaughtStudent:
    """The teacher scores these texts and altered copies of them, and the student learns those scores."""
    originals = [text[:_LONGEST_TEXT] for text in dict.fromkeys(texts)]
    copy_count = min(_MOST_COPIES, _COPIES_PER_TEXT * len(originals))
    all_texts = originals + altered_copies(originals, copy_count, _MOST_COPY_CHARACTERS, options.seed)
    served_teacher = teacher.served

    def teacher_scores(some_texts: Sequence[str]) -> NDArray[np.float16]:
        return probabilities_of(served_teacher.logits(some_texts), is_multi_label).astype(np.float16)

    scores = in_parallel(teacher_scores, all_texts, "The teacher scores")
    pieces = None
    if teacher.encoder:
        pieces = WordPieces.from_graph(teacher.encoder.graph, teacher.encoder.transformer.pieces)
    inputs = student_inputs(all_texts, pieces)

    torch.manual_seed(options.seed)
    network = StudentNetwork(inputs, _shape_of(options), label_count=scores.shape[1]).to(options.device)
    network.start_at_mean_scores(scores.mean(axis=0, dtype=np.float32), is_multi_label)
    affordable_epochs = _MOST_WORDS_TRAINED_ON // max(1, int(inputs.lengths.sum()))
    epochs = options.epochs or int(np.clip(affordable_epochs, 2, _EPOCHS))
    distill(network, inputs, scores, is_multi_label, epochs, options.seed)

    files = {STUDENT_GRAPH: export_student(network), STUDENT_VOCABULARY: inputs.vocabulary.to_file()}
    served = Student(files[STUDENT_GRAPH], files[STUDENT_VOCABULARY])
    _check_export(served, network, inputs, all_texts, is_multi_label)
    return TaughtStudent(files, served)


def _shape_of(options: TaskSettings) -> StudentShape:
    usual = StudentShape()
    return StudentShape(
        embedding_size=options.embedding_size or usual.embedding_size,
        lstm_width=options.width or usual.lstm_width,
        lstm_words=options.cutoff or usual.lstm_words,
    )


@torch.no_grad()
def _check_export(
    served: Student, network: StudentNetwork, inputs: StudentInputs, texts: Sequence[str], is_multi_label: bool
) -> None:
    """Prove that serving computes what training did, on texts whose words the student knows."""
    unknown_words_so_far = np.concatenate([[0], np.cumsum(inputs.word_ids == 0)])
    unknown_counts = unknown_words_so_far[inputs.starts + inputs.lengths] - unknown_words_so_far[inputs.starts]
    rows = np.flatnonzero(unknown_counts == 0)[:_TEXTS_TO_CHECK]
    if not len(rows):
        return
    in_training = probabilities_of(student_logits(network, inputs, rows).double().numpy(), is_multi_label)
    in_serving = probabilities_of(served.logits(split_words([texts[row] for row in rows.tolist()])), is_multi_label)
    gap = np.abs(in_training - in_serving).max()
    if not gap <= _EXPORT_TOLERANCE:
        raise RuntimeError(f"the student's ONNX scores are up to {gap:.3g} away from PyTorch's")
