"""Reads an event's fields out of a parsed record, and keeps count of what it cannot use."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.envelopes import path_in_row
from subtone_workers.core.decoding.fields import READERS, find, is_blank, writable
from subtone_workers.core.decoding.nulls import is_null_marker
from subtone_workers.core.decoding.rich_text import UnreadTextError
from subtone_workers.core.decoding.stored_text import read_stored
from subtone_workers.core.decoding.strays import OTHER_NAMES, may_be_ours, name_of_long_text, other_name, shown_name
from subtone_workers.core.text.markup import UNAVAILABLE_VALUE

_TEXT_FIELDS = ("title", "body")


class FieldReader:
    """Reads the fields of one kind, where the user's settings say that they are."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._may_quote_json = kind.event_type is not Article
        self._section = kind.section
        self.paths = kind.paths
        self.row_paths = {name: path_in_row(path) for name, path in self.paths.items()}
        """The paths inside an envelope."""
        used = [*self.paths.values(), *self.row_paths.values(), *kind.more_body_paths, *kind.carry]
        self._taken = {*used, *(path.partition(".")[0] for path in used)}
        self._guessable = [name for name in OTHER_NAMES if name in self.paths and name not in kind.mapped_fields]
        self.dropped: Counter[str] = Counter()
        """By field, how many records held a value that was not used."""
        self.why_dropped: dict[str, str] = {}
        self.read_from: dict[str, str] = {}
        """The fields that were found under another name, and that name."""
        self.never_found = set(kind.mapped_fields)

    def read(self, row: Mapping[str, Any], paths: Mapping[str, str], *, is_change: bool = False) -> dict[str, Any]:
        """Return the values by field. Text that is there and cannot be read raises `BadRecordError`."""
        values = {}
        for name, path in paths.items():
            found = find(row, path) if "." in path else row.get(path)
            if found is None or is_null_marker(found):
                continue
            value = self._read_field(name, path, found, is_change)
            # An empty list of claims says that there are none.
            if value or name == "claims":
                values[name] = value
        for path in self._kind.more_body_paths:
            self._append_to_body(values, row, path, is_change)
        if self.never_found:
            self.never_found -= values.keys()
        if isinstance(row.get("title"), list) and _are_columns(row.get("id"), row["title"]):
            raise BadRecordError("unread_text", "`id` and `title` are columns of many records; send one at a time")
        if not self._taken.issuperset(row):
            self._add_strays(row, paths, values, is_change)
        return values

    def carried(self, record: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, Any] | None:
        carried = {}
        for path in self._kind.carry:
            found = find(row, path)
            if found is None and row is not record:
                found = find(record, path)
            if found is not None:
                carried[path] = writable(found)
        return carried or None

    def drop_key(self) -> None:
        """Count a tombstone whose key has fields, none of which is known to hold the id."""
        why = (
            f"is a tombstone whose key has no field `{self.row_paths['id']}`, so it erases nothing unless an id is the "
            f"key's whole text; key the topic by that field, or set id_from_key = true if the key is to be the id"
        )
        self._drop("id", why)

    def _drop_unreadable(self, name: str, found: Any) -> None:
        if is_blank(found):
            return
        path = self.paths[name]
        if name == "published_at":
            self._drop(name, f"has an unclear `{path}`; write it as 2024-03-01T10:00:00Z")
        else:
            self._drop(name, f"has an unreadable `{path}`")

    def _drop(self, name: str, why: str) -> None:
        self.dropped[name] += 1
        self.why_dropped.setdefault(name, why)

    def _read_field(self, name: str, path: str, found: Any, is_change: bool) -> Any:
        try:
            value = READERS[name](found)
            if value and name == "body":
                value = read_stored(value, may_quote_json=self._may_quote_json)
        except UnreadTextError:
            advice = f"send plain text, or map the path to it under {self._section}"
            raise BadRecordError("unread_text", f"`{path}` holds text in a shape that is not read; {advice}") from None
        except UnicodeDecodeError:
            raise BadRecordError("not_utf8", f"`{path}` is not UTF-8; save or send it as UTF-8") from None
        if is_null_marker(value):
            return None
        if value == UNAVAILABLE_VALUE:
            why = f"has Debezium's placeholder as `{path}`; set REPLICA IDENTITY FULL on the table"
            if is_change and name in _TEXT_FIELDS:
                # As an edit, the rest of the row would replace the whole text and its labels.
                raise BadRecordError("unread_text", f"the change {why}")
            self._drop(name, why)
            return None
        if not value and name != "claims":
            self._drop_unreadable(name, found)
        return value

    def _append_to_body(self, values: dict[str, Any], row: Mapping[str, Any], path: str, is_change: bool) -> None:
        found = find(row, path_in_row(path) if is_change else path)
        if found is None or is_null_marker(found):
            return
        text = self._read_field("body", path, found, is_change)
        if text and "body" in values:
            values["body"] += "\n\n" + text
        elif text:
            values["body"] = text

    def _add_strays(
        self, row: Mapping[str, Any], paths: Mapping[str, str], values: dict[str, Any], is_change: bool
    ) -> None:
        lacking = [name for name in self._guessable if not _holds(values, name)]
        # A record with neither text field is in another shape altogether, and nothing about it is clear.
        is_our_shape = any(paths.get(name) in row or name in values for name in _TEXT_FIELDS)
        if lacking and is_our_shape and any(map(may_be_ours, row.keys() - self._taken)):
            for name in lacking:
                self._add_stray(name, row, values, is_change)
        if "body" not in lacking or _holds(values, "body") or not _holds(values, "title"):
            return
        if stray := name_of_long_text(row, self._taken):
            why = self._mapping_advice("body", stray)
            if "body" not in row:
                raise BadRecordError("unread_text", f'the record {why}; if not, set body = "body" there')
            self._drop("body", why)

    def _add_stray(self, name: str, row: Mapping[str, Any], values: dict[str, Any], is_change: bool) -> None:
        stray = other_name(name, row, self._taken)
        if stray is None:
            return
        if name == "id":
            # Reading it would give a new identity to records that are stored under their hash.
            self._drop(name, self._mapping_advice(name, stray))
        elif value := self._read_field(name, stray, row[stray], is_change):
            values[name] = value
            self.read_from[name] = shown_name(stray)

    def _mapping_advice(self, name: str, stray: str) -> str:
        return f"has no `{name}`; if {shown_name(stray)} holds it, map it under {self._section}"


def _holds(values: Mapping[str, Any], name: str) -> bool:
    return name in values and not values[name].isspace()


def _are_columns(ids: Any, titles: list[Any]) -> bool:
    return isinstance(ids, list) and len(ids) == len(titles) > 1 and all(map(_is_title, titles))


def _is_title(value: Any) -> bool:
    return isinstance(value, str) and " " in value.strip()
