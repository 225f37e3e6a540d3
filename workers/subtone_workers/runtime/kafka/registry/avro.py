"""Decodes Avro with the schema that wrote it."""

import io
from collections.abc import Sequence
from typing import Any

import fastavro

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.runtime.kafka.registry.client import Import


class AvroReader:
    def __init__(self, schema: str, imports: Sequence[Import]) -> None:
        named_types: dict[str, Any] = {}
        for imported in imports:
            _parse(imported.text, named_types)
        self._schema = _parse(schema, named_types)

    def __call__(self, payload: bytes) -> Any:
        try:
            return fastavro.schemaless_reader(io.BytesIO(payload), self._schema, None)
        except Exception as error:
            raise BadRecordError("bad_avro", f"the record does not fit its schema ({type(error).__name__})") from None


def _parse(schema: str, named_types: dict[str, Any]) -> Any:
    try:
        return fastavro.parse_schema(parse_json(schema.encode()), named_types, _ignore_default_error=True)
    except Exception as error:
        raise BadRecordError("bad_avro", f"the record's schema is not valid Avro ({type(error).__name__})") from None
