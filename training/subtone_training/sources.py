"""Reads labeled and unlabeled examples from users' files."""

import logging
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event, Kind
from subtone_schemas.settings import InputSettings
from subtone_training.dataset import fold_name, outlet_of
from subtone_workers.inputs.decoder import EventDecoder
from subtone_workers.inputs.fields import read_name
from subtone_workers.inputs.files import read_events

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
    """Return the examples and the events with no label. With `sides`, only the outlet gives a label."""
    examples, unlabeled, by_outlet = [], [], side_by_outlet(sides)
    spellings: dict[str, str] = {}
    for event, fields in read_with_fields(paths, kind, mapping, ["label"]):
        value = fields.get("label")
        label = str(value).lower() if isinstance(value, bool) else (read_name(value) or "").strip()
        if label := by_outlet.get(outlet_of(event), "") if sides else label:
            # `Sport` and `sport ` are one label, spelled as it first was.
            examples.append((event, spellings.setdefault(fold_name(label), label)))
        else:
            unlabeled.append(event)
    return examples, unlabeled


def sample(items: Iterable[T], limit: int, seed: int) -> list[T]:
    """Return a uniform sample, holding no more than `limit` items at a time."""
    chosen: list[T] = []
    draw = random.Random(seed)
    for count, item in enumerate(items):
        if count < limit:
            chosen.append(item)
        elif (slot := draw.randint(0, count)) < limit:
            chosen[slot] = item
    return chosen
