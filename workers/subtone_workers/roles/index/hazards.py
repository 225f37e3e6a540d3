"""Tells from an index's mapping and settings whether a write to it could damage a document."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from subtone_schemas.command_settings import Versioning

_USE_OWN_INDEX = "Reindex with a whole `_source`, or give the labels an index of their own with --create-missing"
_USE_INTERNAL_VERSIONS = 'or, if you give your documents no external versions, set [index] versioning = "internal"'
_SECONDS_PER_UNIT = {"nanos": 1e-9, "micros": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_MIN_GC_DELETES_SECONDS = 10


class Index(NamedTuple):
    """A concrete index. Its settings are flat."""

    name: str
    mapping: Mapping[str, Any]
    settings: Mapping[str, Any]

    @property
    def has_final_pipeline(self) -> bool:
        return self.settings.get("index.final_pipeline", "_none") not in ("_none", "", None)


def hazard(index: Index, versioning: Versioning) -> str | None:
    """Return the cause and the remedy, or None if the index is safe to write to."""
    loss = _loss_from_source(index)
    if loss:
        # Any update, also a partial one, indexes the whole document anew from its source.
        return f"{loss}, so any update would drop what is only indexed or stored. {_USE_OWN_INDEX}"
    if index.mapping.get("_routing", {}).get("required"):
        return "it requires `_routing`, and events name only ids. Use an index that routes documents by id"
    if versioning == "internal":
        return None
    if index.has_final_pipeline:
        cause = "its `index.final_pipeline` would run again on each document that gets a label"
        return f"{cause}. Make that its `index.default_pipeline`, {_USE_INTERNAL_VERSIONS}"
    gc_deletes = index.settings.get("index.gc_deletes", "60s")
    if _seconds(gc_deletes) < _MIN_GC_DELETES_SECONDS:
        cause = "its `index.gc_deletes` is so short that a label could bring back a deleted document"
        return f"{cause}. Raise that to {_MIN_GC_DELETES_SECONDS}s, {_USE_INTERNAL_VERSIONS}"
    return None


def _loss_from_source(index: Index) -> str | None:
    """Return why `_source` does not hold the whole document, if it does not."""
    source = index.mapping.get("_source", {})
    mode_setting = index.settings.get("index.mapping.source.mode", "")
    mode = str(source.get("mode") or mode_setting).lower()
    if source.get("enabled") is False or mode == "disabled":
        return "it has `_source` disabled"
    for name in ("excludes", "includes"):
        if source.get(name):
            return f"its mapping has `_source.{name}`"
    # These rebuild the source from indexed values, which rounds dates and points and has no place for `version`.
    if index.settings.get("index.derived_source.enabled") == "true":
        return "its `_source` is derived (`index.derived_source.enabled`)"
    if mode == "synthetic":
        return "its `_source` is synthetic"
    return None


def _seconds(duration: str) -> float:
    """A duration without a unit is 0 or -1."""
    match = re.fullmatch(r"(\d+)\s*([a-z]+)", duration.strip().lower())
    if not match:
        return 0
    amount, unit = match.groups()
    return int(amount) * _SECONDS_PER_UNIT.get(unit, 1)
