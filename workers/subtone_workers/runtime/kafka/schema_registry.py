"""Reads Confluent-framed Avro and JSON. Needs the `registry` extra."""

import io
from functools import lru_cache
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from subtone_schemas.connection import RegistrySettings
from subtone_schemas.errors import BadRecordError, TryAgainError
from subtone_workers.core.decoding.decoder import REGISTRY_MARK, parse_json

_FRAME_BYTES = 5
_SCHEMA_NOT_FOUND = 40403


class RegistryReader:
    """Looks up each record's schema. Only the registry's own word that an id is unknown makes a record bad."""

    def __init__(self, settings: RegistrySettings) -> None:
        config: dict[str, Any] = {"url": settings.url, "max.retries": 0, "timeout": 5}
        if settings.login:
            config["basic.auth.user.info"] = ":".join(settings.login)
        tls = {"ca": settings.ca_file, "certificate": settings.cert_file, "key": settings.key_file}
        config |= {f"ssl.{name}.location": str(path) for name, path in tls.items() if path}
        if settings.key_password:
            config["ssl.key.password"] = settings.key_password.get_secret_value()
        self._client = SchemaRegistryClient(config)
        self._avro_schema = lru_cache(maxsize=1024)(self._fetch_avro_schema)

    def __call__(self, record: bytes) -> Any:
        payload = record[_FRAME_BYTES:]
        if not payload:
            raise BadRecordError("bad_frame", "the record is too short for a schema registry's frame")
        schema = self._avro_schema(int.from_bytes(record[1:_FRAME_BYTES]))
        if schema is None:
            return parse_json(payload) if payload.startswith(REGISTRY_MARK) else payload
        try:
            return fastavro.schemaless_reader(io.BytesIO(payload), schema, None)
        except Exception as error:
            raise BadRecordError("bad_avro", f"the record does not fit its schema ({type(error).__name__})") from None

    def _fetch_avro_schema(self, schema_id: int) -> Any:
        """Return the parsed schema, or None for a JSON schema, which reading does not need."""
        try:
            schema = self._client.get_schema(schema_id)
            if schema.schema_type not in ("JSON", "PROTOBUF"):
                return self._parse(schema, {})
        except SchemaRegistryError as error:
            if error.error_code == _SCHEMA_NOT_FOUND:
                raise BadRecordError("unknown_schema", f"the registry has no schema {schema_id}") from None
            raise TryAgainError(f"the schema registry answered with HTTP {error.http_status_code}") from None
        except BadRecordError:
            raise
        except Exception as error:
            raise TryAgainError(f"the schema registry cannot be read ({type(error).__name__})") from None
        if schema.schema_type == "PROTOBUF":
            raise BadRecordError("bad_frame", f"schema {schema_id} is Protobuf; only Avro and JSON are read")
        return None

    def _parse(self, schema: Schema, named: dict[str, Any]) -> Any:
        for reference in schema.references or ():
            if reference.name not in named:
                self._parse(
                    self._client.get_version(str(reference.subject), reference.version or "latest").schema, named
                )
        try:
            return fastavro.parse_schema(parse_json(str(schema.schema_str).encode()), named, _ignore_default_error=True)
        except Exception as error:
            raise BadRecordError(
                "bad_avro", f"the record's schema is not valid Avro ({type(error).__name__})"
            ) from None
