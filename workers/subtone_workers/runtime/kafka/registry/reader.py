"""Reads a frame, finds its schema, and decodes the payload with it."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from uuid import UUID

from subtone_schemas.connection import RegistrySettings
from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.framing import GUID_MARK, ID_MARK, Framed
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.runtime.kafka.registry.avro import AvroReader
from subtone_workers.runtime.kafka.registry.client import PROTOBUF, RegistryClient
from subtone_workers.runtime.kafka.registry.protobuf import ProtobufReader

_ID_FRAME_BYTES = 5
_GUID_FRAME_BYTES = 17
_CACHED_SCHEMAS = 1024
_CACHED_REFUSALS = 100_000
_REFUSAL_SECONDS = 30

PayloadReader = Callable[[bytes], Any]


class RegistryReader:
    """Implements `Unframe`. It asks once for each schema, and now and then for one that it could not use."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._client = RegistryClient(settings)
        self._reader_for = lru_cache(maxsize=_CACHED_SCHEMAS)(self._reader_unless_refused)
        # Asking for each record of a burst would run into a registry's rate limit, on every try of the batch.
        self._refusals: dict[tuple[bytes, str | None], BadRecordError] = {}
        self._refusals_expire_at = 0.0

    def __call__(self, framed: bytes) -> Any:
        frame_bytes = _GUID_FRAME_BYTES if framed.startswith(GUID_MARK) else _ID_FRAME_BYTES
        payload = framed[frame_bytes:]
        if not payload:
            raise BadRecordError("bad_frame", "the record is too short for a schema registry's frame")
        subject = framed.subject if isinstance(framed, Framed) else None
        return self._reader_for(framed[:frame_bytes], subject)(payload)

    def _reader_unless_refused(self, frame: bytes, subject: str | None) -> PayloadReader:
        if time.monotonic() > self._refusals_expire_at or len(self._refusals) >= _CACHED_REFUSALS:
            self._refusals.clear()
        refusal = self._refusals.get((frame, subject))
        if refusal:
            raise BadRecordError(refusal.reason, str(refusal))
        try:
            return self._new_reader(frame, subject)
        except BadRecordError as error:
            if not self._refusals:
                self._refusals_expire_at = time.monotonic() + _REFUSAL_SECONDS
            self._refusals[frame, subject] = BadRecordError(error.reason, str(error))
            raise

    def _new_reader(self, frame: bytes, subject: str | None) -> PayloadReader:
        schema = self._client.schema(_schema_id(frame), subject)
        if schema.type == "JSON":
            return _read_json
        imports = self._client.imports(schema)
        if schema.type == PROTOBUF:
            return ProtobufReader(schema.text, imports)
        return AvroReader(schema.text, imports)


def _schema_id(frame: bytes) -> int | UUID:
    if frame.startswith(GUID_MARK):
        return UUID(bytes=frame[1:])
    return int.from_bytes(frame[1:])


def _read_json(payload: bytes) -> Any:
    if payload.startswith(ID_MARK):
        # Handed back as bytes, it would pass for another frame.
        return parse_json(payload)
    return payload
