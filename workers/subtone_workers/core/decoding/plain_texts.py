"""Makes records of the plain strings that a program gives in their place."""

from collections.abc import Iterable
from typing import Any

from subtone_schemas.events import Article, Question
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.shortcut import DECODING_ERRORS, decode_field_names


def path_of_plain_text(kind: Kind) -> str:
    """A plain string is an article's or a question's title, and the body of any other kind."""
    if kind.has_title and kind.event_type in (Article, Question):
        return kind.paths["title"]
    return kind.paths["body"]


def as_records(values: Iterable[Any], kind: Kind) -> list[Any]:
    """Turn each string, and each None, into a record. Other values are records already."""
    values = list(values)
    if set(map(type, values)) <= {dict, bytes}:
        return values
    path = path_of_plain_text(kind)
    return [_as_record(value, path) for value in values]


def is_data_frame(values: object) -> bool:
    """Iterating over one may give the names of its columns, which would pass for texts."""
    return hasattr(type(values), "columns") and hasattr(type(values), "shape")


def is_json_record(text: str) -> bool:
    """Tell a line of JSON, which must not be labeled as prose, from a text."""
    if not text.lstrip().startswith("{"):
        return False
    try:
        decode_field_names(text)
    except DECODING_ERRORS:
        return False
    return True


def _as_record(value: Any, text_path: str) -> Any:
    if isinstance(value, str) and is_json_record(value):
        return value.encode()
    if isinstance(value, str) or value is None:
        return {text_path: value}
    return value
