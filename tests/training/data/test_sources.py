import json

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_training.data.sources import read_examples
from tests.support.kinds import kind_named

CHOICE = {"result": [{"value": {"choices": ["sport"]}}]}
EXPORTS = [
    ("prodigy.jsonl", json.dumps({"text": "A goal", "accept": ["sport"], "answer": "accept"})),
    ("studio.json", json.dumps([{"id": 1, "data": {"text": "A goal"}, "annotations": [CHOICE]}])),
    ("doccano.jsonl", json.dumps({"id": 1, "text": "A goal", "label": ["sport"]})),
    ("doccano.jsonl", json.dumps({"id": 1, "data": "A goal", "label": ["sport"]})),
    ("doccano.csv", "id,data,label\n1,A goal,sport"),
    ("plain.csv", "Text,label\nA goal,sport"),
]


def read(path, content, kind="article", **input_settings):
    path.write_text(content)
    examples = read_examples([path], kind_named(kind, **input_settings), sides={}).examples
    return [(event.body, label) for event, label in examples]


@pytest.mark.parametrize("kind", ["article", "text"])
@pytest.mark.parametrize(("name", "content"), EXPORTS)
def test_an_annotation_tools_export_needs_no_mapping(tmp_path, name, content, kind):
    assert read(tmp_path / name, content, kind) == [("A goal", "sport")]


def test_a_kinds_own_field_wins_over_an_annotation_tools(tmp_path):
    assert read(tmp_path / "a.csv", "text,body,label\nA note,A goal,sport", "article") == [("A goal", "sport")]
    assert read(tmp_path / "b.csv", "data,text,label\nA note,A goal,sport", "text") == [("A goal", "sport")]


@pytest.mark.parametrize("kind", ["article", "text"])
def test_the_users_mapping_wins_over_a_text_column(tmp_path, kind):
    content = "text,story,label\nA note,A goal,sport"
    assert read(tmp_path / "a.csv", content, kind, fields={"body": "story"}) == [("A goal", "sport")]


@pytest.mark.parametrize("kind", ["article", "text"])
def test_a_mapping_that_finds_no_text_is_not_replaced_by_a_guess(tmp_path, kind):
    with pytest.raises(SubtoneError, match="`story`"):
        read(tmp_path / "a.jsonl", json.dumps({"data": "A goal", "label": "sport"}), kind, fields={"body": "story"})


def test_a_file_of_bad_records_names_the_commonest_cause(tmp_path, caplog):
    lines = ["{broken}"] + [json.dumps({"words": "A goal", "label": "sport"})] * 30
    with pytest.raises(SubtoneError, match="none of its 31 records can be read; in 30 of them: no text in `title`"):
        read(tmp_path / "a.jsonl", "\n".join(lines))
    assert caplog.text.count("is left out") == 5


def test_bad_records_beyond_a_few_are_counted(tmp_path, caplog):
    lines = [json.dumps({"body": "A goal", "label": "sport"})] + ["{broken}"] * 30
    assert read(tmp_path / "a.jsonl", "\n".join(lines)) == [("A goal", "sport")]
    assert "30 records in all are left out" in caplog.text


PLAIN = {"text": "A goal", "label": "sport"}
ACCENTED = {"text": "A caf\xe9", "label": "food"}


@pytest.mark.parametrize(
    ("name", "content", "position"),
    [
        ("a.csv", "text,label\nA goal,sport\nA caf\xe9,food", "line 3"),
        ("a.txt", "__label__sport A goal\n__label__food A caf\xe9", "line 2"),
        ("a.jsonl", json.dumps(PLAIN) + "\n" + json.dumps(ACCENTED, ensure_ascii=False), "line 2"),
        ("a.jsonl", json.dumps(PLAIN) + '\n{"text": "A cake", "label": "caf\xe9"}', "line 2"),
        ("a.json", json.dumps([PLAIN, ACCENTED], ensure_ascii=False), "record 2"),
    ],
)
def test_a_file_that_is_not_utf8_is_refused_whole(tmp_path, name, content, position):
    path = tmp_path / name
    path.write_text(content, encoding="cp1252")
    with pytest.raises(SubtoneError, match=f'is not UTF-8, as {position} shows.*"CSV UTF-8"'):
        read_examples([path], kind_named("text"), sides={})
    path.write_text(content.replace("goal", "go\ufffdl"), encoding="utf-8")
    assert len(read_examples([path], kind_named("text"), sides={}).examples) == 2


def test_the_places_where_a_label_may_be_get_no_warning(tmp_path, caplog):
    assert read(tmp_path / "plain.csv", "body,label\nA goal,sport") == [("A goal", "sport")]
    assert "in any record" not in caplog.text
