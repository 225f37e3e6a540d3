"""Every recipe for a classifier, by the name that `--recipe` takes. A new one needs a line here and nowhere else."""

from collections.abc import Callable

from subtone_schemas.errors import SubtoneError
from subtone_training.data.dataset import Dataset
from subtone_training.papers.baselines import BASELINES
from subtone_training.papers.cotraining import fit_cotraining, fit_two_views
from subtone_training.papers.paper_lstm import fit_paper_lstm
from subtone_training.papers.ulmfit import fit_ulmfit
from subtone_training.recipes.distill import distill, linear_only
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.networks.servable import Servable
from subtone_training.recipes.teacher import fit_teacher
from subtone_training.recipes.workbench import Scorer, Workbench

Recipe = Callable[[Dataset, Workbench], Servable]
Method = Callable[[Dataset, Workbench], Scorer]


def _distill_default_teacher(data: Dataset, bench: Workbench) -> Servable:
    linear = None
    if not bench.encoder:
        # A teacher that is only linear needs no imitation: the student takes it as it is.
        linear = fit_linear(data, bench.reading, contrast=data.follows_outlets)
    return distill(fit_teacher(data, bench), data, bench, linear)


RECIPES: dict[str, Recipe] = {
    "distill": _distill_default_teacher,
    "linear": linear_only,
    "paper-lstm": fit_paper_lstm,
    "ulmfit": fit_ulmfit,
}
"""These make a model that can be served."""

METHODS: dict[str, Method] = {
    "teacher": fit_teacher,
    "cocqa": fit_cotraining,
    "two-views": fit_two_views,
    **BASELINES,
}
"""These cannot be served. `evaluate` scores them as they are, and `train` distills them into a student."""

RECIPES_WITH_TEACHER = ("distill", "teacher")


def find_recipe(name: str) -> Recipe:
    if name in METHODS:
        return _distilled(METHODS[name])
    if name not in RECIPES:
        names = ", ".join([*RECIPES, *METHODS])
        raise SubtoneError(f"there is no recipe {name!r}; the recipes are cascade, and for a classifier {names}")
    return RECIPES[name]


def _distilled(method: Method) -> Recipe:
    def recipe(data: Dataset, bench: Workbench) -> Servable:
        return distill(method(data, bench), data, bench)

    return recipe
