"""Cross-validates the recipe `structure` or one of the paper's systems, all on the same folds."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article, Event
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.marked_posts import MarkedPost, cross_validate, splits
from subtone_training.data.sources import read_with_fields
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.pairs.scoring import fit_folds, score_folds
from subtone_training.papers.justification import hybrid, indicators
from subtone_training.recipes.structure import STRUCTURE
from subtone_workers.runtime.archive.store import Archive

log = logging.getLogger(__name__)
_CLAIMLESS = "claimless"
_CLAIMLESS_ALL = "claimless-all"
# These corpora are not the user's stream, so the user's field mappings do not apply to them.
_RELATIONS_KIND = Settings().kind("text")
_PROSE_KIND = Settings().kind(Article.kind)


class PairsComparison:
    """One set of marked posts, on which every recipe for pairs can be cross-validated."""

    def __init__(self, task: str, examples: Sequence[MarkedPost], settings: TaskSettings, archive: Archive) -> None:
        self._task = task
        self._examples = examples
        self._settings = settings
        self._archive = archive

    @property
    def recipes(self) -> list[str]:
        return [STRUCTURE, *self._paper.systems, _CLAIMLESS, _CLAIMLESS_ALL]

    def evaluate(self, recipe: str) -> Figures:
        seed = self._settings.seed
        if recipe == STRUCTURE:
            return score_folds(fit_folds(self._task, self._examples, seed))
        if recipe in self._paper.systems:
            return cross_validate(self._paper.systems[recipe], self._examples, seed)
        if recipe == _CLAIMLESS:
            return self._evaluate_claimless(self._paper.matcher("sides", "unordered"))
        if recipe == _CLAIMLESS_ALL:
            return self._evaluate_claimless(None)
        raise SubtoneError(f"there is no recipe {recipe!r} for pairs; the recipes are {', '.join(self.recipes)}")

    def _evaluate_claimless(self, describe: hybrid.Featurizer | None) -> Figures:
        """Score whole sentences as justifications or not, whatever claim they are for."""
        sentences = []
        for training_examples, held_out in splits(self._examples, self._settings.seed):
            sentences += hybrid.claimless(describe, training_examples, held_out)
        truth, predicted = np.array(sentences).T
        precision, recall, f1, _ = precision_recall_fscore_support(truth, predicted, average="binary")
        return {
            "examples": len(self._examples),
            "precision": float(precision),
            "recall": float(recall),
            "f1": float(f1),
        }

    @cached_property
    def _paper(self) -> hybrid.Paper:
        mined: list[str] = []
        if self._settings.relations:
            mined = indicators.mine_indicators(_read_relations(self._settings.relations))
        log.info("Mined %d indicators: %s", len(mined), ", ".join(mined))
        phrases = sorted({*indicators.PUBLISHED, *indicators.CONNECTIVES, *mined})
        return hybrid.Paper(hybrid.Resources(phrases, self._unlabeled_texts, self._settings.min_pair_count))

    def _unlabeled_texts(self) -> Iterator[str]:
        labeled_texts = {example.post.body for example in self._examples}
        has_text = False
        for event in self._unlabeled_events():
            if event.body and event.body not in labeled_texts:
                has_text = True
                yield event.body
        if not has_text:
            raise SubtoneError("word pairs are mined from text: give --unlabeled FILE, or fill the archive")

    def _unlabeled_events(self) -> Iterator[Event]:
        if self._settings.unlabeled:
            for event, _ in read_with_fields(self._settings.unlabeled, _PROSE_KIND, []):
                yield event
            return
        for kind in self._archive.kinds():
            yield from self._archive.events(kind)


def _read_relations(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the name of each discourse relation, with its text."""
    for unit, fields in read_with_fields([path], _RELATIONS_KIND, ["relation"]):
        yield str(fields.get("relation")), unit.body or ""
