"""The mapping that our field needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from subtone_workers.roles.index.updates import Update


def field_types(updates: Iterable[Update], field: str) -> dict[str, str]:
    """Return the type of each searchable field that these updates write, by its full name."""
    labels_by_task: dict[str, set[str]] = defaultdict(set)
    for update in updates:
        if update.tasks is None:
            continue
        for task, result in update.tasks.items():
            labels_by_task[task].update(result.scores or ())

    types = {}
    for task, labels in labels_by_task.items():
        for name in ("label", "abstained", "model"):
            types[f"{field}.{task}.{name}"] = "keyword"
        for label in labels:
            types[f"{field}.{task}.scores.{label}"] = "float"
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
    for name, field_type in types.items():
        properties[name] = {"type": field_type}
        # Each task also has a `version`, which is stored and not searched.
        if field_type == "keyword" and name.endswith(".model"):
            task_field = name.removesuffix(".model")
            properties[f"{task_field}.version"] = {"type": "object", "enabled": False}
    return {"properties": properties}
