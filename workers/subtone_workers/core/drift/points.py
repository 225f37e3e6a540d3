"""Which labels count toward an outlet's figures, and as what."""

from collections.abc import Mapping, Sequence

import msgspec

from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.position import Position
from subtone_workers.core.decoding.dates import read_seconds
from subtone_workers.core.records.order import Version, contenders
from subtone_workers.core.text.names import outlet_name, tidy_name

_LONGEST_NAME = 200
_FUTURE_SECONDS = 86_400
"""A local time that was sent without its zone can be up to 14 hours ahead."""


class Scored(msgspec.Struct, array_like=True, gc=False):
    """One task's scores for an article. Of two labels, the first in the alphabet stands for both."""

    id: str
    task: str
    model: str
    time: int | None
    scores: dict[str, float]
    position: Position


def contending(versions: Sequence[Scored]) -> list[Scored]:
    """Return the versions of an article that may yet be its latest. The one that is so now is last."""
    kept = contenders([Version(each.position, each) for each in versions])
    return [msgspec.structs.replace(each.content, position=each.position) for each in kept]


def scored_of(event: LabeledEvent, now: float) -> list[Scored]:
    """Return a `Scored` for each task. One that abstained has no scores, but still replaces an earlier version."""
    if event.origin == "backfill" or event.kind != "article":
        return []
    time = read_seconds(event.published_at)
    # Feeds send the epoch for a date that they lack.
    time = time if time and 0 < time <= now + _FUTURE_SECONDS else None
    position = event.position
    return [
        Scored(event.id, task, result.model, time, _watched(result.scores or {}), position)
        for task, result in event.labels.items()
    ]


def _watched(scores: dict[str, float]) -> dict[str, float]:
    labels = [min(scores)] if len(scores) == 2 else scores
    return {label: scores[label] for label in labels if 0 <= scores[label] <= 1}


class Outlets:
    """Folds an outlet's spellings as `outlet_name` does and by case, and then by the user's aliases."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases = {outlet_name(name).casefold(): tidy_name(name) for name in aliases.values()}
        self._aliases |= {outlet_name(spelling).casefold(): tidy_name(name) for spelling, name in aliases.items()}

    def name(self, spelling: str | None) -> str:
        """Return the name to show, or nothing for no outlet. Its `casefold` tells outlets apart."""
        name = outlet_name((spelling or "")[:_LONGEST_NAME])
        return self._aliases.get(name.casefold(), name)
