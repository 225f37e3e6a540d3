"""Finds the records in one JSON object: a data frame in any of pandas' layouts, or an API's page of results."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.decoding.aliases import ALIASES, column_key
from subtone_workers.core.decoding.envelopes import change_in
from subtone_workers.core.decoding.paths import RecordPaths, first_step
from subtone_workers.core.decoding.rich_text import TEXT_KEYS, is_language_map
from subtone_workers.runtime.files.columns import key_of, name_columns, text_column_keys

# One record may hold a list in each of these, so they alone are no sign of columns.
_LIST_FIELDS = frozenset(("body", "authors", "tags", "answers", "claims"))
_PAGE_NAMES = frozenset(
    ("articles", "questions", "posts", "stories", "items", "entries", "results", "records", "rows", "documents", "data")
)

Document = Mapping[str, Any]


class FrameReader:
    """Tells a JSON object that holds many records from one that is a record itself."""

    def __init__(self, paths: RecordPaths) -> None:
        self._paths = paths
        self._text_keys = text_column_keys(paths)
        self._is_text_nested = any("." in path for path in paths.text)
        self._body_keys = {*map(column_key, map(first_step, paths.body)), *ALIASES["body"]}
        self._own_fields = set(map(first_step, paths.all))

    def records_in(self, document: Document) -> list[Any] | None:
        """Return the records, or None if the object is itself one."""
        if self._has_text_field(document):
            records = self._from_columns(document)
            if records is not None:
                return records
            return self._from_titled_export(document)
        if change_in(document):
            return None
        if _is_split_layout(document):
            return self._from_split_layout(document)

        is_index_layout = document and all(map(self._has_text_field, document.values()))
        if is_index_layout:
            return self._to_records(list(document.values()), index=list(document))
        pages = list(filter(self._holds_records, document.values()))
        return self._from_sole_page(pages)

    def _from_columns(self, document: Document) -> list[Any] | None:
        """Read `{column: [values]}` or `{column: {row label: value}}`."""
        columns = list(document.values())
        if _are_all(columns, list) and not _LIST_FIELDS.issuperset(document):
            return self._from_list_columns(document)
        if not _are_all(columns, dict) or not self._are_keyed_by_row_label(columns):
            return None

        index = _distinct_keys(columns)
        rows = []
        for row_label in index:
            rows.append({name: column.get(row_label) for name, column in document.items()})
        return self._to_records(rows, index)

    def _from_list_columns(self, document: Document) -> list[Any] | None:
        lengths = set(map(len, document.values()))
        if len(lengths) == 1:
            rows = zip(*document.values(), strict=True)
            return self._to_records(_with_column_names(list(document), rows))
        has_several_ids = len(document.get(self._paths.id, ())) > 1
        if has_several_ids:
            raise SubtoneError("the columns differ in length")
        return None

    def _from_split_layout(self, document: Document) -> list[Any]:
        names = list(map(str, document["columns"]))
        for row in document["data"]:
            if len(row) != len(names):
                raise SubtoneError("a row of `data` is not as long as `columns`")
        return self._to_records(_with_column_names(names, document["data"]), document.get("index"))

    def _from_titled_export(self, document: Document) -> list[Any] | None:
        """Read an export or a feed, which has a title of its own, but no body."""
        has_id = self._paths.id in document
        pages = []
        for name, value in document.items():
            if value and key_of(name) in self._body_keys:
                return None
            if self._is_page(name, value, has_id):
                pages.append(value)
        return self._from_sole_page(pages)

    def _from_sole_page(self, pages: list[list[Any]]) -> list[Any] | None:
        if len(pages) != 1:
            return None
        (page,) = pages
        if _are_all(page, dict):
            return self._to_records(page)
        return page

    def _to_records(self, rows: list[dict[str, Any]], index: Any = None) -> list[Any]:
        """Spell the columns as the decoder does, and take the ids from the index if no column has them."""
        names = _distinct_keys(rows)
        spelling = dict(zip(names, name_columns(names, self._paths), strict=True))
        records = []
        for row in rows:
            records.append({spelling[name]: value for name, value in row.items()})

        has_id_column = self._paths.id in spelling.values()
        if not has_id_column and _holds_ids(index, len(rows)):
            for record, row_label in zip(records, index, strict=True):
                record[self._paths.id] = row_label
        return records

    def _has_text_field(self, value: Any) -> bool:
        return isinstance(value, Mapping) and not self._text_keys.isdisjoint(map(key_of, value))

    def _has_every_text_field(self, value: Any) -> bool:
        if not isinstance(value, Mapping):
            return False
        if self._paths.has_optional_title:
            return not self._body_keys.isdisjoint(map(key_of, value))
        return self._text_keys.issubset(map(key_of, value))

    def _holds_records(self, value: Any) -> bool:
        return isinstance(value, list) and any(map(self._has_text_field, value))

    def _is_page(self, name: str, value: Any, is_beside_id: bool) -> bool:
        """Tell a list of records from one record's answers, comments, sections or related links."""
        if name in self._own_fields or not self._holds_records(value):
            return False
        if key_of(name) in _PAGE_NAMES:
            return True
        if is_beside_id or name in TEXT_KEYS:
            return False
        return all(map(self._has_every_text_field, value))

    def _are_keyed_by_row_label(self, columns: list[dict[str, Any]]) -> bool:
        """Tell row labels from the keys of one record's wrapped fields."""
        keys = _distinct_keys(columns)
        if all(map(str.isdecimal, keys)):
            return True
        has_same_keys_in_each = all(len(column) == len(keys) for column in columns)
        is_wrapper = not TEXT_KEYS.isdisjoint(keys) or is_language_map(keys)
        return has_same_keys_in_each and not is_wrapper and not self._is_text_nested


def _is_split_layout(document: Document) -> bool:
    """Tell pandas' `{"columns": [...], "index": [...], "data": [[...], ...]}`."""
    rows = document.get("data")
    return isinstance(document.get("columns"), list) and isinstance(rows, list) and _are_all(rows, list)


def _with_column_names(names: list[str], rows: Iterable[Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(names, row, strict=True)) for row in rows]


def _distinct_keys(objects: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(objects)))


def _are_all(values: list[Any], wanted_type: type) -> bool:
    return all(isinstance(value, wanted_type) for value in values)


def _holds_ids(index: Any, row_count: int) -> bool:
    if not isinstance(index, list) or len(index) != row_count:
        return False
    # Numbers may be mere row numbers, which another file would repeat.
    return not all(str(row_label).isdecimal() for row_label in index)
