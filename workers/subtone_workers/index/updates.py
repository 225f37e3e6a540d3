"""What is sent to the index: the mapping of our field, and a scripted update for each label or erasure."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import CLOCK_SLACK, LabeledEvent, Precedence, Result
from subtone_schemas.readers import IndexSettings

# A script compares versions on the server, in one step with the write. Reading first would race with other indexers.
_SCRIPT = " ".join(Path(__file__).with_name("update.painless").read_text(encoding="utf-8").partition("\n")[2].split())
_LONGEST_ID = 512
_AFTER_ANY_LABEL = "~"
_encode = msgspec.json.Encoder().encode

Tasks = dict[str, dict[str, Any]]


class Update(msgspec.Struct, gc=False):
    """Sets `tasks` in a document, or with none clears what came of inputs up to `precedence`."""

    id: str
    precedence: Precedence
    tasks: Tasks | None = None

    @classmethod
    def of(cls, event: LabeledEvent) -> "Update":
        if not fits(event.id):
            raise BadRecordError("index_refused", f"an index takes ids of 1 to {_LONGEST_ID} bytes")
        version = _version(event.precedence)
        tasks = {
            task: {
                "label": r.label,
                "scores": _scores(r),
                "abstained": r.abstained,
                "model": r.model,
                "version": version,
            }
            for task, r in event.labels.items()
        }
        return cls(event.id, event.precedence, tasks)

    @classmethod
    def erasing(cls, record_id: str, position: tuple[int, int, int]) -> "Update":
        return cls(record_id, (*position, _AFTER_ANY_LABEL))


def fits(record_id: str) -> bool:
    """One id that is too long would make the index refuse the whole request."""
    return 0 < len(record_id.encode()) <= _LONGEST_ID


def _scores(result: Result) -> dict[str, float] | None:
    """To an index, a dot in a field's name starts an inner object."""
    return result.scores and {label.replace(".", "_"): score for label, score in result.scores.items()}


def _version(precedence: Precedence) -> dict[str, object]:
    return dict(zip(("timestamp", "partition", "offset", "labeled_at"), precedence, strict=True))


def bulk_body(updates: Iterable[Update], settings: IndexSettings) -> bytes:
    lines = []
    for update in updates:
        change = {"erased": _version(update.precedence)} if update.tasks is None else {"tasks": update.tasks}
        script = {"source": _SCRIPT, "params": {"field": settings.field, "slack": CLOCK_SLACK, **change}}
        stub = {"upsert": {settings.field: update.tasks}} if settings.create_missing and update.tasks else {}
        lines += [_encode({"update": {"_id": update.id, "retry_on_conflict": 2}}), _encode({"script": script, **stub})]
    return b"\n".join([*lines, b""])


def field_types(updates: Iterable[Update], field: str) -> dict[str, str]:
    """Return the type of each searchable field that these updates write, by its full name."""
    labels: dict[str, set[str]] = {}
    for update in updates:
        for task, result in (update.tasks or {}).items():
            labels.setdefault(task, set()).update(result["scores"] or ())
    keywords = {f"{field}.{task}.{name}": "keyword" for task in labels for name in ("label", "abstained", "model")}
    return keywords | {f"{field}.{task}.scores.{label}": "float" for task, names in labels.items() for label in names}


def mapping(types: Mapping[str, str]) -> dict[str, Any]:
    """Name every field, since the user's index may be strict or have templates of its own."""
    versions = [
        name.removesuffix("model") + "version" for name in types if name.count(".") == 2 and name.endswith(".model")
    ]
    properties: dict[str, Any] = {name: {"type": "object", "enabled": False} for name in versions}
    return {"properties": properties | {name: {"type": kind} for name, kind in types.items()}}
