"""What `train` and `evaluate` do for a task whose labels are marked spans."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.marked_posts import Example, cross_validate, splits
from subtone_training.data.sources import read_with_fields
from subtone_training.papers.justification import hybrid, indicators
from subtone_training.recipes import structure as recipe
from subtone_workers.runtime.archive.store import Archive

log = logging.getLogger(__name__)
OUR_RECIPE = "structure"
_CLAIMLESS = ("claimless", "claimless-all")


def read_marked(path: Path, kind: Kind) -> list[Example]:
    records = read_with_fields([path], kind, ["units"])
    if examples := [Example.of(post, fields["units"]) for post, fields in records if "units" in fields]:
        return examples
    raise SubtoneError("no post has `units`, which mark its claims and premises; see docs/justification.md")


class Evaluation:
    """Cross-validates our recipe or one of the paper's systems."""

    def __init__(self, task: str, examples: Sequence[Example], settings: TaskSettings, archive: Archive) -> None:
        self._task, self._examples, self._settings, self._archive = task, examples, settings, archive

    def figures(self, name: str) -> dict[str, float]:
        examples, seed = self._examples, self._settings.seed
        if name == OUR_RECIPE:
            return recipe.figures_of(recipe.validate(self._task, examples, seed))
        if name not in self.names:
            raise SubtoneError(f"there is no recipe {name!r} for pairs; the recipes are {', '.join(self.names)}")
        if name not in _CLAIMLESS:
            return cross_validate(self._paper.systems[name], examples, seed)
        describe = self._paper.matcher("sides", "unordered") if name == "claimless" else None
        truth, taken = np.array([row for fold in splits(examples, seed) for row in hybrid.claimless(describe, *fold)]).T
        scores = map(float, precision_recall_fscore_support(truth, taken, average="binary")[:3])
        return {"examples": len(examples), **dict(zip(("precision", "recall", "f1"), scores, strict=True))}

    @property
    def names(self) -> list[str]:
        return [OUR_RECIPE, *self._paper.systems, *_CLAIMLESS]

    @cached_property
    def _paper(self) -> hybrid.Paper:
        mined = (
            indicators.mine_indicators(self._relations(self._settings.relations)) if self._settings.relations else []
        )
        log.info("Mined %d indicators: %s", len(mined), ", ".join(mined))
        phrases = sorted({*indicators.PUBLISHED, *indicators.CONNECTIVES, *mined})
        return hybrid.Paper(hybrid.Resources(phrases, self._texts, self._settings.min_pair_count))

    def _relations(self, path: Path) -> Iterator[tuple[str, str]]:
        for unit, fields in read_with_fields([path], Settings().kind("text"), ["relation"]):
            yield str(fields.get("relation")), unit.body or ""

    def _texts(self) -> Iterable[str]:
        files = self._settings.unlabeled
        archived = (event for kind in self._archive.kinds() for event in self._archive.events(kind))
        events = (event for event, _ in read_with_fields(files, Settings().kind("article"), [])) if files else archived
        labeled, found = {each.post.body for each in self._examples}, False
        for event in events:
            if event.body and event.body not in labeled:
                found = True
                yield event.body
        if not found:
            raise SubtoneError("word pairs are mined from text: give --unlabeled FILE, or fill the archive")
