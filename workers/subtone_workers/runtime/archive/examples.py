"""Keeps the examples that a model was trained on, for later rebuilds.

They are text, so they stand in the archive, where erasure and expiry reach them, and not in the model's bundle.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from subtone_schemas.events import Event, event_type
from subtone_schemas.position import NOWHERE
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive, date_folder
from subtone_workers.runtime.archive.tables import KindFolder, Table

KeptExample = tuple[Event, str | tuple[str, ...]]
"""An event with its label, or in a multi-label task with any number."""


def examples_table(kind: str) -> Table:
    """All models' examples. `number` tells apart the rows of a file that share an id."""
    fields = (*event_type(kind).__struct_fields__, "label", "labels", "number")
    return Table(f"{KindFolder.EXAMPLES}/{kind}", fields, identity=("id", "number"), erased_with=kind)


def keep_examples(archive: Archive, task: str, version: str, examples: Sequence[KeptExample]) -> None:
    """Store a model's examples under today's date, from which `retention_days` counts."""
    events = [event for event, _ in examples]
    kind = events[0].kind
    columns = msgspec.to_builtins(tables.columns_of(events, event_type(kind).__struct_fields__))
    given = [labels for _, labels in examples]
    is_multi_label = isinstance(given[0], tuple)
    nulls = [None] * len(examples)
    columns["label"] = nulls if is_multi_label else given
    columns["labels"] = given if is_multi_label else nulls
    columns["number"] = [f"{version}/{number}" for number in range(len(examples))]

    table = _table_of_model(kind, task, version)
    today = date_folder(datetime.now(UTC).date())
    archive.write(f"{table.folder}/{today}", table.rows(columns, [NOWHERE] * len(examples)))


def kept_examples(archive: Archive, kind: str, task: str, version: str) -> Iterator[KeptExample]:
    """Yield those of a model's examples that were neither erased nor expired."""
    for rows in archive.read(_table_of_model(kind, task, version)):
        events = tables.events_of(kind, rows)
        for event, label, labels in zip(events, rows["label"].to_pylist(), rows["labels"].to_pylist(), strict=True):
            yield event, label if labels is None else tuple(labels)


def _table_of_model(kind: str, task: str, version: str) -> Table:
    table = examples_table(kind)
    return dataclasses.replace(table, folder=f"{table.folder}/{task}/{version}")
