import random

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_workers.runtime.models.store import ModelStore
from tests.support.cli import invoke, write_lines
from tests.support.texts import noisy_records, records


@pytest.fixture
def store():
    return ModelStore(load_settings().model_store_location)


def train(rows, *flags):
    linear = ("--recipe", "linear", "--teacher", "none")
    invoke("train", write_lines("labels.jsonl", rows), "--task", "desk", "--kind", "question", *linear, *flags)


def relabeled(rows, share, labels=("food", "sport")):
    draw = random.Random(0)
    changed = []
    for row in rows:
        label = row["label"]
        if draw.random() < share:
            label = draw.choice(labels)
        changed.append(row | {"label": label})
    return changed


def test_a_model_at_chance_is_stored_but_live_only_if_forced(store):
    shuffled = relabeled(records(200), 1)
    with pytest.raises(SubtoneError, match=r"not clearly better than chance.*--force"):
        train(shuffled)
    assert (store.state("desk").live, len(store.versions("desk"))) == (None, 1)
    with pytest.raises(SubtoneError, match=f"desk has no live model: its version {store.versions('desk')[0]} is"):
        invoke("label", "labels.jsonl", "--task", "desk")
    train(shuffled, "--force")
    assert store.state("desk").live


SWAPPED = {"food": "sport", "sport": "food"}
WORSE = {
    "other labels": (records(90, ("food", "travel")), "other labels"),
    "one more label": (records(90, ("food", "sport", "travel")), "other labels"),
    "few new texts": (noisy_records(200, seed=1), "clearly worse"),
    "few of the same texts": (noisy_records(200, seed=0), "clearly worse"),
    "spoiled labels": (relabeled(noisy_records(1500, seed=0), 0.4), "clearly worse"),
    "swapped labels": ([row | {"label": SWAPPED[row["label"]]} for row in noisy_records(1500, 1)], "clearly worse"),
}


def test_a_live_model_is_replaced_by_its_equal_and_by_no_worse_one(store):
    train(noisy_records(1500, seed=0))
    live = store.state("desk").live
    for rows, objection in WORSE.values():
        with pytest.raises(SubtoneError, match=objection):
            train(rows)
        assert store.state("desk").live == live
    for rows in (noisy_records(1500, seed=0), noisy_records(1900, seed=0), noisy_records(1900, seed=1)):
        train(rows)
    assert len(store.state("desk").earlier) == 3


def test_a_label_that_is_never_predicted_is_called_out(caplog):
    rare = [row | {"label": "rare"} for row in records(10, seed=1)]
    train(records(300) + rare)
    assert "The label rare, with 10 examples, is never predicted" in caplog.text
    assert "balanced=true" in caplog.text
