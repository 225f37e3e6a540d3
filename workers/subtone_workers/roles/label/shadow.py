"""Scores a sample of events with shadow models. Only metrics see the results."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.core.labeling import label_events
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.text.batch import IsOverdue
from subtone_workers.roles.label.pacing import SHORT_TURN_SECONDS, Pace, TurnLength
from subtone_workers.roles.label.topic import LabeledRecords

_ONE_IN = 10
_LARGEST_TIME_SHARE = 0.2
"""Of a worker's time, for each shadow model."""


class ShadowScoring:
    """Takes every tenth record, counted across batches, and fewer if the shadow model would hold up the live ones."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._records_seen = 0
        self._pace_by_task: dict[str, Pace] = defaultdict(Pace)
        self._rests_until: dict[str, float] = defaultdict(float)
        self._comparisons = Counter(
            "subtone_shadow_comparisons",
            "Sampled events, by whether the shadow model's answer agrees with the live one's",
            ["task", "version", "outcome"],
            registry=registry,
        )

    def compare(self, shadows: Sequence[Runner[Any]], batch: LabeledRecords, live_seconds: float) -> None:
        rows = slice(-self._records_seen % _ONE_IN, None, _ONE_IN)
        self._records_seen += len(batch.records)
        seconds = max(SHORT_TURN_SECONDS, _LARGEST_TIME_SHARE * live_seconds)
        for shadow in shadows:
            self._score_in_time(shadow, batch.part(rows), seconds)

    def _score_in_time(self, shadow: Runner[Any], sample: LabeledRecords, seconds: float) -> None:
        started_at = time.monotonic()
        if started_at < self._rests_until[shadow.task]:
            return

        def score_step(rows: slice, is_overdue: IsOverdue) -> int:
            return self._score(shadow, sample.part(rows), is_overdue)

        pace = self._pace_by_task[shadow.task]
        pace.follow([shadow])
        pace.take_turn(sample.records, score_step, TurnLength(seconds, seconds))
        self._rests_until[shadow.task] = started_at + (time.monotonic() - started_at) / _LARGEST_TIME_SHARE

    def _score(self, shadow: Runner[Any], sample: LabeledRecords, is_overdue: IsOverdue) -> int:
        shadow_outcomes = label_events([shadow], sample.decoded, labeled_at="", is_overdue=is_overdue)
        for record, live, shadowed in zip(sample.decoded, sample.outcomes, shadow_outcomes, strict=False):
            is_event = isinstance(record, tuple)
            if is_event:
                self._comparisons.labels(shadow.task, shadow.version, _compare(shadow.task, live, shadowed)).inc()
        return len(shadow_outcomes)


def _compare(task: str, live: object, shadow: object) -> str:
    if not (isinstance(live, LabeledEvent) and isinstance(shadow, LabeledEvent)):
        return "error"
    if _agree(live.labels[task], shadow.labels[task]):
        return "agree"
    return "disagree"


def _agree(live: Result, shadow: Result) -> bool:
    if live.is_multi_label or shadow.is_multi_label:
        return set(live.chosen_labels) == set(shadow.chosen_labels)
    return _top_label(live) == _top_label(shadow)


def _top_label(result: Result) -> str | None:
    """An uncertain result still has a top label. For one without scores, its reason stands in."""
    if not result.scores:
        return result.abstained
    return max(result.scores, key=result.scores.__getitem__)
