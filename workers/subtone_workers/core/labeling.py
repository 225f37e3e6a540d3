"""The one function from events to labeled events, which every interface calls."""

from collections.abc import Sequence
from typing import Any, TypeVar

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article, Event
from subtone_schemas.labeled import LABELED_SCHEMA, LabeledEvent, Origin, Result
from subtone_workers.core.runners.classifier import Model
from subtone_workers.core.text.batch import Batch, blocks
from subtone_workers.core.text.names import outlet_name, shown_title

T = TypeVar("T")
MAX_ECHOED_CHARACTERS = 2000
"""Titles, outlets and URLs are cut to this in the output."""


def score(models: Sequence[Model], events: Sequence[Event]) -> list[dict[str, Result]]:
    """Return each event's results by task. Models that read alike share one tokenization."""
    labels: list[dict[str, Result]] = []
    for block in blocks(events):
        batches = {reading: Batch(block, reading) for reading in {model.manifest.reading for model in models}}
        by_task = {model.manifest.task: model.results(batches[model.manifest.reading]) for model in models}
        first = next(iter(by_task), None)
        by_event = [{first: result} for result in by_task.pop(first)] if first else [{} for _ in block]
        for task, results in by_task.items():
            for known, result in zip(by_event, results, strict=True):
                known[task] = result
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
    return _describe(decoded, labels, at, origin)


def in_place(
    decoded: Sequence[tuple[Event, Any] | T], outcomes: Sequence[LabeledEvent | BadRecordError]
) -> Sequence[LabeledEvent | BadRecordError | T]:
    """Put the outcomes of the records that became events among what became of the others."""
    if len(outcomes) == len(decoded):
        return outcomes
    following = iter(outcomes)
    return [next(following) if isinstance(each, tuple) else each for each in decoded]


def _describe(
    decoded: Sequence[tuple[Event, dict[str, Any] | None]], labels: Sequence[dict[str, Result]], at: str, origin: Origin
) -> list[LabeledEvent]:
    labeled, most = [], MAX_ECHOED_CHARACTERS
    for (event, carried), results in zip(decoded, labels, strict=True):
        title = event.title or None
        # Most titles are plain, and a call for each would cost as much as the rest of this loop.
        if title and ("&" in title or "<" in title or "[" in title or not (title.isascii() or title.isprintable())):
            title = shown_title(title[: 2 * most]) or None
        each = LabeledEvent(event.id, event.kind, results, LABELED_SCHEMA, origin, at, title and title[:most])
        if carried:
            each.carried = carried
        if type(event) is Article:
            each.outlet = outlet_name((event.outlet or "")[:most])[:most] or None
            each.url = event.url[:most] if event.url else None
            each.published_at = event.published_at
        labeled.append(each)
    return labeled
