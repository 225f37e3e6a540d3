"""Asks the registry for schemas, and tells a schema that does not exist from a registry that is away."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import UUID

import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError

from subtone_schemas.connection import RegistrySettings
from subtone_schemas.errors import BadRecordError, TryAgainError

PROTOBUF = "PROTOBUF"
_NOT_FOUND = 404
_NO_SUCH_SUBJECT_VERSION_OR_SCHEMA = (40401, 40402, 40403)
_LARGEST_ID = 2**31 - 1
_CONTEXT_PREFIX = ":."
_TIMEOUT_SECONDS = 5
_AS_DESCRIPTOR = {"format": "serialized"}


class Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, rename={"text": "schema", "type": "schemaType"}):
    text: str
    """For Protobuf, a file descriptor in base64."""
    type: str | None = None
    references: list[Reference] | None = None
    subject: str | None = None


class Import(NamedTuple):
    """A schema that another refers to, and the name by which it does."""

    name: str
    text: str


class UnknownSchemaError(BadRecordError):
    def __init__(self, name: object) -> None:
        super().__init__("unknown_schema", f"the registry has no schema {name}")


class _NotFoundError(Exception):
    pass


class RegistryClient:
    """Each method raises `UnknownSchemaError` on the registry's own word, and `TryAgainError` on any other failure."""

    def __init__(self, settings: RegistrySettings) -> None:
        # The client's own methods drop the subject of an answer, and cache a schema whatever format was asked for.
        self._rest = SchemaRegistryClient(_client_config(settings))._rest_client

    def schema(self, schema_id: int | UUID, subject: str | None) -> Schema:
        if isinstance(schema_id, UUID):
            return self._first_found(schema_id, f"schemas/guids/{schema_id}", [{}])
        if schema_id > _LARGEST_ID:
            raise UnknownSchemaError(schema_id)
        # A producer need not name its subject after the topic.
        queries = [{"subject": subject}, {}] if subject else [{}]
        return self._first_found(schema_id, f"schemas/ids/{schema_id}", queries)

    def imports(self, schema: Schema) -> list[Import]:
        """Return all that a schema refers to, directly or not, once each and after what each of them needs."""
        found: list[Import] = []
        self._add_imports(schema, found, seen_names=set())
        return found

    def _add_imports(self, schema: Schema, found: list[Import], seen_names: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name in seen_names:
                continue
            seen_names.add(reference.name)
            subject = _in_context_of(schema.subject, reference.subject)
            path = f"subjects/{quote(subject, safe='')}/versions/{reference.version}"
            name = f"{subject}, version {reference.version}"
            # Records outlive the soft deletion of their schemas.
            imported = self._first_found(name, path, [{"deleted": "true"}])
            imported.subject = subject
            self._add_imports(imported, found, seen_names)
            found.append(Import(reference.name, imported.text))

    def _first_found(self, name: object, path: str, queries: list[dict[str, str]]) -> Schema:
        for query in queries:
            with suppress(_NotFoundError):
                schema = _as_schema(self._get(path, query))
                if schema.type == PROTOBUF:
                    return _as_schema(self._get(path, query | _AS_DESCRIPTOR))
                return schema
        raise UnknownSchemaError(name)

    def _get(self, path: str, query: dict[str, str]) -> Any:
        answer = self._request(path, query)
        if answer is None:
            # A bare 404 is also what a wrong URL gives, or a proxy whose registry is away or has only just come back.
            if not isinstance(self._request("schemas/types", {}), list):
                raise TryAgainError("what answers at registry.url is no schema registry (HTTP 404)")
            answer = self._request(path, query)
        if answer is None:
            raise _NotFoundError
        return answer

    def _request(self, path: str, query: dict[str, str]) -> Any:
        """Return None for a 404 that gives none of a registry's reasons."""
        try:
            answer = self._rest.get(path, query)
        except SchemaRegistryError as error:
            if error.error_code in _NO_SUCH_SUBJECT_VERSION_OR_SCHEMA:
                raise _NotFoundError from None
            if error.http_status_code == _NOT_FOUND:
                return None
            raise TryAgainError(f"the schema registry answered with HTTP {error.http_status_code}") from None
        except Exception as error:
            raise TryAgainError(f"the schema registry cannot be read ({type(error).__name__})") from None
        if answer is None:
            raise TryAgainError("the schema registry gave an empty answer")
        return answer


def _as_schema(answer: Any) -> Schema:
    try:
        return msgspec.convert(answer, Schema)
    except msgspec.ValidationError:
        raise TryAgainError("what answers at registry.url gave no schema") from None


def _in_context_of(parent: str | None, subject: str) -> str:
    """A reference that names no context, as `:.staging:address` does, is in that of the schema that holds it."""
    if subject.startswith(_CONTEXT_PREFIX) or not (parent and parent.startswith(_CONTEXT_PREFIX)):
        return subject
    context = parent.split(":")[1]
    return f":{context}:{subject}"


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
