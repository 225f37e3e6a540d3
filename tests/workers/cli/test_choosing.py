"""The kind follows from the task, and the flag `--effort` beats the settings."""

from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_workers import Labeler
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.cli import invoke, json_lines, write_lines

QUESTION = {"id": "q1", "title": "How do I reset my router?"}


@pytest.mark.parametrize("command", [["label"], ["explain", "--json"]])
def test_a_task_needs_no_kind_and_gold_columns_change_nothing(capfd, command):
    long_labels = [f"a label of many words, which is number {number}" for number in range(9)]
    outputs = []
    for record, flags in ((QUESTION, ["--kind", "question"]), (QUESTION | {"label": "a", "labels": long_labels}, [])):
        invoke(*command, write_lines("questions.jsonl", [record]), "--task", "intent", *flags)
        captured = capfd.readouterr()
        assert not captured.err
        (output,) = json_lines(captured.out)
        outputs.append(output | {"labeled_at": None})
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("command", [["label", "-"], ["explain", "-"], ["backfill"]])
def test_tasks_of_different_kinds_are_refused(command):
    with pytest.raises(SubtoneError, match="intent labels questions, and perspective labels articles"):
        invoke(*command, "--task", "intent", "--task", "perspective")


def test_without_a_kind_or_a_task_only_backfill_has_a_default():
    for command in ("label", "explain"):
        with pytest.raises(SubtoneError, match="name a task, or a kind"):
            invoke(command, "-")
    with pytest.raises(SubtoneError, match="holds no articles"):
        invoke("backfill")
    with pytest.raises(SubtoneError, match="holds no questions"):
        invoke("backfill", "--task", "intent")


@pytest.fixture
def efforts_loaded(monkeypatch):
    Path("subtone.toml").write_text('effort = "auto"\n[tasks.intent]\neffort = "best"')
    efforts = []

    def load(bundle, settings):
        efforts.append(settings.effort_for(bundle.manifest.task))
        raise SubtoneError("that is far enough")

    monkeypatch.setattr(ClassifierRunner, "load", load)
    return efforts


@pytest.mark.parametrize("command", [["label", "-"], ["explain", "-"], ["backfill"], ["worker"], ["evaluate", "-"]])
def test_the_flag_beats_the_tasks_effort_which_beats_the_general_one(efforts_loaded, command):
    for flags in ([], ["--effort", "fast"]):
        with pytest.raises(SubtoneError, match="far enough"):
            invoke(*command, "--task", "intent", *flags)
    assert efforts_loaded == ["best", "fast"]


def test_the_python_api_takes_an_effort_and_needs_no_kind(efforts_loaded):
    with pytest.raises(SubtoneError, match="far enough"):
        Labeler(tasks=["intent"], effort="fast")
    assert efforts_loaded == ["fast"]
    with pytest.raises(SubtoneError, match="there is no effort 'quick'; the efforts are fast, auto, best"):
        Labeler(tasks=["intent"], effort="quick")
