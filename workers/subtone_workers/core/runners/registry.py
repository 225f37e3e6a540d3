"""Every runner, by the name that a manifest gives it."""

from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.cascade.runner import CascadeRunner
from subtone_workers.core.runners.change.runner import ChangeRunner
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.pairs.runner import PairsRunner

RUNNERS: dict[str, type[Runner[Any]]] = {
    "cascade": CascadeRunner,
    "classifier": ClassifierRunner,
    "pairs": PairsRunner,
    "change": ChangeRunner,
}


def find_runner(name: str) -> type[Runner[Any]]:
    if name not in RUNNERS:
        raise SubtoneError(f"the bundle needs the runner {name!r}, which this Subtone lacks; upgrade Subtone")
    return RUNNERS[name]
