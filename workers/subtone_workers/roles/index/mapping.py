"""The mapping that our field needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from subtone_workers.core.runners.cascade.decisions import TOP_SCORES
from subtone_workers.roles.index.updates import Label, Update

MOST_SCORE_FIELDS = 64
"""For each task. An index takes 1,000 fields by default, and most of those are its owner's."""
CLOSED_OBJECT = "closed object"
"""Stands for the type of an object whose unmapped fields are stored, but neither mapped nor refused."""

FieldTypes = dict[str, str]
"""The type of each field, by its full name."""


def field_types(updates: Iterable[Update], field: str, mapped: FieldTypes) -> FieldTypes:
    """Return the fields that these updates need in an index that has the `mapped` ones."""
    results_by_task: dict[str, list[Label]] = defaultdict(list)
    for update in updates:
        if update.tasks is None:
            continue
        for task, result in update.tasks.items():
            results_by_task[task].append(result)

    types = {}
    for task, results in results_by_task.items():
        for name in _keyword_names(results):
            types[f"{field}.{task}.{name}"] = "keyword"
        types |= _score_types(results, f"{field}.{task}.scores", mapped)
    return types


def _keyword_names(results: Sequence[Label]) -> list[str]:
    names = ["label", "abstained", "model"]
    if any(result.labels is not msgspec.UNSET for result in results):
        names.append("labels")
    if any(result.tier is not msgspec.UNSET for result in results):
        names.append("tier")
    return names


def _score_types(results: Sequence[Label], scores_field: str, mapped: FieldTypes) -> FieldTypes:
    """Give each label a field while there is room. No result tells how many labels are still to come."""
    counts = Counter[str]()
    surely_few_labels: set[str] = set()
    for result in results:
        scores = result.scores or {}
        counts.update(scores.keys())
        if len(scores) < TOP_SCORES:
            surely_few_labels.update(scores)

    room = MOST_SCORE_FIELDS - sum(name.startswith(f"{scores_field}.") for name in mapped)
    types = {}
    for label, _ in counts.most_common():
        name = f"{scores_field}.{label}"
        if name in mapped:
            types[name] = "float"
        elif room > 0 or label in surely_few_labels:
            types[name] = "float"
            room -= 1
        else:
            types[scores_field] = CLOSED_OBJECT
    return types


def mapped_types(mapping: Mapping[str, Any], prefix: str = "") -> FieldTypes:
    types = {}
    for name, field in mapping.get("properties", {}).items():
        is_closed = field.get("dynamic") in ("false", False)
        types[prefix + name] = CLOSED_OBJECT if is_closed else field.get("type", "object")
        types |= mapped_types(field, f"{prefix}{name}.")
    return types


def mapping_of(types: FieldTypes) -> dict[str, Any]:
    """Name every field, since the user's index may be strict or have templates of its own."""
    properties: dict[str, Any] = {}
    for name, field_type in types.items():
        if field_type == CLOSED_OBJECT:
            properties[name] = {"type": "object", "dynamic": False}
        else:
            properties[name] = {"type": field_type}
        # Each task also has a `version`, which is stored and not searched.
        if field_type == "keyword" and name.endswith(".model"):
            task_field = name.removesuffix(".model")
            properties[f"{task_field}.version"] = {"type": "object", "enabled": False}
    return {"properties": properties}
