"""Traces a rebuilt model back to the one that `train` made."""

from collections.abc import Sequence
from itertools import pairwise

from subtone_workers.runtime.models.history import Entry

TRAINED_ON = "trained on"
"""Begins the note of each change that `train` makes."""


def trained_ancestor(history: Sequence[Entry], version: str | None) -> str | None:
    """Return the version from which rebuilds led to this one, or this one itself. None is the starter model."""
    return ancestors(history, version)[-1]


def ancestors(history: Sequence[Entry], version: str | None) -> list[str | None]:
    """Return this version, the one that it was rebuilt from, and so on."""
    versions = [version]
    for previous, entry in reversed(list(pairwise(history))):
        if entry.version == versions[-1] and _is_from_rebuild(entry):
            versions.append(previous.live)
    return versions


def _is_from_rebuild(entry: Entry) -> bool:
    # A promotion by hand has no figures.
    is_gate_decision = entry.action in ("promote", "refuse") and bool(entry.figures)
    return is_gate_decision and not entry.note.startswith(TRAINED_ON)
