"""The types that the readers of files yield."""

from dataclasses import dataclass, field
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.decoder import Decoded

FileRecord = tuple[str, Any]
"""A position, such as "line 3", and the record there: bytes, a mapping or a `BadRecordError`.

It is a bare tuple because one is made for each record.
"""


@dataclass(frozen=True)
class FileBatch:
    """Records as the file holds them, where they stand, and what became of each."""

    positions: list[str] = field(default_factory=list)
    records: list[Any] = field(default_factory=list)
    decoded: list[Decoded | BadRecordError] = field(default_factory=list)
