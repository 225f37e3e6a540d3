"""Scores a sample of events with shadow models. Only metrics see the results."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.core.labeling import label_events
from subtone_workers.runtime.models.serving import Served

_ONE_IN = 10


class ShadowScoring:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._records_seen = 0
        self._comparisons = Counter(
            "subtone_shadow_comparisons",
            "Sampled events, by whether the shadow model's answer agrees with the live one's",
            ["task", "version", "outcome"],
            registry=registry,
        )

    def compare(self, served: Sequence[Served], decoded: Sequence[object], live_outcomes: Sequence[object]) -> None:
        """Take every tenth record, counted across batches."""
        sample = slice(-self._records_seen % _ONE_IN, None, _ONE_IN)
        self._records_seen += len(decoded)
        for models in served:
            shadow = models.shadow
            if shadow is None:
                continue
            shadow_outcomes = label_events([shadow], decoded[sample], labeled_at="")
            for record, live, shadowed in zip(decoded[sample], live_outcomes[sample], shadow_outcomes, strict=True):
                is_event = isinstance(record, tuple)
                if is_event:
                    self._comparisons.labels(shadow.task, shadow.version, _compare(shadow.task, live, shadowed)).inc()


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
