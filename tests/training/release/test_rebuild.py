import random

import numpy as np
import pytest

from subtone_schemas.events import Question
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.served import seen_keys
from subtone_training.release import gate
from subtone_training.release import rebuild as rebuilding
from subtone_training.release.pipeline import Training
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
    return rebuilding.rebuild(
        task, load_settings(tasks={task: {"kind": "question", "recipe": "linear", "teacher": "none"} | options}), base
    )


def test_feedback_makes_a_model_and_then_there_is_nothing_new(archive, store):
    add_with_feedback(archive, records(300), "desk")
    add(archive, {"unlabeled": "Does anyone label me?"}, offset=999)
    assert rebuild()[0] == "promoted"
    entry = store.state("desk")
    assert entry.figures["auc"] > 0.99
    assert store.manifest("desk", entry.live).data.unlabeled == 1
    assert rebuild()[0] == "nothing_new"
    assert store.versions("desk") == [entry.live]


def test_shuffled_labels_are_refused_and_the_decision_is_recorded(archive, store):
    draw = random.Random(0)
    add_with_feedback(
        archive, [each | {"label": draw.choice(["informational", "conversational"])} for each in records(600)], "intent"
    )
    outcome, message = rebuild(task="intent")
    assert outcome == "refused"
    assert "not clearly above chance" in message
    assert (store.state("intent").action, store.state("intent").live) == ("refuse", None)


def test_our_own_labels_and_another_tasks_feedback_teach_nothing(archive, store):
    examples = records(300)
    add_with_feedback(archive, examples, "another")
    table = tables.labeled("question")
    columns = {name: [None] * 300 for name in table.fields} | {"task": ["desk"] * 300}
    columns |= {name: [each[name] for each in examples] for name in ("id", "label")}
    archive.append(table, table.rows(columns, [Position(NOW, 0, 0)] * 300))
    assert rebuild()[0] == "too_few_labels"
    assert store.versions("desk") == []


def test_a_forgotten_record_is_left_out_of_base_files_too(archive, store):
    examples = records(400)
    upkeep.forget(archive, "question", [each["id"] for each in examples[:200]])
    assert rebuild(write_lines("base.jsonl", examples))[0] == "promoted"
    forgotten = Dataset.of((Question(title=each["title"], body=each["body"]), each["label"]) for each in examples[:200])
    assert not seen_keys(store.bundle("desk", store.state("desk").live)) & set(forgotten.keys)


def test_outlets_give_labels_through_the_sides(archive, store):
    sides = {"food": ["Gourmet Gazette", "Daily Dish"], "sport": ["Arena Times", "Pitch Post"]}
    events, table = [event for event, _ in articles_by_outlet(sides, each=60)], tables.raw("article")
    for number, event in enumerate(events):
        event.id, event.outlet = str(number), event.outlet.upper()
    archive.append(table, tables.struct_rows(table, events, [Position(NOW, 0, 0)] * len(events)))
    assert rebuild(task="perspective", kind="article", sides=sides)[0] == "promoted"
    assert store.manifest("perspective", store.state("perspective").live).labels == ("food", "sport")


def test_a_rebuild_that_was_overtaken_does_not_promote(archive, store, monkeypatch):
    add_with_feedback(archive, records(300), "desk")
    train = Training.train

    def train_while_another_promotes(training):
        store.record("desk", "promote", "other")
        return train(training)

    monkeypatch.setattr(Training, "train", train_while_another_promotes)
    assert "the live model changed" in rebuild()[1]
    assert store.state("desk").live == "other"


def scores(targets, skill, seed, overconfidence=1):
    evidence = np.random.default_rng(seed).normal(skill * (targets - 0.5))
    chance = 1 / (1 + np.exp(-skill * evidence * overconfidence))
    return np.stack([1 - chance, chance], axis=1)


def objections(size, *, skill=2.5, live=2.0, baseline=1.5, overconfidence=1, cost=1.0, seed=0):
    targets = np.arange(size) % 2
    data = Dataset([Question()] * size, targets, ("a", "b"))
    others = scores(targets, baseline, seed + 100), scores(targets, live, seed + 200)
    return " ".join(gate.judge(data, scores(targets, skill, seed, overconfidence), *others, cost).objections)


def test_the_gate_passes_a_better_model_and_names_each_fault():
    assert not objections(1000)
    assert "worse than the live model" in objections(1000, live=3.2)
    assert "worse than the linear baseline" in objections(1000, baseline=3.2)
    assert "not calibrated" in objections(1000, overconfidence=30)
    assert "too slow" in objections(1000, cost=2.5)


def test_a_worse_model_does_not_get_through_by_luck_on_a_small_archive():
    assert all(objections(40, skill=1.7, live=2.0, baseline=0.1, seed=seed) for seed in range(8))
