"""A schema registry on loopback. Confluent's own is not on Maven Central, so this answers as its source does.

with mock_registry() as registry:
    tickets = registry.protobuf(proto_file("Ticket", ticket_id="int64", subject="string"))
    memory.send(topic, [("key", tickets.framed({"ticket_id": 1, "subject": "Help"}))])
    settings = memory.settings(registry={"url": registry.url})
"""

import base64
import io
import json
import re
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

import fastavro
from confluent_kafka.schema_registry.common.protobuf import _init_pool
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from tests.support.servers import http_server

DEFAULT_CONTEXT = "."
NO_SUCH_PAGE = (404, {"error_code": 404, "message": "HTTP 404 Not Found"})
NO_SUCH_SCHEMA = (404, {"error_code": 40403, "message": "Schema not found"})
NO_SUCH_SUBJECT = (404, {"error_code": 40401, "message": "Subject not found"})


def proto_file(message, **types):
    """Return a proto3 file of one message, whose fields have types such as `int64`, or `repeated string`."""
    fields = []
    for number, (name, declared) in enumerate(types.items(), 1):
        *repeated, scalar = declared.split()
        label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
        fields.append(f'field {{ name: "{name}" number: {number} type: TYPE_{scalar.upper()} label: {label} }}')
    return parse_proto(
        f'name: "{message}.proto" syntax: "proto3" message_type {{ name: "{message}" {" ".join(fields)} }}'
    )


def parse_proto(descriptor_text):
    return text_format.Parse(descriptor_text, FileDescriptorProto())


@dataclass
class Registered:
    """A schema in the registry, which writes records as Confluent's serializers do."""

    type: str
    name: str
    definition: object
    references: tuple
    encode: Callable
    subject: str = ""
    context: str = DEFAULT_CONTEXT
    id: int = 0
    guid: str = ""
    message_indexes: list | None = None
    is_soft_deleted: bool = False

    def framed(self, value):
        return self._schema_id().id_to_bytes() + self.encode(value)

    def with_header(self, value, part="value"):
        """Return the bare payload, and the headers that name its schema."""
        return self.encode(value), [(f"__{part}_schema_id", self._schema_id().guid_to_bytes())]

    def with_imports(self):
        """Return this schema after all that it refers to, once each."""
        by_name = {each.name: each for reference in self.references for each in reference.with_imports()}
        return [*by_name.values(), self]

    def page(self, query):
        references = [{"name": each.name, "subject": each.subject, "version": 1} for each in self.references]
        page = {"schema": self._text(query), "guid": self.guid, "references": references}
        if self.type != "AVRO":
            page["schemaType"] = self.type
        if "subject" in query:
            page["subject"] = self.subject if self.context == DEFAULT_CONTEXT else f":{self.context}:{self.subject}"
        return 200, page

    def _text(self, query):
        if self.type != "PROTOBUF":
            return json.dumps(self.definition)
        if query.get("format") == "serialized":
            return base64.b64encode(self.definition.SerializeToString()).decode()
        return 'syntax = "proto3"; // The source, which no client parses.'

    def _schema_id(self):
        return SchemaId(self.type, self.id, self.guid, self.message_indexes)


class MockRegistry:
    """`avro`, `protobuf` and `json` register a schema, perhaps with a `subject` and a `context` such as `.staging`."""

    def __init__(self):
        self.url = None
        self.schemas = []
        self.requests = []
        self.outage = None
        """A status and a body with which every request is answered."""
        self.authorization = None
        self.unknown_id_answer = NO_SUCH_SCHEMA

    def avro(self, schema, references=(), **place):
        def encode(value):
            named_types = {}
            parsed = [fastavro.parse_schema(each.definition, named_types) for each in registered.with_imports()]
            buffer = io.BytesIO()
            fastavro.schemaless_writer(buffer, parsed[-1], value)
            return buffer.getvalue()

        registered = Registered("AVRO", schema.get("name", "unnamed"), schema, tuple(references), encode, **place)
        return self._add(registered)

    def protobuf(self, file, references=(), message=None, message_indexes=(0,), **place):
        """`message` is the full name of the one at these indexes, unless that is the file's first."""

        def encode(value):
            pool = DescriptorPool()
            _init_pool(pool)
            for each in registered.with_imports():
                pool.Add(each.definition)
            name = message or f"{file.package}.{file.message_type[0].name}".lstrip(".")
            return GetMessageClass(pool.FindMessageTypeByName(name))(**value).SerializeToString()

        registered = Registered("PROTOBUF", file.name, file, tuple(references), encode, **place)
        registered.message_indexes = list(message_indexes)
        return self._add(registered)

    def json(self, **place):
        return self._add(Registered("JSON", "json", {}, (), lambda value: json.dumps(value).encode(), **place))

    def respond(self, request):
        self.requests.append(request.path)
        if self.outage:
            return self.outage
        if request.headers["Authorization"] != self.authorization:
            return 401, b'{"error_code": 401, "message": "Unauthorized"}'
        path, _, query = request.path.partition("?")
        context, path = re.fullmatch(r"(?:/contexts/([^/]+))?(.*)", path).groups()
        status, page = self._page(path, dict(parse_qsl(query)), context)
        return status, json.dumps(page).encode()

    def _add(self, schema):
        schema.subject = schema.subject or schema.name
        schema.id = 1 + sum(each.context == schema.context for each in self.schemas)
        schema.guid = str(uuid.UUID(int=len(self.schemas) + 1))
        self.schemas.append(schema)
        return schema

    def _page(self, path, query, context):
        match path.split("/")[1:]:
            case ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case ["schemas", "ids", number] if int(number) < 2**31:
                found = self._by_id(int(number), query.get("subject"), context)
            case ["schemas", "guids", guid]:
                found = [each for each in self.schemas if each.guid == guid]
            case ["subjects", subject, "versions", "1"]:
                return self._version(unquote(subject), query, context)
            case _:
                return NO_SUCH_PAGE
        return found[0].page(query) if found else self.unknown_id_answer

    def _by_id(self, number, subject, context):
        """Without a context in the URL, look for the subject in all of them, and then for the id in the default."""
        with_id = [each for each in self.schemas if each.id == number]
        in_context = [each for each in with_id if each.context == (context or DEFAULT_CONTEXT)]
        if not subject:
            return in_context
        if context:
            return [each for each in in_context if each.subject == subject]
        return [each for each in in_context + with_id if each.subject == subject] or in_context

    def _version(self, subject, query, context):
        if subject.startswith(":"):
            _, context, subject = subject.split(":", 2)
        for each in self.schemas:
            is_shown = not each.is_soft_deleted or query.get("deleted") == "true"
            if is_shown and (each.context, each.subject) == (context or DEFAULT_CONTEXT, subject):
                return each.page(query)
        return NO_SUCH_SUBJECT


@contextmanager
def mock_registry():
    registry = MockRegistry()
    with http_server(registry.respond) as registry.url:
        yield registry
