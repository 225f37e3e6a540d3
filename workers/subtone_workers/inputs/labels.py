"""Reads a label as files and feedback give it."""

from typing import Any

from subtone_workers.inputs.fields import read_name


def read_label(value: Any) -> str | None:
    return str(value).lower() if isinstance(value, bool) else (read_name(value) or "").strip() or None
