"""Reads one of the archive's tables as plain rows."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pyarrow as pa

from subtone_schemas.events import Article, Post, Question
from subtone_schemas.kinds import resolve_kind
from subtone_schemas.position import UNKNOWN_TOPIC
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.feedback import read_feedback, task_kinds
from subtone_workers.runtime.archive.store import Archive

_KINDS_WITH_FIXED_EXPORT = (Article.kind, Question.kind, Post.kind)
"""Readers of their exports rely on our field names, whatever `[input]` maps."""


class TableExport:
    """The latest version of each record in a table. Feedback has one table for all kinds."""

    def __init__(self, settings: Settings, name: Literal["raw", "labeled", "feedback"], kind: str) -> None:
        by_name = {"raw": tables.raw(kind), "labeled": tables.labeled(kind), "feedback": tables.FEEDBACK}
        self._table = by_name[name]
        self._settings = settings
        self._paths = _export_paths(settings, kind) if name == "raw" else None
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
                if self._paths:
                    yield _under_paths(row, self._paths)
                else:
                    yield row

    def _batches(self) -> Iterator[pa.Table]:
        if self._table is tables.FEEDBACK:
            return read_feedback(self._archive, task_kinds(self._settings))
        return self._archive.read(self._table)


def _export_paths(settings: Settings, kind: str) -> Mapping[str, str] | None:
    """Return the path at which `label` and `train` look for each field, or None to keep our names."""
    if kind not in settings.kind_names:
        return None
    without_input_mapping = resolve_kind(kind, settings.kinds.get(kind), None)
    if kind in _KINDS_WITH_FIXED_EXPORT and not without_input_mapping.mapped_fields:
        return None
    return settings.kind(kind).paths


def _under_paths(row: Mapping[str, Any], paths: Mapping[str, str]) -> dict[str, Any]:
    """Each path is one key, as a column's name would be. Unlike nesting, that also works for a path through a list."""
    record: dict[str, Any] = {}
    for field, path in paths.items():
        # `by` may have the path of an earlier field.
        record.setdefault(path, row.get(field))
    for column, value in row.items():
        if column not in paths and value is not None:
            record.setdefault(column, value)
    return record
