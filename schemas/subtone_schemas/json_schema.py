"""Writes the JSON Schemas of the event types: `python -m subtone_schemas.json_schema FOLDER`."""

import json
import sys
from pathlib import Path

import msgspec

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.events import EVENT_TYPES, Feedback
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.manifest import Manifest

_HAS_TEXT = [
    {"required": [name], "properties": {name: {"type": "string", "pattern": r"\S"}}} for name in ("title", "body")
]


def schema_files() -> dict[str, str]:
    schemas = {str(kind): msgspec.json.schema(event) | {"anyOf": _HAS_TEXT} for kind, event in EVENT_TYPES.items()}
    others = {"feedback": Feedback, "labeled-event": LabeledEvent, "drift-alert": DriftAlert, "manifest": Manifest}
    schemas |= {name: msgspec.json.schema(shape) for name, shape in others.items()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.schema.json": json.dumps(dialect | schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for file_name, content in schema_files().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8")
