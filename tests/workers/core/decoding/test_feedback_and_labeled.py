import json

import pytest

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Feedback
from subtone_workers.core.decoding.feedback_and_labeled import decode_feedback


def feedback(fields):
    return decode_feedback(json.dumps({"id": "1", "task": "category"} | fields).encode())


@pytest.mark.parametrize(
    ("fields", "label", "labels"),
    [
        ({"label": "sport"}, "sport", None),
        ({"label": "sport", "labels": None}, "sport", None),
        ({"label": "sport", "labels": []}, "sport", None),
        ({"label": "", "labels": ["sport", "food"]}, None, ["sport", "food"]),
        ({"labels": ["sport"]}, "sport", ["sport"]),
        ({"labels": ["sport", "体育 v1.0", "sport"]}, None, ["sport", "体育 v1.0"]),
        ({"labels": []}, None, []),
        ({"label": None, "labels": []}, None, []),
        ({"label": "sport", "labels": ["sport", "food"]}, "sport", ["sport", "food"]),
        ({"label": ["sport", "food"]}, None, ["sport", "food"]),
        ({"accept": ["sport", "food"], "answer": "accept"}, None, ["sport", "food"]),
        ({"cats": {"sport": 0.0, "food": 0.0}}, None, []),
        ({"label": "sport", "labels": {"category": {"label": "food"}}}, "sport", None),
    ],
)
def test_feedback_gives_a_label_or_a_list_of_any_length(fields, label, labels):
    assert feedback(fields) == Feedback("1", "category", label, labels)


@pytest.mark.parametrize(
    "fields",
    [{}, {"labels": None}, {"label": []}, {"labels": ["a", "b"], "answer": "reject"}, {"labels": [{"odd": "shape"}]}],
)
def test_feedback_without_an_answer_is_refused(fields):
    with pytest.raises(BadRecordError) as error:
        feedback(fields)
    assert error.value.reason == "bad_feedback"
