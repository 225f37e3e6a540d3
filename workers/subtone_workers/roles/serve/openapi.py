"""The table of paths, from which both the routes and the OpenAPI description are made."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.roles.serve.replies import JSON, Problem
from subtone_workers.roles.serve.tensors import (
    JSON_LENGTH_HEADER,
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    ServerMetadata,
)

Json = dict[str, Any]
_PATH_PARAMETER = re.compile(r"\{(\w+)\}")
_BINARY: Json = {"application/octet-stream": {}}
_STRING = {"type": "string"}


class Operation(NamedTuple):
    path: str
    endpoint: str
    """The name of a method of `Endpoints`."""
    summary: str
    response: Any
    """A type for JSON, or None for plain text."""
    request: Any = None
    is_probe: bool = False
    """A probe tells nothing of models or events, so anyone may ask."""

    @property
    def method(self) -> str:
        return "POST" if self.request else "GET"


def _model_operations(model: str, which: str) -> list[Operation]:
    return [
        Operation(f"{model}/infer", "infer", f"Label texts with {which}", InferenceResponse, InferenceRequest),
        Operation(model, "model_metadata", f"Describe {which}", ModelMetadata),
        Operation(f"{model}/ready", "model_ready", f"Tell whether {which} is loaded", dict[str, str | bool]),
    ]


OPERATIONS = (
    Operation("/v1/label", "label", "Label events", list[LabeledEvent], request=list[dict[str, Any]]),
    *_model_operations("/v2/models/{task}", "the live model"),
    *_model_operations("/v2/models/{task}/versions/{version}", "this version"),
    Operation("/v2", "server_metadata", "Describe the server", ServerMetadata),
    Operation("/v2/health/live", "live", "Tell whether the server is alive", dict[str, bool], is_probe=True),
    Operation("/v2/health/ready", "ready", "Tell whether the server takes requests", dict[str, bool], is_probe=True),
    Operation("/healthz", "live", "The same as /v2/health/live", dict[str, bool], is_probe=True),
    Operation("/readyz", "ready", "The same as /v2/health/ready", dict[str, bool], is_probe=True),
    Operation("/metrics", "prometheus", "Give metrics for Prometheus", None),
    Operation("/openapi.json", "openapi", "Give this description", dict[str, Any]),
)


def describe(version: str, kind_by_task: Mapping[str, Kind], *, needs_token: bool) -> Json:
    types = [Problem]
    for operation in OPERATIONS:
        types += filter(None, (operation.request, operation.response))
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schema_by_type = dict(zip(types, schemas, strict=True))

    paths = {}
    for operation in OPERATIONS:
        described = _describe_operation(operation, schema_by_type)
        if operation.endpoint == "label":
            _add_tasks(described, kind_by_task)
        if operation.endpoint == "infer":
            _add_binary_tensors(described)
        paths[operation.path] = {operation.method.lower(): described}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Subtone", "version": version},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if needs_token else [],
    }


def _describe_operation(operation: Operation, schema_by_type: Mapping[Any, Json]) -> Json:
    def content_of(message_type: Any) -> Json:
        if message_type is None:
            return {"text/plain": {"schema": _STRING}}
        return {JSON: {"schema": schema_by_type[message_type]}}

    names_in_path = _PATH_PARAMETER.findall(operation.path)
    described: Json = {
        "operationId": "_".join(re.findall(r"\w+", operation.path)),
        "summary": operation.summary,
        "parameters": [{"name": name, "in": "path", "required": True, "schema": _STRING} for name in names_in_path],
        "responses": {"200": {"description": "Done", "content": content_of(operation.response)}},
    }
    if operation.request:
        described["requestBody"] = {"required": True, "content": content_of(operation.request)}
    if operation.is_probe:
        described["security"] = []
        described["responses"]["503"] = {"description": "No", "content": content_of(operation.response)}
    else:
        described["responses"]["default"] = {"description": "Refused", "content": content_of(Problem)}
    return described


def _add_tasks(described: Json, kind_by_task: Mapping[str, Kind]) -> None:
    lines = ["Each task reads an event's text from these paths:", ""]
    for task, kind in kind_by_task.items():
        paths = ", ".join(f"`{path}`" for path in kind.text_paths)
        lines.append(f"- `{task}`, of the kind `{kind.name}`: {paths}")
    described["description"] = "\n".join(lines)
    described["parameters"] += [
        {
            "name": "task",
            "in": "query",
            "description": "Repeat it for more tasks of the same kind.",
            "schema": {"type": "array", "items": _STRING},
        },
        {"name": "kind", "in": "query", "description": "Without `task`, runs this kind's own.", "schema": _STRING},
    ]


def _add_binary_tensors(described: Json) -> None:
    header = {"description": "With binary tensors, how many bytes of the body are JSON.", "schema": {"type": "integer"}}
    described["parameters"].append({"name": JSON_LENGTH_HEADER, "in": "header", **header})
    described["requestBody"]["content"] |= _BINARY
    described["responses"]["200"]["content"] |= _BINARY
    described["responses"]["200"]["headers"] = {JSON_LENGTH_HEADER: header}
