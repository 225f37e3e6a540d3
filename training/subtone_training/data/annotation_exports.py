"""Finds the text in a file that an annotation tool exported, so that it needs no mapping."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.kinds import BUILT_IN_KINDS, Kind, resolve_kind
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.fields import find
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.runtime.files.reading import STANDARD_INPUT, read_records

log = logging.getLogger(__name__)

# Prodigy's and doccano's, Label Studio's, and older doccano's.
_EXPORTED_TEXT_PATHS = ("text", "data.text", "data")
_RECORDS_TO_INSPECT = 1000


def decoder_for(path: Path, kind: Kind) -> EventDecoder:
    """Return the kind's decoder, or one that reads the body from where an annotation tool has put it."""
    usual_decoder = EventDecoder(kind)
    if _has_users_text_mapping(kind) or not can_be_read_twice(path):
        return usual_decoder
    if any(_has_text(record, usual_decoder) for record in _first_records(path, usual_decoder)):
        return usual_decoder

    for text_path in _EXPORTED_TEXT_PATHS:
        mapped_fields = {**kind.mapped_fields, "body": text_path}
        decoder = EventDecoder(replace(kind, mapped_fields=mapped_fields))
        for record in _first_records(path, decoder):
            if isinstance(find(record, text_path), str):
                log.info("%s: `%s` is read as the body", path, text_path)
                return decoder
    return usual_decoder


def _has_users_text_mapping(kind: Kind) -> bool:
    """A built-in kind may come with a mapping that the user did not choose: `text` has its body at `text`."""
    built_in_mapping: Mapping[str, str] = {}
    if kind.name in BUILT_IN_KINDS:
        built_in_mapping = resolve_kind(kind.name, None, None).mapped_fields
    return any(kind.mapped_fields.get(field) != built_in_mapping.get(field) for field in ("title", "body"))


def _has_text(record: Mapping[str, Any], decoder: EventDecoder) -> bool:
    for text_path in decoder.text_paths:
        if find(record, text_path) is not None:
            return True
    # Only decoding finds the text inside a database's envelope.
    decoded = decoder.copy_without_counts().decode_or_error(record)
    return not isinstance(decoded, BadRecordError)


def _first_records(path: Path, decoder: EventDecoder) -> Iterator[Mapping[str, Any]]:
    return itertools.islice(parsed_records(path, decoder), _RECORDS_TO_INSPECT)


def can_be_read_twice(path: Path) -> bool:
    return path != STANDARD_INPUT and path.is_file()


def parsed_records(path: Path, decoder: EventDecoder) -> Iterator[Mapping[str, Any]]:
    """Yield a file's records undecoded. Errors are ignored here, and reported when the file is read for its events."""
    with suppress(SubtoneError):
        for _, record in read_records(path, decoder):
            if isinstance(record, bytes):
                try:
                    record = parse_json(record)
                except BadRecordError:
                    continue
            if isinstance(record, Mapping):
                yield record
