"""Turns a Protobuf message into plain values, under the names that its schema gives the fields.

Protobuf's own JSON would leave out every zero and empty text, and write a 64-bit integer as a string, where JSON and
Avro topics of the same kind have a number.
"""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from confluent_kafka.schema_registry.common.protobuf import protobuf_to_decimal
from google.protobuf.json_format import MessageToDict

_CACHED_MESSAGE_TYPES = 4096
_WRAPPERS_FILE = "google/protobuf/wrappers.proto"
_WITH_OWN_JSON = ("Timestamp", "Duration", "FieldMask", "Struct", "Value", "ListValue")

Convert = Callable[[Any], Any]


class _Field(NamedTuple):
    name: str
    may_be_absent: bool
    convert: Convert | None
    """None where the value is plain already."""


def message_value(message: Any) -> Any:
    return _converter_of(message.DESCRIPTOR)(message)


@lru_cache(maxsize=_CACHED_MESSAGE_TYPES)
def _converter_of(descriptor: Any) -> Convert:
    if descriptor.file.name == _WRAPPERS_FILE:
        return lambda wrapper: wrapper.value
    if descriptor.file.package == "google.protobuf" and descriptor.name in _WITH_OWN_JSON:
        return MessageToDict  # type: ignore[no-any-return]
    if descriptor.full_name == "confluent.type.Decimal":
        return protobuf_to_decimal
    if descriptor.full_name == "google.type.Date":
        return _date_value

    fields = [_plan_field(field) for field in descriptor.fields]
    is_extendable = bool(descriptor.extension_ranges)

    def convert_message(message: Any) -> dict[str, Any]:
        values = {}
        for name, may_be_absent, convert in fields:
            if may_be_absent and not message.HasField(name):
                continue
            value = getattr(message, name)
            values[name] = convert(value) if convert else value
        if is_extendable:
            values |= _extensions(message)
        return values

    return convert_message


def _plan_field(field: Any) -> _Field:
    # A reader of JSON has no schema from which to learn a default.
    may_be_absent = field.has_presence and not (field.has_default_value and field.containing_oneof is None)
    return _Field(field.name, may_be_absent, _field_converter(field))


def _field_converter(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert_entry = _item_converter(field.message_type.fields_by_name["value"]) or _unchanged
        return lambda entries: {_key_text(key): convert_entry(entries[key]) for key in sorted(entries)}
    convert = _item_converter(field)
    if not field.is_repeated:
        return convert
    if convert is None:
        return list
    return lambda items: list(map(convert, items))


def _item_converter(field: Any) -> Convert | None:
    if field.message_type:
        return message_value
    if field.enum_type:
        names = {value.number: value.name for value in reversed(list(field.enum_type.values))}
        return lambda number: names.get(number, number)
    return None


def _extensions(message: Any) -> dict[str, Any]:
    values = {}
    for field, value in message.ListFields():
        if field.is_extension:
            convert = _field_converter(field) or _unchanged
            values[f"[{field.full_name}]"] = convert(value)
    return values


def _date_value(message: Any) -> date | dict[str, int]:
    try:
        return date(message.year, message.month, message.day)
    except ValueError:
        # Such as a birthday without its year.
        return {"year": message.year, "month": message.month, "day": message.day}


def _key_text(key: str | int | bool) -> str:
    if isinstance(key, bool):
        return str(key).lower()
    return str(key)


def _unchanged(value: Any) -> Any:
    return value
