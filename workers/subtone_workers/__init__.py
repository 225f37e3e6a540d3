"""Labels what text implies. `Labeler` is the Python API; the `subtone` command does the rest."""

import os
from typing import TYPE_CHECKING

from subtone_schemas.errors import BadRecordError

if TYPE_CHECKING:
    from subtone_workers.api import Labeler

__all__ = ["BadRecordError", "Labeler"]

# ONNX Runtime and the Hugging Face client report on their use unless told not to, and read these as they are imported.
for _variable in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ[_variable] = os.environ.get(_variable) or "1"


def __getattr__(name: str) -> object:
    # Loading ONNX Runtime on import would slow every command, even --help.
    if name == "Labeler":
        from subtone_workers.api import Labeler

        return Labeler
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
