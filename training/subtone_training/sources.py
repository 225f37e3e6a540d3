"""Reads labeled and unlabeled examples from users' files."""

import heapq
import itertools
import logging
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event, Kind
from subtone_schemas.settings import InputSettings
from subtone_training.dataset import outlet_of
from subtone_workers.inputs.decoder import EventDecoder
from subtone_workers.inputs.files import read_events
from subtone_workers.inputs.labels import read_label
from subtone_workers.text.names import fold_name

log = logging.getLogger(__name__)
T = TypeVar("T")
Example = tuple[Event, str]


def read_with_fields(
    paths: Iterable[Path], kind: Kind, mapping: InputSettings | None, fields: Sequence[str]
) -> Iterator[tuple[Event, dict[str, Any]]]:
    """Yield each event with the other fields asked for. A bad record is reported and left out."""
    decoder = EventDecoder(kind, InputSettings(fields=mapping.fields if mapping else {}, carry=list(fields)))
    for path in paths:
        for position, decoded in read_events(path, decoder):
            if isinstance(decoded, BadRecordError):
                log.warning("%s, %s is left out: %s", path, position, decoded)
            else:
                yield decoded[0], decoded[1] or {}


def side_by_outlet(sides: Mapping[str, Sequence[str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for side, outlets in sides.items():
        for outlet in outlets:
            if found.setdefault(fold_name(outlet), side) != side:
                raise SubtoneError(f"the outlet {outlet} is on two sides")
    return found


def read_examples(
    paths: Iterable[Path], kind: Kind, mapping: InputSettings | None, sides: Mapping[str, Sequence[str]]
) -> tuple[list[Example], list[Event]]:
    """Return the examples and the events with no label. With `sides`, the outlet labels any that names no side."""
    examples, unlabeled, by_outlet = [], [], side_by_outlet(sides)
    spellings: dict[str, str] = {}
    for event, fields in read_with_fields(paths, kind, mapping, ["label"]):
        label = read_label(fields.get("label"))
        if sides and fold_name(label or "") not in map(fold_name, sides):
            label = by_outlet.get(outlet_of(event))
        if label:
            # `Sport` and `sport ` are one label, spelled as it first was.
            examples.append((event, spellings.setdefault(fold_name(label), label)))
        else:
            unlabeled.append(event)
    return examples, unlabeled


class Sample(Generic[T]):
    """Keeps the `limit` items whose ids hash lowest: a uniform sample that does not depend on the order of reading."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._heap: list[tuple[int, int, T]] = []
        self._ties = itertools.count()

    def offer(self, item_id: str, item: T) -> None:
        keep = heapq.heappush if len(self._heap) < self._limit else heapq.heappushpop
        keep(self._heap, (-zlib.crc32(item_id.encode()), next(self._ties), item))

    def items(self) -> list[T]:
        return [item for _, _, item in sorted(self._heap)]


def sample(events: Iterable[Event], limit: int) -> list[Event]:
    chosen = Sample[Event](limit)
    for event in events:
        chosen.offer(event.id, event)
    return chosen.items()
