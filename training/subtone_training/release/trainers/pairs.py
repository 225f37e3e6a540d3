"""Trains a model that pairs a post's claims with the sentences that argue for them."""

from collections.abc import Sequence
from pathlib import Path

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Post
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import text_key
from subtone_training.data.marked_post_files import read_marked_posts
from subtone_training.data.marked_posts import MarkedPost
from subtone_training.evaluation.metrics import FIGURE_DECIMALS, Figures
from subtone_training.evaluation.pairs.comparison import PairsComparison
from subtone_training.evaluation.pairs.scoring import Fold, calibrate_posts, fit_folds, score_folds
from subtone_training.evaluation.seen_texts import warn_of_seen_texts
from subtone_training.recipes.structure import STRUCTURE, fit_structure
from subtone_training.release.bundling.pairs import bundle_pairs
from subtone_training.release.trainers.base import Evaluation, TrainedModel, Trainer
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.pairs.runner import PairsRunner


class PairsTrainer(Trainer[PairsRunner]):
    """For tasks whose examples are posts with marked claims and premises."""

    own_recipes = (STRUCTURE,)
    learns_from = "marked spans"

    def check_settings(self) -> None:
        if self.task.kind.name != Post.kind:
            raise SubtoneError(f"the recipe {STRUCTURE} is for posts")

    def train(self, path: Path | None) -> TrainedModel:
        if path is None:
            raise SubtoneError(f"{self.task.name} learns from a file of marked posts")
        options = self.task.options
        is_recipe_chosen = options.recipe != TaskSettings().recipe
        if is_recipe_chosen and options.recipe != STRUCTURE:
            raise SubtoneError(f"only the recipe {STRUCTURE} can be served; `subtone evaluate` scores the others")
        return TrainedModel(train_pairs(self.task.name, self._read_posts(path), options))

    def cross_validate(self, path: Path, recipe: str) -> Figures:
        comparison = PairsComparison(self.task.name, self._read_posts(path), self.task.options, self.task.archive)
        return comparison.evaluate(recipe)

    def score(self, model: PairsRunner, bundle: Bundle, path: Path, precision: float | None = None) -> Evaluation:
        if precision is not None:
            raise SubtoneError(f"{self.task.name} has no threshold that the settings can change")
        examples = self._read_posts(path)
        warn_of_seen_texts(bundle, [text_key(example.post) for example in examples])
        return Evaluation(score_folds([Fold(model, examples)]))

    def _read_posts(self, path: Path) -> list[MarkedPost]:
        examples = read_marked_posts(path, self.task.kind)
        return [example for example in examples if example.post.id not in self.task.erased_ids]


def train_pairs(task: str, examples: Sequence[MarkedPost], settings: TaskSettings) -> Bundle:
    """Cross-validate for the figures and the calibration, and then fit on every post."""
    folds = fit_folds(task, examples, settings.seed)
    given_claims = calibrate_posts(folds, with_claims=True)
    detected_claims = calibrate_posts(folds, with_claims=False)
    figures = score_folds(folds)
    figures["post_accuracy"] = round(given_claims.accuracy, FIGURE_DECIMALS)
    return bundle_pairs(
        task,
        fit_structure(examples),
        examples,
        scale=given_claims.scale,
        detecting_scale=detected_claims.scale / given_claims.scale,
        figures=figures,
        description=settings.description,
    )
