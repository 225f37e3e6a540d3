"""Reads Confluent-framed Avro and JSON. Needs the `registry` extra."""

import io
from functools import lru_cache
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from subtone_schemas.connection import RegistrySettings
from subtone_schemas.errors import BadRecordError, TryAgainError
from subtone_workers.core.decoding.decoder import REGISTRY_MARK
from subtone_workers.core.decoding.parsing import parse_json

_FRAME_BYTES = 5
"""The mark, and then the schema's id."""
_SCHEMA_NOT_FOUND = 40403
_CACHED_SCHEMAS = 1024
_TIMEOUT_SECONDS = 5


class RegistryReader:
    """Looks up each record's schema. Only the registry's own word that an id is unknown makes a record bad."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._client = SchemaRegistryClient(_client_config(settings))
        self._avro_schema = lru_cache(maxsize=_CACHED_SCHEMAS)(self._fetch_avro_schema)

    def __call__(self, record: bytes) -> Any:
        """Return a framed record's content: decoded if it is Avro, and as bytes if it is JSON."""
        payload = record[_FRAME_BYTES:]
        if not payload:
            raise BadRecordError("bad_frame", "the record is too short for a schema registry's frame")
        schema_id = int.from_bytes(record[1:_FRAME_BYTES])
        schema = self._avro_schema(schema_id)
        if schema is not None:
            return _read_avro(payload, schema)
        if payload.startswith(REGISTRY_MARK):
            # Handed back as bytes, it would pass for another frame.
            return parse_json(payload)
        return payload

    def _fetch_avro_schema(self, schema_id: int) -> Any:
        """Return the parsed schema, or None for a JSON schema, which reading does not need."""
        try:
            schema = self._client.get_schema(schema_id)
            if schema.schema_type == "JSON":
                return None
            if schema.schema_type == "PROTOBUF":
                raise BadRecordError("bad_frame", f"schema {schema_id} is Protobuf; only Avro and JSON are read")
            return self._parse_with_references(schema, named_types={})
        except SchemaRegistryError as error:
            if error.error_code == _SCHEMA_NOT_FOUND:
                raise BadRecordError("unknown_schema", f"the registry has no schema {schema_id}") from None
            raise TryAgainError(f"the schema registry answered with HTTP {error.http_status_code}") from None
        except BadRecordError:
            raise
        except Exception as error:
            raise TryAgainError(f"the schema registry cannot be read ({type(error).__name__})") from None

    def _parse_with_references(self, schema: Schema, named_types: dict[str, Any]) -> Any:
        for reference in schema.references or ():
            if reference.name not in named_types:
                registered = self._client.get_version(str(reference.subject), reference.version or "latest")
                self._parse_with_references(registered.schema, named_types)
        try:
            definition = parse_json(str(schema.schema_str).encode())
            return fastavro.parse_schema(definition, named_types, _ignore_default_error=True)
        except Exception as error:
            detail = f"the record's schema is not valid Avro ({type(error).__name__})"
            raise BadRecordError("bad_avro", detail) from None


def _read_avro(payload: bytes, schema: Any) -> Any:
    try:
        return fastavro.schemaless_reader(io.BytesIO(payload), schema, None)
    except Exception as error:
        raise BadRecordError("bad_avro", f"the record does not fit its schema ({type(error).__name__})") from None


def _client_config(settings: RegistrySettings) -> dict[str, Any]:
    config: dict[str, Any] = {"url": settings.url, "max.retries": 0, "timeout": _TIMEOUT_SECONDS}
    if settings.login:
        config["basic.auth.user.info"] = ":".join(settings.login)
    if settings.ca_file:
        config["ssl.ca.location"] = str(settings.ca_file)
    if settings.cert_file:
        config["ssl.certificate.location"] = str(settings.cert_file)
    if settings.key_file:
        config["ssl.key.location"] = str(settings.key_file)
    if settings.key_password:
        config["ssl.key.password"] = settings.key_password.get_secret_value()
    return config
