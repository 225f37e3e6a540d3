from pathlib import Path

import pytest

from subtone_schemas.loading import load_settings
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.models.task_sections import unused_section_warnings
from tests.support.cli import invoke, write_lines


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        ("[tasks.intnet]\nseed = 1", "did you mean [tasks.intent]?"),
        ("[tasks.INTENT]\nseed = 1", "did you mean [tasks.intent]?"),
        ("[tasks.queue]\nmin_confidence = 0", "perspective, subjectivity"),
    ],
)
def test_a_table_that_seems_meant_for_another_task_gets_a_warning(content, ending):
    Path("subtone.toml").write_text(content)
    (warning,) = unused_section_warnings(load_settings())
    assert warning.endswith(ending)


def test_a_task_that_is_yet_to_be_trained_gets_none():
    tasks = {"queue": {"seed": 1}, "intents": {"effort": "fast"}, "new": {"effort": "fast"}, "change": {"seed": 1}}
    settings = load_settings(tasks=tasks, kinds={"text": {"tasks": ["intents"]}})
    assert unused_section_warnings(settings, new_tasks=["new"]) == []


def test_label_and_the_worker_warn(caplog):
    Path("subtone.toml").write_text("[tasks.intnet]\nmin_confidence = 0.9")
    invoke("label", write_lines("a.jsonl", [{"title": "How do I reset my router?"}]), "--task", "intent")
    make_worker(load_settings(), ["intent"])
    assert caplog.text.count("did you mean [tasks.intent]?") == 2
