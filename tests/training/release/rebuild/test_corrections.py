import random

import pytest

from benchmarks.corrections import Deployment
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_training.release.rebuild.run import rebuild
from subtone_training.release.trainers.registry import open_trainer
from subtone_workers.runtime.archive import upkeep
from subtone_workers.runtime.archive.examples import examples_table
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore
from tests.support.archives import NOW, add_with_feedback
from tests.support.cli import invoke, write_lines
from tests.support.texts import noisy_records, records, sentence

LINEAR = {"kind": "question", "recipe": "linear", "teacher": "none"}


def everyone(record):
    return True


def accuracy(deployment, fresh):
    return deployment.quality_on(fresh).accuracy


def on_travel(count, seed, label="food"):
    """Texts on a new subject, whose few known words mislead the model."""
    draw = random.Random(seed)
    bodies = (f"{sentence(draw, 'travel')} {sentence(draw, 'sport', 4)}" for _ in range(count))
    return [{"id": f"t{seed}-{number}", "body": body, "label": label} for number, body in enumerate(bodies)]


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "subtone.toml").write_text('[tasks.desk]\nrecipe = "linear"')
    (tmp_path / "home").mkdir()
    return Deployment(tmp_path / "home", "desk", "none")


def drop_examples():
    """As in a model that an earlier release trained."""
    archive = Archive(load_settings().archive_location)
    for name in archive.files(examples_table("question")):
        archive.folder.delete(name)


@pytest.mark.parametrize(("has_examples", "others_archived"), [(True, 0), (False, 1), (False, 0.05), (False, 0)])
def test_rebuilds_on_the_models_own_mistakes_never_make_it_worse(desk, has_examples, others_archived):
    desk.train(noisy_records(300, seed=0))
    if not has_examples:
        drop_examples()
    fresh = noisy_records(1500, seed=1)
    before = accuracy(desk, fresh)
    assert 0.65 < before < 0.85
    for seed in (2, 3):
        assert desk.stream(noisy_records(1500, seed), everyone, others_archived) > 100
        desk.rebuild()
        assert accuracy(desk, fresh) >= before - 0.005
    if others_archived == 1:
        assert accuracy(desk, fresh) > before + 0.03


@pytest.mark.parametrize(
    ("has_examples", "others_archived", "share_corrected"),
    [(True, 0, 1), (True, 1, 0.3), (False, 1, 1)],
)
def test_a_systematic_error_is_mended_and_stays_so(desk, has_examples, others_archived, share_corrected):
    desk.train(records(200))
    if not has_examples:
        drop_examples()
    assert accuracy(desk, on_travel(100, 9) + records(2)) < 0.2
    draw = random.Random(0)
    desk.stream(records(400, seed=1) + on_travel(150, 1), lambda _: draw.random() < share_corrected, others_archived)
    assert desk.rebuild() == "promoted"
    assert desk.rebuild() == "nothing_new"
    music = [row | {"body": f"violin concert {row['title']}"} for row in records(200, ("food",), seed=2)]
    music = [row | {"label": "sport"} for row in music]
    desk.stream(records(400, seed=3) + music[:100], everyone, others_archived)
    assert desk.rebuild() == "promoted"
    for fresh in (on_travel(100, 9), music[100:], records(200, seed=9)):
        assert accuracy(desk, fresh + records(2)) > 0.9


@pytest.mark.parametrize("others_archived", [0, 0.05])
def test_corrections_of_only_one_label_do_not_tilt_the_model(desk, others_archived):
    desk.train(noisy_records(300, seed=0))
    fresh = noisy_records(1500, seed=1)
    before = accuracy(desk, fresh)
    desk.stream(noisy_records(2500, seed=2), lambda record: record["label"] == "food", others_archived)
    desk.rebuild()
    assert accuracy(desk, fresh) >= before - 0.005


def test_corrections_with_some_confirmations_do_not_make_the_model_worse(desk):
    desk.train(noisy_records(300, seed=0))
    drop_examples()
    fresh = noisy_records(1500, seed=1)
    before = accuracy(desk, fresh)
    stream = noisy_records(3000, seed=2)
    desk.stream(stream, everyone, 0)
    confirmations = [row | {"title": ""} for row in stream[:200]]
    add_with_feedback(Archive(load_settings().archive_location), confirmations, "desk")
    desk.rebuild()
    assert accuracy(desk, fresh) >= before - 0.005


def test_a_starter_model_learns_corrections_and_keeps_its_other_answers(tmp_path):
    intent = Deployment(tmp_path / "home", "intent", "none")
    draw = random.Random(0)
    forms = {"informational": "How do I install", "conversational": "What is your favorite"}

    def questions(count, forms):
        for number in range(count):
            label = list(forms)[number % len(forms)]
            subject = " ".join(f"thing{draw.randrange(300)}" for _ in range(3))
            yield {"id": draw.random(), "title": f"{forms[label]} {subject}?", "label": label}

    poll = {"conversational": "Poll night, how do I install"}
    intent.stream([*questions(400, forms), *questions(60, poll)], everyone, 1)
    assert intent.rebuild() == "promoted"
    assert accuracy(intent, [*questions(100, forms), *questions(100, poll)]) > 0.97


def test_erasure_reaches_the_examples_that_train_kept(desk):
    examples = records(60)
    desk.train(examples)
    archive = Archive(load_settings().archive_location)
    upkeep.forget(archive, "question", [examples[0]["id"]])
    archive.add_erasures("question", [examples[1]["id"]], [Position(NOW, 0, 0)])
    kept = open_trainer("desk", load_settings()).task.live_examples()
    assert sorted(event.id for event, _ in kept) == sorted(row["id"] for row in examples[2:])


def test_a_rollback_outlasts_an_erasure_and_lasts_until_a_label_is_new(desk):
    examples = records(60)
    desk.train(examples)
    archive = Archive(load_settings().archive_location)
    store = ModelStore(load_settings().model_store_location)
    desk.stream(records(100, seed=1), everyone, 1)
    corrections = [row | {"title": ""} for row in on_travel(60, 1)]
    add_with_feedback(archive, corrections[1:], "desk")
    assert desk.rebuild() == "promoted"
    restored = store.record("desk", "rollback", None).live
    for erased in (examples[0], corrections[1]):
        upkeep.forget(archive, "question", [erased["id"]])
        assert desk.rebuild() == "nothing_new"
    assert store.state("desk").live == restored
    add_with_feedback(archive, corrections[:1], "desk")
    assert desk.rebuild() == "promoted"


def test_a_rebuild_notices_new_settings_and_only_those(desk):
    desk.train(records(120))
    assert desk.rebuild() == "nothing_new"
    stricter = load_settings(tasks={"desk": LINEAR | {"min_confidence": 0.9}})
    assert rebuild("desk", stricter, []).outcome == "promoted"
    assert desk.live.manifest.abstention.min_confidence == 0.9
    assert rebuild("desk", stricter, []).outcome == "nothing_new"


def test_a_rebuild_need_not_repeat_the_flags_of_train():
    flags = ("--task", "desk", "--kind", "question", "--recipe", "linear", "--teacher", "none", "--set", "folds=2")
    invoke("train", write_lines("labels.jsonl", records(60)), *flags)
    assert rebuild("desk", load_settings(tasks={"desk": {"teacher": "none"}}), []).outcome == "nothing_new"
    assert rebuild("desk", load_settings(tasks={"desk": LINEAR | {"balanced": True}}), []).outcome == "promoted"


def test_a_teacher_is_no_new_setting_for_a_linear_model():
    flags = ("--task", "desk", "--kind", "question", "--recipe", "linear", "--set", "folds=2")
    invoke("train", write_lines("labels.jsonl", records(60)), *flags)
    assert rebuild("desk", load_settings(tasks={"desk": {"teacher": "none"}}), []).outcome == "nothing_new"


def test_a_starter_model_takes_new_rules_for_abstaining():
    settings = load_settings(tasks={"intent": {"min_confidence": 0.9}})
    assert [rebuild("intent", settings, []).outcome for _ in range(2)] == ["promoted", "nothing_new"]
    store = ModelStore(settings.model_store_location)
    assert store.manifest("intent", store.state("intent").live).abstention.min_confidence == 0.9
