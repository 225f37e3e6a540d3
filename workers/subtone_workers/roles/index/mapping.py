"""The mapping that our field needs."""

from collections.abc import Iterable, Mapping
from typing import Any

from subtone_workers.roles.index.updates import Update


def field_types(updates: Iterable[Update], field: str) -> dict[str, str]:
    """Return the type of each searchable field that these updates write, by its full name."""
    labels_by_task: dict[str, set[str]] = {}
    for update in updates:
        for task, label in (update.tasks or {}).items():
            labels_by_task.setdefault(task, set()).update(label.scores or ())
    types = {}
    for task, labels in labels_by_task.items():
        for name in ("label", "abstained", "model"):
            types[f"{field}.{task}.{name}"] = "keyword"
        for name in labels:
            types[f"{field}.{task}.scores.{name}"] = "float"
    return types


def mapped_types(mapping: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Return the type of each field of an index's mapping, by its full name."""
    types = {}
    for name, field in mapping.get("properties", {}).items():
        types[prefix + name] = field.get("type", "object")
        types |= mapped_types(field, f"{prefix}{name}.")
    return types


def mapping_of(types: Mapping[str, str]) -> dict[str, Any]:
    """Name every field, since the user's index may be strict or have templates of its own."""
    properties: dict[str, Any] = {}
    for name, kind in types.items():
        properties[name] = {"type": kind}
        if kind == "keyword" and name.endswith(".model"):
            properties[name.removesuffix("model") + "version"] = {"type": "object", "enabled": False}
    return {"properties": properties}
