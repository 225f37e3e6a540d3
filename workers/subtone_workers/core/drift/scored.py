"""Which scores of a labeled event count toward its outlet's figures."""

import heapq

import msgspec

from subtone_schemas.labeled import LabeledEvent, Result
from subtone_schemas.position import Position
from subtone_workers.core.drift.grouping import ARTICLES, Grouping

_FUTURE_SECONDS = 86_400
"""A local time that was sent without its zone can be up to 14 hours ahead."""
_MOST_SCORES = 64
"""Of one result, which has more only if it has that many chosen labels."""


class Scored(msgspec.Struct, array_like=True, gc=False):
    """One task's scores for an article. Of two opposite labels, the first in the alphabet stands for both."""

    id: str
    task: str
    model: str
    time: int | None
    """When the article was published, in seconds."""
    scores: dict[str, float]
    position: Position
    is_multi_label: bool = False


def scored_of(event: LabeledEvent, now: float, grouping: Grouping = ARTICLES) -> list[Scored]:
    """Return a `Scored` for each task. One that abstained has no scores, but still replaces an earlier version."""
    if event.origin == "backfill" or event.kind != grouping.kind:
        return []
    time = _plausible(grouping.time_of(event), now)
    position = event.position
    return [
        Scored(event.id, task, result.model, time, _watched_scores(result), position, result.is_multi_label)
        for task, result in event.labels.items()
    ]


def _plausible(time: int | None, now: float) -> int | None:
    # Feeds send the epoch for a date that they lack.
    if time is None or time <= 0 or time > now + _FUTURE_SECONDS:
        return None
    return time


def _watched_scores(result: Result) -> dict[str, float]:
    scores = result.scores or {}
    labels = list(scores)
    if len(scores) == 2 and not result.is_multi_label:
        labels = [min(scores)]
    elif len(scores) > _MOST_SCORES:
        labels = heapq.nlargest(_MOST_SCORES, scores, key=scores.__getitem__)
    return {label: scores[label] for label in labels if 0 <= scores[label] <= 1}
