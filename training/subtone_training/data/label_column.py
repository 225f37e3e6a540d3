"""Refuses a file without labels, and names the columns that it has instead."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_training.data.annotation_exports import can_be_read_twice, parsed_records
from subtone_training.data.listing import first_few
from subtone_workers.core.decoding.aliases import name_for_log
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.envelopes import change_in
from subtone_workers.core.decoding.labels import LABEL_FIELDS

_COLUMNS_TO_NAME = 20


def require_label_column(path: Path, kind: Kind) -> None:
    """Read only up to the first label. Any other fault is left for the reading of the whole file."""
    if not can_be_read_twice(path):
        return
    decoder = EventDecoder(replace(kind, carry=LABEL_FIELDS, expects_carried=False))
    columns: dict[str, None] = {}
    for record in parsed_records(path, decoder):
        if _may_hold_a_label(record):
            return
        columns |= dict.fromkeys(record)
    if columns:
        listed = first_few(list(map(name_for_log, columns)), _COLUMNS_TO_NAME)
        raise SubtoneError(
            f"{path}: no record has a `label` column with a value; the columns are {listed}. "
            "Name the one with the labels `label`, or `labels` if a text may have several"
        )


def _may_hold_a_label(record: Mapping[str, object]) -> bool:
    is_an_envelope = change_in(record) is not None
    return is_an_envelope or not record.keys().isdisjoint(LABEL_FIELDS)
