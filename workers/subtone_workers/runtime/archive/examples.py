"""Keeps the examples that a model was trained on, for later rebuilds.

They are text, so they stand in the archive, where erasure and expiry reach them, and not in the model's bundle.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from subtone_schemas.events import Event, event_type
from subtone_schemas.position import NOWHERE
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive


def examples_table(kind: str) -> tables.Table:
    """All models' examples. `number` tells apart the rows of a file that share an id."""
    fields = (*event_type(kind).__struct_fields__, "label", "number")
    return tables.Table(f"examples/{kind}", fields, ("id", "number"), erased_with=kind)


def keep_examples(archive: Archive, task: str, version: str, examples: Sequence[tuple[Event, str]]) -> None:
    """They are filed under today's date, from which `retention_days` counts."""
    kind = examples[0][0].kind
    table = _table_of(kind, task, version)
    columns: dict[str, Any] = {}
    for name in event_type(kind).__struct_fields__:
        columns[name] = msgspec.to_builtins([getattr(event, name) for event, _ in examples])
    columns["label"] = [label for _, label in examples]
    columns["number"] = [f"{version}/{number}" for number in range(len(examples))]
    rows = table.rows(columns, [NOWHERE] * len(examples))
    archive.write(f"{table.folder}/date={datetime.now(UTC).date()}", rows)


def kept_examples(archive: Archive, kind: str, task: str, version: str) -> Iterator[tuple[Event, str]]:
    """Yield those that were neither erased nor expired."""
    for rows in archive.read(_table_of(kind, task, version)):
        yield from zip(tables.events_of(kind, rows), rows["label"].to_pylist(), strict=True)


def _table_of(kind: str, task: str, version: str) -> tables.Table:
    table = examples_table(kind)
    return dataclasses.replace(table, folder=f"{table.folder}/{task}/{version}")
