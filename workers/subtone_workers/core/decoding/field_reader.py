"""Reads an event's fields out of a parsed record, and keeps count of what it cannot use."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article
from subtone_schemas.kinds import BUILT_IN_KINDS, Kind
from subtone_workers.core.decoding.advice import advice_for
from subtone_workers.core.decoding.aliases import ALIASES, find_alias, find_long_text, is_alias, name_for_log
from subtone_workers.core.decoding.debezium import DEBEZIUM_READERS
from subtone_workers.core.decoding.envelopes import path_in_row
from subtone_workers.core.decoding.fields import find, to_json_safe
from subtone_workers.core.decoding.nulls import is_blank, is_null_marker
from subtone_workers.core.decoding.paths import first_step
from subtone_workers.core.decoding.readers import READERS
from subtone_workers.core.decoding.rich_text import UnreadTextError
from subtone_workers.core.decoding.stored_text import read_stored
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

_TEXT_FIELDS = ("title", "body")
_GOLD_COLUMNS = ("label", "labels")
PARAGRAPH_BREAK = "\n\n"

Row = Mapping[str, Any]
"""A parsed record, or what its envelope wraps."""
Values = dict[str, Any]
"""The values that were read, by field of the event."""


class FieldReader:
    """Reads the fields of one kind, where the user's settings say that they are."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._advice = advice_for(kind)
        self._may_quote_json = kind.event_type is not Article
        self._readers = DEBEZIUM_READERS if kind.envelope else READERS

        self.paths = kind.paths
        self.row_paths = {field: path_in_row(path) for field, path in self.paths.items()}
        """The paths inside an envelope."""
        self._first_text_field = "title" if kind.has_title else "body"
        self._used_names = _used_names(kind)
        pinned_fields = _pinned_fields(kind)
        self.guessable_fields = [field for field in ALIASES if field in self.paths and field not in pinned_fields]

        self.dropped: Counter[str] = Counter()
        """By field, how many records held a value that was not used."""
        self.why_dropped: dict[str, str] = {}
        self.aliases_read: dict[str, str] = {}
        """The fields that were found under another name, and that name."""
        self._unseen_body_paths = set(kind.more_body_paths)
        self._unseen_carried_paths = set(kind.carry if kind.expects_carried else ())
        self._unseen_fields: set[str] = set()
        # Most records of a standard layout take the shortcut, so that this reader cannot tell what none of them has.
        if not has_standard_layout(kind):
            self._unseen_fields.update(pinned_fields)
        if "title" in kind.second_names:
            self._unseen_fields.discard("title")

    def read(self, row: Row, *, is_unwrapped: bool, is_change: bool) -> Values:
        """Return the values by field. Text that is there and cannot be read raises `BadRecordError`.

        `is_unwrapped` says that the row was taken out of an envelope, and `is_change` that it comes from Debezium.
        """
        paths = self.row_paths if is_unwrapped else self.paths
        values = {}
        for field, path in paths.items():
            # Most paths have one step, and this runs for each field of each record.
            found = find(row, path) if "." in path else row.get(path)
            if found is None or is_null_marker(found):
                continue
            value = self._read_field(field, path, found, is_change)
            # An empty list of claims says that there are none.
            if value or field == "claims":
                values[field] = value

        if self._kind.second_names:
            self._read_second_names(row, paths, values, is_change)
        if self._unseen_fields:
            self._unseen_fields -= values.keys()
        if isinstance(row.get(paths[self._first_text_field]), list):
            _refuse_columns(row, paths["id"], paths[self._first_text_field])
        if self._kind.more_body_paths:
            self._extend_body(row, values, is_unwrapped, is_change)
        if not self._used_names.issuperset(row):
            self._read_other_names(row, paths, values, is_change)
        return values

    def carried(self, record: Row, row: Row) -> dict[str, Any] | None:
        """Return the user's own fields that travel with the event, from the row or else from its envelope."""
        carried = {}
        for path in self._kind.carry:
            found = find(row, path)
            if found is None and row is not record:
                found = find(record, path)
            if found is not None:
                carried[path] = to_json_safe(found)
        if self._unseen_carried_paths:
            self._unseen_carried_paths -= carried.keys()
        return carried or None

    def paths_never_found(self) -> list[str]:
        """Return the paths that the settings name, and at which no record so far has had a value."""
        field_paths = [self.paths[field] for field in sorted(self._unseen_fields)]
        return field_paths + sorted(self._unseen_body_paths) + sorted(self._unseen_carried_paths)

    def note_found(self, path: str) -> None:
        """Learn that a record which took a shortcut had a value at this path."""
        self._unseen_body_paths.discard(path)
        self._unseen_fields = {field for field in self._unseen_fields if self.paths[field] != path}

    def drop_key(self) -> None:
        """Count a tombstone whose key has fields, none of which is known to hold the id."""
        why = (
            f"is a tombstone whose key has no field `{self.row_paths['id']}`, so it erases nothing unless an id is the "
            f"key's whole text; key the topic by that field, or {self._advice.id_from_key} if the key is to be the id"
        )
        self._drop("id", why)

    def _read_field(self, field: str, path: str, found: Any, is_change: bool, path_in_settings: str = "") -> Any:
        """Read one value. `path_in_settings` is needed only where it is not the field's own path."""
        try:
            value = self._readers[field](found)
            if value and field == "body":
                value = read_stored(value, may_quote_json=self._may_quote_json)
        except UnreadTextError:
            advice = f"send plain text, or {self._advice.unread_text}"
            raise BadRecordError("unread_text", f"`{path}` holds text in a shape that is not read; {advice}") from None
        except UnicodeDecodeError:
            raise BadRecordError("not_utf8", f"`{path}` is not UTF-8; save or send it as UTF-8") from None

        if is_null_marker(value):
            return None
        if value == UNAVAILABLE_VALUE:
            self._drop_placeholder(field, path, is_change)
            return None
        if not value and field != "claims" and not is_blank(found):
            self._drop_unreadable(field, path_in_settings or self.paths[field])
        return value

    def _read_second_names(self, row: Row, paths: Mapping[str, str], values: Values, is_change: bool) -> None:
        for field, name in self._kind.second_names.items():
            path = paths[field]
            found = row.get(name)
            if found is not None and not _has_text(values, field) and not is_null_marker(found):
                path = name
                value = self._read_field(field, name, found, is_change, name)
                if value:
                    values[field] = value
            if isinstance(row.get(path), list):
                _refuse_columns(row, paths["id"], path)

    def _extend_body(self, row: Row, values: Values, is_unwrapped: bool, is_change: bool) -> None:
        """Append the kind's further texts to the body, each as a paragraph."""
        paragraphs = []
        if _has_text(values, "body"):
            paragraphs.append(values["body"])

        for path_in_settings in self._kind.more_body_paths:
            path = path_in_row(path_in_settings) if is_unwrapped else path_in_settings
            found = find(row, path)
            if found is None or is_null_marker(found):
                continue
            text = self._read_field("body", path, found, is_change, path_in_settings)
            if text and not text.isspace():
                paragraphs.append(text)
                self._unseen_body_paths.discard(path_in_settings)

        if paragraphs:
            values["body"] = PARAGRAPH_BREAK.join(paragraphs)

    def _read_other_names(self, row: Row, paths: Mapping[str, str], values: Values, is_change: bool) -> None:
        """Look for the missing fields among the names that the settings do not use."""
        missing_fields = [field for field in self.guessable_fields if not _has_text(values, field)]
        if not missing_fields:
            return

        # A record with neither text field is in another shape altogether, and nothing about it is clear.
        is_our_shape = any(field in values or paths.get(field) in row for field in _TEXT_FIELDS)
        if is_our_shape and any(map(is_alias, row.keys() - self._used_names)):
            for field in missing_fields:
                self._read_alias(field, row, values, is_change)

        lacks_body = "body" in missing_fields and not _has_text(values, "body")
        if lacks_body and _has_text(values, "title"):
            self._check_for_unmapped_body(row)

    def _read_alias(self, field: str, row: Row, values: Values, is_change: bool) -> None:
        alias = find_alias(field, row, self._used_names)
        if alias is None:
            return
        if field == "id":
            # Reading it would give a new identity to records that are stored under their hash.
            self._drop(field, self._suggest_mapping(field, alias))
            return
        value = self._read_field(field, alias, row[alias], is_change)
        if value:
            values[field] = value
            self.aliases_read[field] = name_for_log(alias)

    def _check_for_unmapped_body(self, row: Row) -> None:
        """Do not label a title alone, and in silence, where the body seems to stand under a name we do not know."""
        name = find_long_text(row, self._used_names.union(_GOLD_COLUMNS))
        if not name:
            return
        why = self._suggest_mapping("body", name)
        if "body" not in row:
            raise BadRecordError("unread_text", f'the record {why}; if not, set body = "body" there')
        self._drop("body", why)

    def _suggest_mapping(self, field: str, name: str) -> str:
        return f"has no `{field}`; if {name_for_log(name)} holds it, map it under {self._kind.section}"

    def _drop_placeholder(self, field: str, path: str, is_change: bool) -> None:
        why = f"has Debezium's placeholder as `{path}`; set REPLICA IDENTITY FULL on the table"
        if is_change and field in _TEXT_FIELDS:
            # As an edit, the rest of the row would replace the whole text and its labels.
            raise BadRecordError("unread_text", f"the change {why}")
        self._drop(field, why)

    def _drop_unreadable(self, field: str, path: str) -> None:
        if field == self._kind.time_field:
            self._drop(field, f"has an unclear `{path}`; write it as 2024-03-01T10:00:00Z")
        else:
            self._drop(field, f"has an unreadable `{path}`")

    def _drop(self, field: str, why: str) -> None:
        self.dropped[field] += 1
        self.why_dropped.setdefault(field, why)


def has_standard_layout(kind: Kind) -> bool:
    """Tell whether a kind's records hold each of the event's fields under its own name, and nothing else is read."""
    is_customized = kind.mapped_fields or kind.more_body_paths or kind.carry or kind.id_from_key or kind.envelope
    return kind.has_title and not is_customized


def _pinned_fields(kind: Kind) -> set[str]:
    """Return the fields whose paths are settled. They are not looked for under an alias."""
    pinned_fields = set(kind.mapped_fields)
    are_all_names_listed = kind.name not in BUILT_IN_KINDS or kind.more_body_paths or kind.second_names
    if are_all_names_listed:
        pinned_fields |= kind.paths.keys() & _TEXT_FIELDS
    return pinned_fields


def _used_names(kind: Kind) -> set[str]:
    """Return the top-level names that the settings account for, in a record or in the row of an envelope."""
    field_paths = [*kind.paths.values(), *kind.more_body_paths, *kind.second_names.values()]
    paths = {*field_paths, *map(path_in_row, field_paths), *kind.carry}
    return paths.union(map(first_step, paths))


def _has_text(values: Values, field: str) -> bool:
    return field in values and not values[field].isspace()


def _refuse_columns(row: Row, id_path: str, text_path: str) -> None:
    """Raise if the row is a data frame's columns, which would otherwise be read as one text."""
    ids = row.get(id_path)
    texts = row[text_path]
    if isinstance(ids, list) and len(ids) == len(texts) > 1 and all(map(_has_several_words, texts)):
        detail = f"`{id_path}` and `{text_path}` are columns of many records; send one at a time"
        raise BadRecordError("unread_text", detail)


def _has_several_words(value: Any) -> bool:
    return isinstance(value, str) and " " in value.strip()
