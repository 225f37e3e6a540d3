"""Reads one of the archive's tables as plain rows."""

from collections.abc import Iterator
from typing import Any, Literal

import pyarrow as pa

from subtone_schemas.kinds import Kind
from subtone_schemas.position import UNKNOWN_TOPIC
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.feedback import read_feedback, task_kinds
from subtone_workers.runtime.archive.store import Archive


class TableExport:
    """The latest version of each record in a table. Feedback has one table for all kinds."""

    def __init__(self, settings: Settings, name: Literal["raw", "labeled", "feedback"], kind: Kind) -> None:
        by_name = {"raw": tables.raw(kind.name), "labeled": tables.labeled(kind.name), "feedback": tables.FEEDBACK}
        self._table = by_name[name]
        self._settings = settings
        self._archive = Archive(settings.archive_location)
        self.location = self._archive.folder.path(self._table.folder)

    def is_empty(self) -> bool:
        return not self._archive.files(self._table)

    def rows(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches():
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                for name in tables.ADDED_COLUMNS:
                    if row.get(name) in (None, UNKNOWN_TOPIC):
                        row.pop(name, None)
                yield row

    def _batches(self) -> Iterator[pa.Table]:
        if self._table is tables.FEEDBACK:
            return read_feedback(self._archive, task_kinds(self._settings))
        return self._archive.read(self._table)
