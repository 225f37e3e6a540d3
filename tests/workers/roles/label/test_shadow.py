import pytest

from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.roles.label.shadow import _compare

BOTH = Result("a", {"a": 0.9, "b": 0.8}, labels=["a", "b"])


@pytest.mark.parametrize(
    ("live", "shadow", "outcome"),
    [
        (BOTH, Result("b", {"a": 0.8, "b": 0.9}, labels=["b", "a"]), "agree"),
        (BOTH, Result("a", {"a": 0.9, "b": 0.1}, labels=["a"]), "disagree"),
        (Result("a", {"a": 0.6, "b": 0.4}), BOTH, "disagree"),
        (Result(None, {"a": 0.1}, "uncertain", labels=[]), Result(None, {"b": 0.1}, "uncertain", labels=[]), "agree"),
        (Result("a", {"a": 0.9, "b": 0.1}), Result(None, {"a": 0.6, "b": 0.4}, "uncertain"), "agree"),
    ],
)
def test_results_agree_by_their_chosen_labels_or_else_by_the_top_one(live, shadow, outcome):
    events = [LabeledEvent("id", "text", {"tags": result}) for result in (live, shadow)]
    assert _compare("tags", *events) == outcome
