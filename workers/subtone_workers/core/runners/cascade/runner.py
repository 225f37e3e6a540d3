"""Serves a bundle with a student, a teacher or both. Which tier answers a text depends on that text alone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.labeled import Abstention, Result
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import Effort, TaskSettings
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import StatelessRunner
from subtone_workers.core.runners.cascade.decisions import (
    flattened_without_evidence,
    logit_of_no_label,
    needs_teacher,
    probabilities_of,
    results_of,
    scores_of,
    thresholds_of,
)
from subtone_workers.core.runners.cascade.student import STUDENT_GRAPH, STUDENT_VOCABULARY, Student
from subtone_workers.core.runners.cascade.teacher import Teacher, has_teacher
from subtone_workers.core.runners.explanation import Explanation, check_length, explain_by_removal
from subtone_workers.core.runners.scores import Floats, unscorable_rows
from subtone_workers.core.text.batch import Block, IsOverdue, blocks, never_overdue
from subtone_workers.core.text.plain import plain_texts
from subtone_workers.core.text.words import split_words

_MOST_SCORES_IN_A_BLOCK = 2**20
_LONGEST_STUDENT_TEXT = 20_000
"""Characters. Far more than the words that a student reads, and a bound on the tokenizer's memory."""


class Answers(NamedTuple):
    """What the tiers say of each text, before any rule for abstaining."""

    logits: Floats
    is_from_teacher: NDArray[np.bool_]


class CascadeRunner(StatelessRunner):
    def __init__(self, bundle: Bundle, effort: Effort = "auto", options: TaskSettings | None = None) -> None:
        super().__init__(bundle)
        manifest = bundle.manifest
        self.largest_block = _MOST_SCORES_IN_A_BLOCK // len(manifest.labels)
        self.thresholds = thresholds_of(manifest, options or TaskSettings())
        has_student = STUDENT_GRAPH in bundle.files
        self.has_both_tiers = has_student and has_teacher(bundle)
        self._student = None
        self._teacher = None
        # A tier that this effort does not use takes no memory.
        if has_student and not (self.has_both_tiers and effort == "best"):
            self._student = Student(bundle.file(STUDENT_GRAPH), bundle.file(STUDENT_VOCABULARY))
        if has_teacher(bundle) and not (self.has_both_tiers and effort == "fast"):
            self._teacher = Teacher.from_bundle(bundle)
        if not (self._student or self._teacher):
            raise SubtoneError("the bundle has neither a student nor a teacher")
        self.is_quick = self._teacher is None

    @classmethod
    def load(cls, bundle: Bundle, settings: Settings) -> Self:
        options = settings.tasks.get(bundle.manifest.task, TaskSettings())
        return cls(bundle, settings.effort_for(bundle.manifest.task), options)

    def read(self, block: Block) -> list[Result]:
        texts = plain_texts(block.events, self.manifest.reading)
        answers = self.answer(texts, block.is_overdue)
        results = results_of(scores_of(answers.logits, self.manifest.is_multi_label), self.thresholds, self.version)
        for row, reason in self._unscorable_rows(block, texts).items():
            if row >= len(results):
                continue
            results[row] = Result(label=None, abstained=reason, model=self.version)
            if self.manifest.is_multi_label:
                results[row].labels = []
        if self.has_both_tiers:
            for result, is_from_teacher in zip(results, answers.is_from_teacher.tolist(), strict=True):
                result.tier = "encoder" if is_from_teacher else "student"
        return results

    def answer(self, texts: Sequence[str], is_overdue: IsOverdue = never_overdue) -> Answers:
        """Once overdue, answer only the texts before the first that the teacher has not got to."""
        if not self._student:
            logits = self._ask_teacher(texts, is_overdue)
            return Answers(logits, np.ones(len(logits), np.bool_))
        logits, is_unreadable = self._student.answer(split_words([text[:_LONGEST_STUDENT_TEXT] for text in texts]))
        if not self._teacher:
            if np.count_nonzero(is_unreadable):
                logits[is_unreadable] = logit_of_no_label(self.manifest.is_multi_label)
            return Answers(logits, np.zeros(len(texts), np.bool_))
        is_in_doubt = needs_teacher(scores_of(logits, self.manifest.is_multi_label), self.manifest, self.thresholds)
        is_in_doubt |= is_unreadable
        rows_in_doubt = np.flatnonzero(is_in_doubt).tolist()
        if not rows_in_doubt:
            return Answers(logits, is_in_doubt)
        teacher_logits = self._ask_teacher([texts[row] for row in rows_in_doubt], is_overdue)
        logits[rows_in_doubt[: len(teacher_logits)]] = teacher_logits
        answered = min(rows_in_doubt[len(teacher_logits) :], default=len(texts))
        return Answers(logits[:answered], is_in_doubt[:answered])

    def _ask_teacher(self, texts: Sequence[str], is_overdue: IsOverdue) -> Floats:
        assert self._teacher
        logits = self._teacher.logits(texts, is_overdue)
        return flattened_without_evidence(logits, self.manifest.abstention.min_evidence)

    def answer_events(self, events: Sequence[Event]) -> Answers:
        parts = []
        for block in blocks(events, self.largest_block):
            parts.append(self.answer(plain_texts(block.events, self.manifest.reading)))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def explain(self, event: Event) -> Explanation:
        check_length(event)
        (result,) = self.read(Block([event]))
        # The tier that answered scores every shortened text too, or a change of tier would pass for a word's effect.
        is_from_student = self._student is not None and result.tier != "encoder"

        def probabilities(events: Sequence[Event], label: str) -> Floats:
            texts = plain_texts(events, self.manifest.reading)
            if self._student and is_from_student:
                logits = self._student.logits(split_words(texts))
            else:
                assert self._teacher
                logits = self._teacher.logits(texts)
            return probabilities_of(logits, self.manifest.is_multi_label)[:, self.manifest.labels.index(label)]

        return explain_by_removal(event, self.task, result, probabilities)

    def _unscorable_rows(self, block: Block, texts: Sequence[str]) -> dict[int, Abstention]:
        reasons: dict[int, Abstention] = {}
        if self.manifest.abstention.english_only:
            reasons = unscorable_rows(block.tokenized(self.manifest.reading), self.manifest.abstention)
        for row, text in enumerate(texts):
            if not text or text.isspace():
                reasons[row] = "too_short"
        return reasons
