from pathlib import Path

from prometheus_client import CollectorRegistry

from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.runtime.label_metrics import MOST_LABEL_SERIES, OTHER_LABELS, LabelMetrics

DASHBOARD = Path(__file__).parents[3] / "deploy" / "grafana" / "subtone.json"


def counted(*batches):
    """Return each counter's values, by the value of its label beside `task`."""
    registry = CollectorRegistry()
    metrics = LabelMetrics(registry)
    for results in batches:
        metrics.count_labels("tags", [LabeledEvent("id", "text", {"tags": result}) for result in results])
    counters = {}
    for family in registry.collect():
        for sample in family.samples:
            if sample.name.endswith("_total"):
                _, value = sample.labels.values()
                counters.setdefault(sample.name, {})[value] = sample.value
    return counters


def test_every_chosen_label_and_each_tier_is_counted():
    results = [
        Result(None, abstained="uncertain", labels=[], tier="encoder"),
        Result("a", labels=["a", "b"], tier="student"),
        Result("b", labels=["b"], tier="student"),
    ]
    counters = counted(results, [])
    assert counters == {
        "subtone_labels_total": {"a": 1, "b": 2},
        "subtone_abstentions_total": {"uncertain": 1},
        "subtone_tier_results_total": {"student": 2, "encoder": 1},
    }
    assert all(name in DASHBOARD.read_text() for name in counters)


def test_a_model_without_tiers_counts_none():
    assert counted([Result("a"), Result("a")]) == {"subtone_labels_total": {"a": 2}}


def test_labels_past_the_limit_are_counted_under_one_name():
    results = [Result(f"tag {number}") for number in range(2000)]
    counts = counted([*results, Result("tag 1999")], results[::-1])["subtone_labels_total"]
    assert len(counts) == MOST_LABEL_SERIES + 1
    assert counts["tag 1999"] == 3
    assert counts[OTHER_LABELS] == 2 * (2000 - MOST_LABEL_SERIES)
    assert sum(counts.values()) == 4001
