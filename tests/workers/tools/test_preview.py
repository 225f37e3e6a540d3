import json
from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from tests.support.cli import invoke, json_lines

SETTINGS = """
[kinds.question]
tasks = ["intent"]
enrich = "ml"
routes = [{ task = "intent", label = "Conversational", topic = "chat" }]
"""
CHAT = '{"id": "q1", "title": "Do you think cats secretly judge us?", "refund": 1.10}'
HELP = '{"id": "q2", "title": "How do I reset my router?"}'
TAKEN = '{"id": "q3", "title": "How do I reset my router?", "ml": 1}'


@pytest.fixture(autouse=True)
def files():
    Path("subtone.toml").write_text(SETTINGS)
    Path("questions.jsonl").write_text(f"{CHAT}\n{TAKEN}\n{{\n{HELP}\n")


def test_a_preview_prints_enriched_events_and_tells_of_routes_and_dead_letters(capsys):
    assert invoke("label", "questions.jsonl", "--kind", "question", "--preview") == 1
    output, errors = capsys.readouterr()
    chat, help_request = output.splitlines()
    assert chat.startswith(CHAT[:-1])
    assert json.loads(help_request)["ml"]["intent"]["label"] == "informational"
    taken, broken, *counts = errors.splitlines()
    assert taken.startswith("questions.jsonl, line 2: the event has a value of its own")
    assert broken.startswith("questions.jsonl, line 3: the record is not valid JSON")
    assert counts == ["questions.labeled would get 2", "chat would get 1"]


def test_a_preview_enriches_the_rows_of_a_table(capsys):
    Path("questions.csv").write_text("id,title,team\nq2,How do I reset my router?,web\n")
    invoke("label", "questions.csv", "--task", "intent", "--preview")
    (event,) = json_lines(capsys.readouterr().out)
    assert (event["team"], list(event["ml"])) == ("web", ["intent"])


def test_a_preview_refuses_a_route_that_can_never_match():
    Path("subtone.toml").write_text(SETTINGS.replace("Conversational", "chatty"))
    with pytest.raises(SubtoneError, match="which the model lacks"):
        invoke("label", "questions.jsonl", "--kind", "question", "--preview")


def test_without_a_preview_labeled_events_come_with_a_pointer_to_it(capsys):
    invoke("label", "questions.jsonl", "--kind", "question")
    output, errors = capsys.readouterr()
    assert [list(event["labels"]) for event in json_lines(output)] == [["intent"]] * 3
    assert "--preview" in errors
