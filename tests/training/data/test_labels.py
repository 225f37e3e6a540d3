import json

import pytest

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_training.data.sources import read_examples
from subtone_training.data.spellings import Spellings
from subtone_workers.core.decoding.feedback_and_labeled import decode_feedback
from tests.support.cli import write_lines
from tests.support.kinds import kind_named


def annotation(choice, **more):
    return {"result": [{"value": {"text": ["a comment"]}}, {"value": {"choices": [choice]}}], **more}


def labels_read(rows):
    records = [{"title": f"text {number}"} | row for number, row in enumerate(rows)]
    path = write_lines("labels.jsonl", records)
    examples = read_examples([path], kind_named("question"), sides={}).examples
    return [label for _, label in examples]


def feedback(row):
    return decode_feedback(json.dumps({"id": "1", "task": "desk"} | row).encode())


SPORT = [["sport"], "['sport']", '["sport"]', "{sport}", {"name": "sport", "id": 3}, {"string": "sport"}]
SPORT += ["\ufeffsport\u200b", "sport\xa0", '{"choices": ["sport"]}', "__label__sport", [{"label": "sport"}]]
TOOLS = [
    {"accept": ["sport"], "answer": "accept"},
    {"labels": ["sport"]},
    {"cats": {"sport": 1.0, "food": 0.0}},
    {"annotations": [annotation("food", was_cancelled=True), annotation("sport")]},
    {"annotations": [annotation("food"), annotation("sport"), annotation("sport")]},
]


@pytest.mark.parametrize("row", [{"label": value} for value in SPORT] + TOOLS)
def test_a_label_is_read_as_any_tool_writes_it(row):
    assert labels_read([row]) == ["sport"]
    assert feedback(row).label == "sport"


@pytest.mark.parametrize(
    "row",
    [{"label": value} for value in ("NULL", "\\N", "NaN", "#N/A", "<NA>", "#REF!", " ", "\u200b", [], "[]", [None])]
    + [{"label": "sport", "answer": answer} for answer in ("reject", "ignore")]
    + [{"label": "sport", "was_cancelled": True}, {"annotations": [annotation("sport", was_cancelled=True)]}],
)
def test_a_missing_or_rejected_label_teaches_nothing(row):
    assert labels_read([row]) == []
    with pytest.raises(BadRecordError):
        feedback(row)


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["1.0", 1, 1.0, "1", "0", 0.0], {"0", "1"}),
        (["TRUE", True, 1, "FALSE", "false", "0"], {"TRUE", "FALSE"}),
        (["1.1", "1.10", "Sport", "sport "], {"1.1", "1.10", "Sport"}),
        (["sport", "food", "None", "N/A", "NA", "-", "?"], {"sport", "food"}),
        (["none", "mild", "severe"], {"none", "mild", "severe"}),
        (["None", "Mild", "Severe"], {"None", "Mild", "Severe"}),
        (["NA", "EU", "APAC"], {"NA", "EU", "APAC"}),
        (["1", "yes", "yes", "0", "no", "no"], {"yes", "no"}),
        (["t", "TRUE", "1", "yes", "Y", "Y", "f", "false", "0", "no", "N", "N"], {"Y", "N"}),
        (["T", "F", "N"], {"T", "F", "N"}),
        (["yes", "no", "maybe", "1"], {"yes", "no", "maybe", "1"}),
        (["N", "F"], {"N", "F"}),
        (["1,0", "01", "1.00", "1", "2,0", "02", "2e0", "2"], {"1", "2"}),
        (["1,0", "1", "0,0", "0"], {"0", "1"}),
        (["1", "1,5", "1.5", "5", "1,000"], {"1", "1,5", "5", "1,000"}),
        (["01", "001", "02"], {"01", "001", "02"}),
        (["Food, Drink", "Food", "C", "C#"], {"Food, Drink", "Food", "C", "C#"}),
        ([-1, 1], {"-1", "1"}),
        ([-2, -1, 0, 1, 2], {"-2", "-1", "0", "1", "2"}),
    ],
)
def test_each_label_has_one_spelling_which_is_the_users(written, labels):
    assert set(labels_read([{"label": value} for value in written * 10])) == labels


def test_feedback_finds_a_yes_or_no_in_any_spelling_and_only_in_such_a_task():
    assert list(map(Spellings(["No", "Yes"]).find, ["1", "Y", "t", "FALSE", "n"])) == ["Yes", "Yes", "Yes", "No", "No"]
    assert Spellings(["yes", "no", "maybe"]).find("1") is None
    assert Spellings(["0", "1", "2"]).find("yes") is None


@pytest.mark.parametrize(
    ("alone", "cells"),
    [
        (["sport", "food"], ["sport|food", "Food, sport", "food;sport", "sport#food"]),
        (["C#", "Java"], ["C#|Java"]),
        (["0", "1", "2"], ["1,2", "2,0"]),
    ],
)
def test_a_cell_that_joins_labels_is_several_labels(alone, cells, caplog):
    assert labels_read([{"label": value} for value in alone * 3 + cells]) == alone * 3
    assert f"{len(cells)} records count as unlabeled: the record has several labels" in caplog.text


@pytest.mark.parametrize("labels", [["sport", "food"], ["0", "1", "2"], ["yes", "no"]])
def test_minus_one_is_no_label_beside_words_or_class_numbers(labels, caplog):
    assert labels_read([{"label": value} for value in [*labels, -1] * 10]) == labels * 10
    assert "10 records count as unlabeled, since their label is -1" in caplog.text


def test_minus_one_stays_beside_zero_and_one_with_one_warning(caplog):
    assert labels_read([{"label": value} for value in [-1, 0, 1] * 10]) == ["-1", "0", "1"] * 10
    assert caplog.text.count("leave those labels blank") == 1


def test_several_labels_on_most_records_are_explained():
    with pytest.raises(SubtoneError, match=r"several labels.*keep one"):
        labels_read([{"label": ["sport", "food"]}, {"label": "['sport' 'food']"}, {"label": "food"}])
