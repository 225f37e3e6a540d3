"""Reads fastText's labeled lines, such as `__label__food Is it ripe?`."""

import re
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.parsing import not_utf8
from subtone_workers.core.decoding.paths import RecordPaths

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_JSON_STARTS = (b"{", b"[", b'"')


def is_fasttext_line(line: bytes) -> bool:
    if line.startswith(_JSON_STARTS):
        return False
    return _LABEL.search(line.decode(errors="replace")) is not None


def read_fasttext_line(line: bytes, paths: RecordPaths) -> dict[str, Any] | BadRecordError:
    """Return a record with the text as its body, and with its `label` or its list of `labels`."""
    try:
        text = line.decode()
    except UnicodeDecodeError:
        return not_utf8()

    # fastText's own examples put a comma after each label.
    body = _LABEL.sub("", text).lstrip(" \t,").rstrip()
    labels = [label.rstrip(",") for label in _LABEL.findall(text)]
    distinct_labels = list(dict.fromkeys(labels))

    record: dict[str, Any] = {paths.body[0]: body}
    if len(distinct_labels) == 1:
        record["label"] = distinct_labels[0]
    elif distinct_labels:
        record["labels"] = distinct_labels
    return record
