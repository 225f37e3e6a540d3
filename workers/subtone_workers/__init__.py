"""Labels what text implies. `Labeler` is the Python API; the `subtone` command does the rest."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subtone_workers.api import Labeler

__all__ = ["Labeler"]


def __getattr__(name: str) -> object:
    # Loading ONNX Runtime on import would slow every command, even --help.
    if name == "Labeler":
        from subtone_workers.api import Labeler

        return Labeler
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
