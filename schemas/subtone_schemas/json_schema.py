"""Writes the JSON Schemas of the event types: `python -m subtone_schemas.json_schema FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.events import Article, Feedback, Post, Question
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.manifest import Manifest

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_OTHER_TYPES = {"feedback": Feedback, "labeled-event": LabeledEvent, "drift-alert": DriftAlert, "manifest": Manifest}


def _holds_text(field: str) -> dict[str, Any]:
    return {"required": [field], "properties": {field: {"type": "string", "pattern": r"\S"}}}


def schema_files() -> dict[str, str]:
    """Return each file's content by its name."""
    needs_text = {"anyOf": [_holds_text("title"), _holds_text("body")]}
    schemas = {}
    for event_type in (Article, Question, Post):
        schemas[event_type.kind] = msgspec.json.schema(event_type) | needs_text
    for name, other_type in _OTHER_TYPES.items():
        schemas[name] = msgspec.json.schema(other_type)
    return {f"{name}.schema.json": json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for file_name, content in schema_files().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8")
