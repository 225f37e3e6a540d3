import pytest

from subtone_schemas.settings import Settings
from subtone_workers import Labeler

QUESTIONS = [{"title": "How do I reset my router?"}, {"title": "Do you think cats secretly judge us?"}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["informational", "conversational"]),
        ({"min_confidence": 1}, [None, None]),
        ({"thresholds": {"conversational": 1}}, ["informational", None]),
        ({"min_confidence": 1, "thresholds": {"conversational": 0.5}}, [None, "conversational"]),
    ],
)
def test_thresholds_in_the_settings_take_effect_without_training(tmp_path, options, expected):
    labeler = Labeler(tasks=["intent"], settings=Settings(home=tmp_path, tasks={"intent": options}))
    results = [event.labels["intent"] for event in labeler.label(QUESTIONS)]
    assert [result.label for result in results] == expected
    assert [result.abstained == "uncertain" for result in results] == [label is None for label in expected]
    assert all(result.scores for result in results)
