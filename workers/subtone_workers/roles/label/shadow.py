"""Scores a sample of events with shadow models. Only metrics see the results."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.labeling import label_events
from subtone_workers.runtime.models.serving import Served

_ONE_IN = 10


def _verdict(result: Result) -> str | None:
    return max(result.scores, key=result.scores.__getitem__) if result.scores else result.abstained


class ShadowScoring:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._seen = 0
        self._comparisons = Counter(
            "subtone_shadow_comparisons",
            "Sampled events, by whether the shadow model's top label agrees with the live one's",
            ["task", "version", "outcome"],
            registry=registry,
        )

    def compare(
        self, served: Sequence[Served], events: Sequence[Decoded], live: Sequence[LabeledEvent | BadRecordError]
    ) -> None:
        sampled = slice(-self._seen % _ONE_IN, None, _ONE_IN)
        self._seen += len(events)
        for shadow in (each.shadow for each in served if each.shadow):
            task = shadow.manifest.task
            for ours, theirs in zip(live[sampled], label_events([shadow], events[sampled], ""), strict=True):
                if isinstance(ours, BadRecordError) or isinstance(theirs, BadRecordError):
                    outcome = "error"
                else:
                    outcome = "agree" if _verdict(ours.labels[task]) == _verdict(theirs.labels[task]) else "disagree"
                self._comparisons.labels(task, shadow.manifest.version, outcome).inc()
