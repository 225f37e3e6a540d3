"""Reads the files that their name says nothing of: JSON Lines, one JSON document, or fastText's labeled lines."""

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.decoder import not_utf8, parse_json
from subtone_workers.runtime.files.frames import FrameReader

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_LINES_TO_TELL_BY = 20

Line = tuple[str, bytes]
"""A position, and a line that is not blank."""


def read_lines(stream: IO[bytes], text_paths: Sequence[str], all_paths: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Return each record's position, with the record as bytes, as a mapping or as a `BadRecordError`."""
    numbered, mark = enumerate(stream, 1), codecs.BOM_UTF8
    lines = ((f"line {number}", text) for number, line in numbered if (text := line.removeprefix(mark).strip()))
    head = list(islice(lines, _LINES_TO_TELL_BY))
    if not head:
        return lines
    first = head[0][1]
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise not_utf8()
    if any(_is_fasttext(line) for _, line in head):
        return ((position, _fasttext_record(line, text_paths[1])) for position, line in chain(head, lines))
    opens_document = first.startswith(b"{") and (len(head) == 1 or not first.endswith(b"}"))
    if first.startswith(b"[") or opens_document:
        # This may be one JSON document in place of JSON Lines, or only a bad first record.
        head += lines
        records = _records_of_document(head, FrameReader(text_paths, all_paths))
        if records is not None:
            return ((f"record {number}", record) for number, record in enumerate(records, 1))
    return chain(head, lines)


def _records_of_document(lines: list[Line], frames: FrameReader) -> list[Any] | None:
    content = b"\n".join(line for _, line in lines)
    try:
        document = parse_json(content)
    except BadRecordError:
        return None
    if isinstance(document, list):
        return document
    records = frames.records_in(document)
    return [document] if records is None and len(lines) > 1 else records


def _is_fasttext(line: bytes) -> bool:
    is_json = line.startswith((b"{", b"[", b'"'))
    return not is_json and _FASTTEXT_LABEL.search(line.decode(errors="replace")) is not None


def _fasttext_record(line: bytes, body_path: str) -> dict[str, Any] | BadRecordError:
    try:
        text = line.decode()
    except UnicodeDecodeError:
        return not_utf8()
    # fastText's own examples put a comma after each label.
    body = _FASTTEXT_LABEL.sub("", text).lstrip(" \t,").rstrip()
    labels = list(dict.fromkeys(label.rstrip(",") for label in _FASTTEXT_LABEL.findall(text)))
    if not labels:
        return {body_path: body}
    return {body_path: body, "label": labels[0] if len(labels) == 1 else labels}
