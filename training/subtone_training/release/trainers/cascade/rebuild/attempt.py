"""One rebuild of a cascade. It tries the ways to a candidate from the largest change down, until one passes."""

import logging

from subtone_schemas.errors import SubtoneError
from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.release.bundling.cascade import RUNNER
from subtone_training.release.gate.verdict import Candidate, Verdict
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.task import Task
from subtone_training.release.trainers.archived import live_bundle
from subtone_training.release.trainers.base import Attempt, NothingNewError
from subtone_training.release.trainers.cascade.rebuild.adjustment import adjust
from subtone_training.release.trainers.cascade.rebuild.collected import Collected
from subtone_training.release.trainers.cascade.rebuild.novelty import (
    Novelty,
    find_novelty,
    has_new_language_rule,
    text_hashes,
)
from subtone_training.release.trainers.cascade.rebuild.retraining import retrain, train_first_model
from subtone_training.release.trainers.cascade.rebuild.revision import as_new_version
from subtone_training.release.trainers.cascade.rebuild.teaching import faster_candidate, split_texts
from subtone_training.release.trainers.cascade.training import LINEAR
from subtone_workers.core.bundle import Bundle

log = logging.getLogger(__name__)


def rebuild_cascade(task: Task, collected: Collected) -> Attempt:
    live = live_bundle(task, RUNNER)
    novelty = find_novelty(task, collected)
    if live:
        return _Rebuild(task, live, collected, novelty).run()
    if collected.label_hashes and not novelty.has_labels and not novelty.has_settings:
        raise NothingNewError("no new labels or settings since the last try")
    candidate = train_first_model(task, collected)
    fingerprint = Fingerprint(collected.all_examples.fingerprint(), novelty.settings_digest)
    return Attempt(candidate, fingerprint, collected.label_hashes, _texts_taught_on(candidate, collected))


def _texts_taught_on(candidate: Candidate, collected: Collected) -> set[int]:
    """For a candidate with a new teacher. If that was refused, the texts can still make the live one faster."""
    if candidate.passes and split_texts(candidate.bundle, collected).are_enough:
        return text_hashes(collected.archived)
    return set()


class _Rebuild:
    def __init__(self, task: Task, live: Bundle, collected: Collected, novelty: Novelty) -> None:
        self._task = task
        self._live = live
        self._collected = collected
        self._novelty = novelty
        self._refused: list[Candidate] = []
        self._has_judged_labels = False
        self._shortage: TooFewLabelsError | None = None

    def run(self) -> Attempt:
        collected = self._collected
        for make_teacher in (self._retrained, self._adjusted):
            candidate = make_teacher()
            self._has_judged_labels |= candidate is not None
            if candidate and self._passes(candidate):
                return self._attempt(candidate, _texts_taught_on(candidate, collected))

        faster = self._faster()
        tried_texts = text_hashes(collected.archived) if faster else set()
        for candidate in (faster, self._reissued()):
            if candidate and self._passes(candidate):
                return self._attempt(candidate, tried_texts)
        if self._refused:
            return self._attempt(self._refused[0], tried_texts)
        if self._shortage:
            raise self._shortage
        if self._novelty.has_settings:
            raise TooFewLabelsError("too few labels: new settings need the live model's examples; use `subtone train`")
        raise NothingNewError("no new labels or settings, and too little new text to make it faster")

    def _retrained(self) -> Candidate | None:
        novelty = self._novelty
        if not novelty.has_labels and not novelty.has_settings:
            return None
        try:
            return retrain(self._task, self._live, self._collected, has_new_settings=novelty.has_settings)
        except SubtoneError as error:
            # The live model's transformer is in its bundle, so the other ways need no download.
            if novelty.has_settings:
                raise
            log.warning("It cannot be trained anew: %s", error)
            return None

    def _adjusted(self) -> Candidate | None:
        if not self._novelty.has_labels:
            return None
        try:
            return adjust(self._live, self._collected, self._task.options)
        except TooFewLabelsError as error:
            self._shortage = error
            return None

    def _faster(self) -> Candidate | None:
        has_reason = self._novelty.has_texts or self._novelty.has_settings
        if not has_reason or self._live.manifest.recipe == LINEAR:
            return None
        return faster_candidate(self._live, self._collected, self._task.options)

    def _reissued(self) -> Candidate | None:
        if not self._novelty.has_settings or not has_new_language_rule(self._task):
            return None
        note = "the live model with new rules for abstaining"
        bundle = as_new_version(self._live, self._task.options, note)
        return Candidate(bundle, Verdict([], {"english_only": float(bundle.manifest.abstention.english_only)}), note)

    def _passes(self, candidate: Candidate) -> bool:
        if not candidate.passes:
            log.info("One candidate is refused (%s): %s", candidate.note, "; ".join(candidate.verdict.objections))
            self._refused.append(candidate)
        return candidate.passes

    def _attempt(self, candidate: Candidate, tried_texts: set[int]) -> Attempt:
        collected = self._collected
        # Labels that were too few to try stay new, since more archived texts may be all that they lack.
        label_hashes = collected.label_hashes
        if self._shortage and not self._has_judged_labels:
            label_hashes = set()
        fingerprint = Fingerprint(collected.all_examples.fingerprint(), self._novelty.settings_digest)
        return Attempt(candidate, fingerprint, label_hashes, tried_texts)
