"""Makes records of the plain strings that a program gives in their place."""

import math
import re
from collections.abc import Iterable
from typing import Any

from subtone_schemas.events import Article, Question
from subtone_schemas.kinds import Kind

_JSON_OBJECT_START = re.compile(r'[\s\ufeff]*\{\s*["}]')


def path_of_plain_text(kind: Kind) -> str:
    """A plain string is an article's or a question's title, and the body of any other kind."""
    if kind.has_title and issubclass(kind.event_type, Article | Question):
        return kind.paths["title"]
    return kind.paths["body"]


def as_records(values: Iterable[Any], kind: Kind) -> list[Any]:
    """Turn each string, and each None or NaN, into a record. Other values are records already."""
    values = list(values)
    if set(map(type, values)) <= {dict, bytes}:
        return values
    path = path_of_plain_text(kind)
    return [_as_record(value, path) for value in values]


def is_data_frame(values: object) -> bool:
    """Iterating over one may give the names of its columns, which would pass for texts."""
    return hasattr(type(values), "columns") and hasattr(type(values), "shape")


def is_json_record(text: str) -> bool:
    """Tell a line of JSON from a text. It goes by the shape, so that damaged JSON is not labeled as prose."""
    return bool(_JSON_OBJECT_START.match(text)) and text.rstrip().endswith("}")


def _as_record(value: Any, text_path: str) -> Any:
    if isinstance(value, str) and is_json_record(value):
        return value.encode(errors="surrogatepass")
    if isinstance(value, str):
        return {text_path: value}
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    if is_missing:
        return {text_path: None}
    return value
