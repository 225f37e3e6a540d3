"""The one function from events to labeled events, which every interface calls."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, TypeVar

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article, Event
from subtone_schemas.labeled import LABELED_SCHEMA, LabeledEvent, Origin, Result
from subtone_workers.labeling.model import Model
from subtone_workers.text.batch import Batch, blocks

T = TypeVar("T")
MAX_ECHOED_CHARACTERS = 2000
"""Titles, outlets and URLs are cut to this in the output."""


def score(models: Sequence[Model], events: Sequence[Event]) -> list[dict[str, Result]]:
    """Return each event's results by task. Models that read alike share one tokenization."""
    labels: list[dict[str, Result]] = []
    for block in blocks(events):
        batches = {reading: Batch(block, reading) for reading in {model.manifest.reading for model in models}}
        by_event: list[dict[str, Result]] = [{} for _ in block]
        for model in models:
            task = model.manifest.task
            for results, result in zip(by_event, model.results(batches[model.manifest.reading]), strict=True):
                results[task] = result
        labels += by_event
    return labels


def label_events(
    models: Sequence[Model], decoded: Sequence[tuple[Event, dict[str, Any] | None]], at: str, origin: Origin = "live"
) -> Sequence[LabeledEvent | BadRecordError]:
    """Label events of one kind, in order. One that makes a model fail gets an error, and costs the others nothing."""
    try:
        labels = score(models, [event for event, _ in decoded])
    except Exception as error:
        if len(decoded) == 1:
            return [BadRecordError("model_error", f"labeling this record raised {type(error).__name__}")]
        return [label_events(models, [each], at, origin)[0] for each in decoded]
    return list(map(_describe, decoded, labels, repeat(at), repeat(origin)))


def in_place(
    decoded: Sequence[tuple[Event, Any] | T], outcomes: Sequence[LabeledEvent | BadRecordError]
) -> Sequence[LabeledEvent | BadRecordError | T]:
    """Put the outcomes of the records that became events among what became of the others."""
    if len(outcomes) == len(decoded):
        return outcomes
    following = iter(outcomes)
    return [next(following) if isinstance(each, tuple) else each for each in decoded]


def _describe(
    decoded: tuple[Event, dict[str, Any] | None], labels: dict[str, Result], at: str, origin: Origin
) -> LabeledEvent:
    event, carried = decoded
    title = event.title and event.title[:MAX_ECHOED_CHARACTERS]
    labeled = LabeledEvent(event.id, event.kind, labels, LABELED_SCHEMA, origin, at, title or None)
    labeled.carried = carried
    if type(event) is Article:
        labeled.outlet = event.outlet[:MAX_ECHOED_CHARACTERS] if event.outlet else None
        labeled.url = event.url[:MAX_ECHOED_CHARACTERS] if event.url else None
        labeled.published_at = event.published_at
    return labeled
