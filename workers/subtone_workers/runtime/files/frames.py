"""Finds the records in one JSON object: a data frame in any of pandas' layouts, or an API's page of results."""

from collections.abc import Mapping, Sequence
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.decoding.envelopes import change_in
from subtone_workers.core.decoding.rich_text import TEXT_KEYS, is_language_map
from subtone_workers.core.decoding.strays import OTHER_NAMES
from subtone_workers.runtime.files.tables import column_key, name_columns

# One record may hold a list in each of these, so they alone are no sign of columns.
_LIST_FIELDS = frozenset(("body", "authors", "tags", "answers", "claims"))
_COLLECTIONS = frozenset(
    ("articles", "questions", "posts", "stories", "items", "entries", "results", "records", "rows", "documents", "data")
)


class FrameReader:
    def __init__(self, text_paths: Sequence[str], all_paths: Sequence[str]) -> None:
        self._text_keys = {column_key(step) for path in text_paths for step in (path, path.partition(".")[0])}
        self._is_text_nested = any("." in path for path in text_paths)
        self._all_paths = all_paths
        self._body_keys = {column_key(text_paths[1].partition(".")[0]), *OTHER_NAMES["body"]}
        self._own_fields = {path.partition(".")[0] for path in all_paths}

    def records_in(self, document: Mapping[str, Any]) -> list[Any] | None:
        """Return the records, or None if the object is itself one."""
        if self._names_text(document):
            rows = self._from_columns(document)
            return self._under_heading(document) if rows is None else rows
        if change_in(document):
            return None
        columns, data = document.get("columns"), document.get("data")
        if isinstance(columns, list) and isinstance(data, list) and _are_all(data, list):
            if any(len(row) != len(columns) for row in data):
                raise SubtoneError("a row of `data` is not as long as `columns`")
            rows = [dict(zip(map(str, columns), row, strict=True)) for row in data]
            return self._named(rows, document.get("index"))
        if document and all(map(self._names_text, document.values())):
            return self._named(list(document.values()), list(document))
        pages = [value for value in document.values() if isinstance(value, list) and any(map(self._names_text, value))]
        if len(pages) != 1:
            return None
        return self._named(pages[0], None) if _are_all(pages[0], dict) else pages[0]

    def _names_text(self, value: Any) -> bool:
        return isinstance(value, Mapping) and any(column_key(name[:80]) in self._text_keys for name in value)

    def _under_heading(self, document: Mapping[str, Any]) -> list[Any] | None:
        """An export or a feed has a title of its own, but no body."""
        if any(value and column_key(name[:80]) in self._body_keys for name, value in document.items()):
            return None
        has_id = self._all_paths[0] in document
        pages = [value for name, value in document.items() if self._is_page(name, value, has_id)]
        if len(pages) != 1:
            return None
        return self._named(pages[0], None) if _are_all(pages[0], dict) else pages[0]

    def _is_page(self, name: str, value: Any, is_beside_id: bool) -> bool:
        """Tell a list of records from one record's answers, comments, sections or related links."""
        if name in self._own_fields or not isinstance(value, list) or not any(map(self._names_text, value)):
            return False
        if column_key(name[:80]) in _COLLECTIONS:
            return True
        return not is_beside_id and name not in TEXT_KEYS and all(map(self._is_whole_record, value))

    def _is_whole_record(self, value: Any) -> bool:
        return isinstance(value, Mapping) and self._text_keys <= {column_key(name[:80]) for name in value}

    def _from_columns(self, document: Mapping[str, Any]) -> list[Any] | None:
        columns = list(document.values())
        if _are_all(columns, list) and not _LIST_FIELDS.issuperset(document):
            if len(set(map(len, columns))) == 1:
                return self._named([dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)], None)
            if len(document.get("id", ())) > 1:
                raise SubtoneError("the columns differ in length")
        if _are_all(columns, dict) and self._is_index(columns):
            index = list(dict.fromkeys(label for column in columns for label in column))
            rows = [{name: column.get(label) for name, column in document.items()} for label in index]
            return self._named(rows, index)
        return None

    def _is_index(self, columns: list[dict[str, Any]]) -> bool:
        """Tell row labels from the keys of one record's wrapped fields."""
        labels = {label for column in columns for label in column}
        if all(map(str.isdecimal, labels)):
            return True
        is_shared = all(len(column) == len(labels) for column in columns)
        is_wrapper = not TEXT_KEYS.isdisjoint(labels) or is_language_map(labels)
        return is_shared and not is_wrapper and not self._is_text_nested

    def _named(self, rows: list[dict[str, Any]], index: Any) -> list[Any]:
        found = list(dict.fromkeys(name for row in rows for name in row))
        spelling = dict(zip(found, name_columns(found, self._all_paths), strict=True))
        records = [{spelling[name]: value for name, value in row.items()} for row in rows]
        id_path = self._all_paths[0]
        if id_path not in spelling.values() and _holds_ids(index, len(rows)):
            for record, label in zip(records, index, strict=True):
                record[id_path] = label
        return records


def _are_all(values: list[Any], wanted: type) -> bool:
    return all(isinstance(value, wanted) for value in values)


def _holds_ids(index: Any, rows: int) -> bool:
    """Numbers may be mere row numbers, which another file would repeat."""
    return isinstance(index, list) and len(index) == rows and not all(str(label).isdecimal() for label in index)
