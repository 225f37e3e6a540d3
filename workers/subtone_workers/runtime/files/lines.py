"""Reads the files that their name says nothing of: JSON Lines, one JSON document, or fastText's labeled lines."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.fields import REPLACEMENT_CHARACTER
from subtone_workers.core.decoding.parsing import UTF16_MARKS, is_utf8, not_utf8, parse_json
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.runtime.files.fasttext import is_fasttext_line, read_fasttext_line
from subtone_workers.runtime.files.frames import FrameReader
from subtone_workers.runtime.files.records import FileRecord

_LINES_TO_DETECT_FORMAT = 20


def read_lines(stream: IO[bytes], paths: RecordPaths) -> Iterator[FileRecord]:
    """Tell the format from the first lines, and return the records."""
    rest = _filled_lines(stream)
    head = list(islice(rest, _LINES_TO_DETECT_FORMAT))
    if not head:
        return rest

    first_lines = [line for _, line in head]
    if first_lines[0].startswith(UTF16_MARKS):
        raise not_utf8()
    if any(map(is_fasttext_line, first_lines)):
        return _read_fasttext(chain(head, rest), paths)
    if _may_open_document(first_lines):
        return _read_document([*head, *rest], paths)
    return chain(head, rest)


def _filled_lines(stream: IO[bytes]) -> Iterator[FileRecord]:
    byte_order_mark = codecs.BOM_UTF8
    for line_number, line in enumerate(stream, 1):
        content = line.removeprefix(byte_order_mark).strip()
        if content:
            yield f"line {line_number}", content


def _read_fasttext(lines: Iterable[FileRecord], paths: RecordPaths) -> Iterator[FileRecord]:
    for position, line in lines:
        yield position, read_fasttext_line(line, paths)


def _may_open_document(first_lines: list[bytes]) -> bool:
    """Tell whether this may be one JSON document in place of JSON Lines. It may also be a bad first record."""
    first_line = first_lines[0]
    if first_line.startswith(b"{"):
        return len(first_lines) == 1 or not first_line.endswith(b"}")
    return first_line.startswith(b"[")


def _read_document(lines: list[FileRecord], paths: RecordPaths) -> Iterator[FileRecord]:
    records = _records_in_document(lines, paths)
    if records is None:
        yield from lines
        return
    # Parsing has replaced the bytes that are not UTF-8, which the decoder could not tell from a text's own marks.
    has_bad_bytes = not all(is_utf8(line) for _, line in lines)
    for record_number, record in enumerate(records, 1):
        is_damaged = has_bad_bytes and REPLACEMENT_CHARACTER in str(record)
        yield f"record {record_number}", not_utf8() if is_damaged else record


def _records_in_document(lines: list[FileRecord], paths: RecordPaths) -> list[Any] | None:
    """Return None if the lines are to be read as JSON Lines after all."""
    content = b"\n".join(line for _, line in lines)
    try:
        document = parse_json(content)
    except BadRecordError:
        return None
    if isinstance(document, list):
        return document

    records = FrameReader(paths).records_in(document)
    if records is None and len(lines) > 1:
        return [document]
    return records
