import random

import pytest

from subtone_schemas.events import Question
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.release.rebuild import run
from subtone_training.release.trainers.classifier.rebuild import retraining
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore
from tests.support.archives import NOW, add, add_with_feedback
from tests.support.cli import write_lines
from tests.support.texts import articles_by_outlet, records


@pytest.fixture
def archive():
    return Archive(load_settings().archive_location)


@pytest.fixture
def store():
    return ModelStore(load_settings().model_store_location)


def rebuild(*base, task="desk", **options):
    linear = {"kind": "question", "recipe": "linear", "teacher": "none"}
    return run.rebuild(task, load_settings(tasks={task: linear | options}), base)


def test_feedback_makes_a_model_and_then_there_is_nothing_new(archive, store):
    add_with_feedback(archive, records(300), "desk")
    add(archive, {"unlabeled": "Does anyone label me?"}, offset=999)
    assert rebuild().outcome == "promoted"
    entry = store.state("desk")
    assert entry.figures["auc"] > 0.99
    assert store.manifest("desk", entry.live).data.unlabeled == 1
    assert rebuild().outcome == "nothing_new"
    assert store.versions("desk") == [entry.live]


def test_shuffled_labels_are_refused_and_the_decision_is_recorded(archive, store):
    draw = random.Random(0)
    shuffled = [row | {"label": draw.choice(["informational", "conversational"])} for row in records(600)]
    add_with_feedback(archive, shuffled, "intent")
    outcome, message = rebuild(task="intent")
    assert outcome == "refused"
    assert "not clearly above chance" in message
    assert (store.state("intent").action, store.state("intent").live) == ("refuse", None)


def test_our_own_labels_and_another_tasks_feedback_teach_nothing(archive, store):
    examples = records(300)
    add_with_feedback(archive, examples, "another")
    table = tables.labeled("question")
    columns = {name: [None] * 300 for name in table.fields} | {"task": ["desk"] * 300}
    columns["id"] = [row["id"] for row in examples]
    columns["label"] = [row["label"] for row in examples]
    archive.append(table, table.rows(columns, [Position(NOW, 0, 0)] * 300))
    assert rebuild().outcome == "too_few_labels"
    assert store.versions("desk") == []


def test_a_forgotten_record_is_left_out_of_base_files_too(archive, store):
    examples = records(400)
    upkeep.forget(archive, "question", [row["id"] for row in examples[:200]])
    assert rebuild(write_lines("base.jsonl", examples)).outcome == "promoted"
    forgotten = Dataset.of((Question(title=row["title"], body=row["body"]), row["label"]) for row in examples[:200])
    assert not seen_keys(store.bundle("desk", store.state("desk").live)) & set(forgotten.keys)


def test_outlets_give_labels_through_the_sides(archive, store):
    sides = {"food": ["Gourmet Gazette", "Daily Dish"], "sport": ["Arena Times", "Pitch Post"]}
    events = [event for event, _ in articles_by_outlet(sides, 60)]
    table = tables.raw("article")
    for number, event in enumerate(events):
        event.id = str(number)
        event.outlet = event.outlet.upper()
    archive.append(table, tables.struct_rows(table, events, [Position(NOW, 0, 0)] * len(events)))
    assert rebuild(task="perspective", kind="article", sides=sides).outcome == "promoted"
    assert store.manifest("perspective", store.state("perspective").live).labels == ("food", "sport")


def test_a_rebuild_that_was_overtaken_does_not_promote(archive, store, monkeypatch):
    add_with_feedback(archive, records(300), "desk")
    train = retraining.train_classifier

    def train_while_another_promotes(validator):
        store.record("desk", "promote", "other")
        return train(validator)

    monkeypatch.setattr(retraining, "train_classifier", train_while_another_promotes)
    assert "the live model changed" in rebuild().message
    assert store.state("desk").live == "other"
