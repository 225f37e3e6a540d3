"""Decodes Protobuf with the schema that wrote it, and with no generated code."""

import base64
from collections.abc import Sequence
from typing import Any

from confluent_kafka.schema_registry.common.protobuf import _init_pool, _is_builtin
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from subtone_schemas.errors import BadRecordError
from subtone_workers.runtime.kafka.registry.client import Import
from subtone_workers.runtime.kafka.registry.protobuf_values import message_value

_FILE_NAME = "subtone/record.proto"
_FIRST_MESSAGE = (0,)
_VARINT_BITS = 7
_MORE_FOLLOWS = 0x80
_LONGEST_VARINT_BYTES = 5


class ProtobufReader:
    """A schema is a file of messages, so each payload starts with the indexes that lead to its own."""

    def __init__(self, schema: str, imports: Sequence[Import]) -> None:
        self._pool = DescriptorPool()
        # A schema imports Google's and Confluent's own files without a reference.
        _init_pool(self._pool)
        for imported in imports:
            if not _is_builtin(imported.name):
                self._add_file(imported.name, imported.text)
        self._file = self._add_file(_FILE_NAME, schema)
        self._message_types: dict[tuple[int, ...], Any] = {}

    def __call__(self, payload: bytes) -> Any:
        try:
            indexes, start = _read_indexes(payload)
            message_type = self._message_types.get(indexes) or self._find_message_type(indexes)
            return message_value(message_type.FromString(payload[start:]))
        except Exception as error:
            detail = f"the record does not fit its schema ({type(error).__name__})"
            raise BadRecordError("bad_protobuf", detail) from None

    def _add_file(self, name: str, descriptor: str) -> Any:
        try:
            file = FileDescriptorProto.FromString(base64.b64decode(descriptor, validate=True))
            file.name = name
            self._pool.Add(file)
            self._pool.FindFileByName(name)
        except Exception as error:
            detail = f"the registry gave no valid Protobuf descriptor for format=serialized ({type(error).__name__})"
            raise BadRecordError("bad_protobuf", detail) from None
        return file

    def _find_message_type(self, indexes: tuple[int, ...]) -> Any:
        names = [self._file.package]
        messages = self._file.message_type
        for index in indexes:
            message = messages[index]
            names.append(message.name)
            messages = message.nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        self._message_types[indexes] = GetMessageClass(descriptor)
        return self._message_types[indexes]


def _read_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Return the indexes, and where the message starts. A count of zero stands for the first message."""
    count, position = _read_varint(payload, 0)
    indexes = []
    for _ in range(count):
        index, position = _read_varint(payload, position)
        indexes.append(index)
    return tuple(indexes) or _FIRST_MESSAGE, position


def _read_varint(payload: bytes, start: int) -> tuple[int, int]:
    """Return a zigzag-encoded number that is not negative, and the position after it."""
    zigzag = 0
    for length, byte in enumerate(payload[start : start + _LONGEST_VARINT_BYTES]):
        zigzag |= (byte & ~_MORE_FOLLOWS) << (_VARINT_BITS * length)
        if byte & _MORE_FOLLOWS:
            continue
        number, is_negative = divmod(zigzag, 2)
        if not is_negative:
            return number, start + length + 1
        break
    raise ValueError("no index of a message")
