"""Most of these models are linear and in Hindi or multi-label, so they are cascades that need no student."""

import random

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Feedback, event_type
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_training.data.tagged_files import TaggedFiles
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.release.gate.cascade_on_train import predicted_by
from subtone_training.release.provenance.descriptions import descriptions_files
from subtone_training.release.rebuild.inheritance import inherited_options
from subtone_training.release.rebuild.run import rebuild
from subtone_training.release.train import train
from subtone_training.release.trainers.cascade.rebuild import retraining, teaching
from subtone_training.release.trainers.cascade.rebuild.collected import collect
from subtone_training.release.trainers.registry import open_trainer
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.runner import CascadeRunner
from subtone_workers.core.runners.cascade.student import STUDENT_GRAPH
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore
from tests.support.archives import NOW
from tests.support.cli import invoke, write_lines
from tests.training.release.test_importing import examples as topic_examples
from tests.training.release.test_importing import trained_folder  # noqa: F401

CONSONANTS = "कखगघचछजझटठडढतथदधनपफबभमयरलवशस"
VOWEL_SIGNS = "ािीुूेैोौ"
LABELS = ("खेल", "भोजन", "यात्रा")
MANY_LABELS = tuple(f"topic {number}" for number in range(20))
LINEAR = {"recipe": "linear"}
WITH_A_STUDENT = {"teacher": "none", "epochs": 2, "width": 8, "embedding_size": 16}


def made_up_words(count, seed):
    draw = random.Random(seed)
    return ["".join(draw.choice(CONSONANTS) + draw.choice(VOWEL_SIGNS) for _ in range(3)) for _ in range(count)]


WORDS = {label: made_up_words(100, label) for label in (*LABELS, *MANY_LABELS, "new subject")}


def texts(count, seed, labels=LABELS[:2], purity=0.67, length=12, words=100):
    """A text's words are its label's with the chance `purity`, and otherwise another label's."""
    draw = random.Random(seed)
    made = []
    for number in range(count):
        label = labels[number % len(labels)]
        others = [other for other in labels if other != label]
        sources = [label if draw.random() < purity else draw.choice(others) for _ in range(length)]
        text = " ".join(draw.choice(WORDS[source][:words]) for source in sources)
        made.append({"id": f"{seed}-{number}", "text": text, "labels": [label]})
    return made


def with_several_labels(count, seed):
    draw = random.Random(seed)
    made = []
    for number in range(count):
        labels = draw.sample(LABELS, number % 3)
        words = [word for source in (*labels, "new subject") for word in draw.sample(WORDS[source], 3)]
        made.append({"id": f"{seed}-{number}", "text": " ".join(words), "labels": labels})
    return made


def on_a_new_subject(count, seed):
    """Their few known words are of the first label, and they belong to the second."""
    draw = random.Random(seed)
    made = []
    for number in range(count):
        words = [*draw.sample(WORDS["new subject"][:8], 4), *draw.sample(WORDS[LABELS[0]][:10], 2)]
        made.append({"id": f"new-{seed}-{number}", "text": " ".join(words), "labels": [LABELS[1]]})
    return made


def easy_texts(count, seed):
    return texts(count, seed, purity=1, length=4, words=10)


class Desk:
    def __init__(self, **options):
        self.options = options
        self.archive = Archive(load_settings().archive_location)
        self.store = ModelStore(load_settings().model_store_location)

    @property
    def live(self):
        return self.store.bundle("desk", self.store.state("desk").live)

    def train(self, records, **flags):
        settings = load_settings(tasks={"desk": self.options | flags})
        train("desk", settings, write_lines("train.jsonl", records), force=True, flags=flags)
        assert self.live.manifest.runner == "cascade"
        return self

    def stream(self, records, with_feedback=()):
        events = [event_type("text")(id=record["id"], body=record["text"]) for record in records]
        self._append(tables.raw("text"), events)
        feedback = [Feedback(record["id"], "desk", labels=record["labels"]) for record in with_feedback]
        self._append(tables.FEEDBACK, feedback)

    def rebuild(self, *base, **options):
        return rebuild("desk", load_settings(tasks={"desk": self.options | options}), base).outcome

    def mistakes(self, records):
        labels = self.live.manifest.labels
        events = [event_type("text")(body=record["text"]) for record in records]
        predicted = predicted_by(CascadeRunner(self.live), events, labels).tolist()
        truth = [[label in record["labels"] for label in labels] for record in records]
        return [record for record, ours, right in zip(records, predicted, truth, strict=True) if ours != right]

    def accuracy(self, records):
        return 1 - len(self.mistakes(records)) / len(records)

    def teacher_share(self, records):
        return CascadeRunner(self.live).answer([record["text"] for record in records]).is_from_teacher.mean()

    def _append(self, table, structs):
        if structs:
            self.archive.append(table, tables.struct_rows(table, structs, [Position(NOW, 0, 0)] * len(structs)))


@pytest.fixture(autouse=True)
def few_altered_copies(monkeypatch):
    monkeypatch.setattr("subtone_training.recipes.cascade.student._MOST_COPIES", 1000)


def test_the_archived_stream_makes_it_faster_once_and_a_rollback_holds_until_there_is_more():
    desk = Desk(**WITH_A_STUDENT).train(easy_texts(20, seed=0))
    first = desk.live.manifest.version
    fresh = easy_texts(300, seed=9)
    assert desk.teacher_share(fresh) == 1
    desk.stream(easy_texts(100, seed=1))
    assert desk.rebuild() == "nothing_new"

    stream = easy_texts(700, seed=2)
    desk.stream(stream)
    assert desk.rebuild() == "promoted"
    assert desk.teacher_share(fresh) < 0.3
    assert desk.accuracy(fresh) > 0.99
    assert desk.store.state("desk").figures["live_encoder_share"] == 1

    desk.store.record("desk", "rollback", None)
    upkeep.forget(desk.archive, "text", [record["id"] for record in stream[:50]])
    desk.stream(easy_texts(100, seed=3))
    assert desk.rebuild(min_confidence=0.9, effort="fast", thresholds={LABELS[0]: 0.5}) == "nothing_new"
    assert desk.live.manifest.version == first
    desk.stream(easy_texts(300, seed=4))
    assert desk.rebuild() == "promoted"


def test_a_student_that_would_cost_quality_is_refused_and_not_tried_again(monkeypatch):
    teach = teaching.teach_on_unlabeled

    def teach_nothing_and_trust_it(*materials):
        monkeypatch.setattr("subtone_training.recipes.cascade.student.distill", lambda network, *_: network.eval())
        student = teach(*materials)
        return student._replace(handoff=student.handoff._replace(min_certainty=0))

    monkeypatch.setattr(teaching, "teach_on_unlabeled", teach_nothing_and_trust_it)
    desk = Desk(**WITH_A_STUDENT).train(easy_texts(20, seed=0))
    desk.stream(easy_texts(700, seed=1))
    assert desk.rebuild() == "refused"
    assert "by its teacher's scores, it loses" in desk.store.state("desk").note
    assert desk.rebuild() == "nothing_new"


def test_a_linear_model_gets_no_student_even_if_the_flag_is_not_repeated():
    desk = Desk().train(easy_texts(20, seed=0), **LINEAR)
    desk.stream(easy_texts(700, seed=1))
    assert desk.rebuild() == "nothing_new"
    assert desk.rebuild(seed=1) == "promoted"
    assert desk.live.manifest.recipe == "linear"
    assert STUDENT_GRAPH not in desk.live.files


@pytest.mark.parametrize(
    ("one_other_archived_in", "labels_corrected"), [(1, LABELS), (20, LABELS), (0, LABELS), (1, LABELS[:1])]
)
def test_a_rebuild_on_its_own_mistakes_never_makes_it_worse(one_other_archived_in, labels_corrected):
    desk = Desk(**LINEAR).train(texts(150, seed=0))
    fresh = texts(1500, seed=1)
    before = desk.accuracy(fresh)
    assert 0.65 < before < 0.85
    stream = texts(1500, seed=2)
    corrections = [record for record in desk.mistakes(stream) if record["labels"][0] in labels_corrected]
    others = stream[::one_other_archived_in] if one_other_archived_in else []
    desk.stream([*corrections, *others], with_feedback=corrections)
    desk.rebuild()
    assert desk.accuracy(fresh) >= before - 0.005
    if (one_other_archived_in, labels_corrected) == (1, LABELS):
        assert desk.accuracy(fresh) > before + 0.03


def test_feedback_on_the_texts_of_one_label_does_not_tilt_it():
    desk = Desk(**LINEAR).train(texts(150, seed=0))
    fresh = texts(1500, seed=1)
    before = desk.accuracy(fresh)
    stream = texts(1000, seed=2)
    desk.stream(stream, with_feedback=stream[:600:2])
    desk.rebuild()
    assert desk.accuracy(fresh) >= before - 0.005


@pytest.mark.parametrize("make", [lambda count, seed: texts(count, seed, LABELS), with_several_labels])
def test_a_fair_sample_of_labels_teaches_a_model_with_few_examples_a_lot(make):
    desk = Desk(**LINEAR).train(make(21, 0))
    fresh = make(500, 1)
    before = desk.accuracy(fresh)
    stream = make(900, 2)
    desk.stream(stream, with_feedback=stream[:300])
    assert desk.rebuild() == "promoted"
    assert desk.accuracy(fresh) > before + 0.15
    assert desk.rebuild() == "nothing_new"


def test_a_systematic_error_is_mended_in_both_tiers_and_a_rollback_outlasts_an_erasure():
    desk = Desk(**WITH_A_STUDENT).train(easy_texts(40, seed=0))
    assert desk.accuracy(on_a_new_subject(100, seed=9)) < 0.2
    errors = on_a_new_subject(150, seed=1)
    desk.stream(easy_texts(550, seed=1) + errors, with_feedback=errors[:75])
    assert desk.rebuild() == "promoted"
    fresh = on_a_new_subject(100, seed=9) + easy_texts(100, seed=9)
    assert desk.accuracy(fresh) > 0.95
    assert desk.teacher_share(fresh) < 1

    desk.store.record("desk", "rollback", None)
    upkeep.forget(desk.archive, "text", [errors[0]["id"]])
    assert desk.rebuild() == "nothing_new"


def on_many_topics(count, seed):
    return texts(count, seed, MANY_LABELS, purity=0.8, length=6, words=40)


def test_a_few_corrections_spread_over_many_labels_are_learned_in_each_rebuild():
    desk = Desk(**LINEAR).train(on_many_topics(100, seed=0))
    fresh = on_many_topics(1500, seed=9)
    for seed in (1, 2):
        before = desk.accuracy(fresh)
        stream = on_many_topics(800, seed)
        desk.stream(stream, with_feedback=desk.mistakes(stream)[:60])
        assert desk.rebuild() == "promoted"
        assert desk.accuracy(fresh) > before + 0.02


@pytest.mark.parametrize("fault", ["random", "all one label", "labels swapped"])
def test_false_feedback_over_many_labels_is_refused(fault):
    desk = Desk(**LINEAR).train(on_many_topics(200, seed=0))
    stream = on_many_topics(1000, seed=1)
    draw = random.Random(0)
    feedback = {
        "random": [record | {"labels": [draw.choice(MANY_LABELS)]} for record in stream[:100]],
        "all one label": [record | {"labels": [MANY_LABELS[0]]} for record in stream[:100]],
        "labels swapped": [record | {"labels": [MANY_LABELS[1]]} for record in stream[:: len(MANY_LABELS)]],
    }
    desk.stream(stream, with_feedback=feedback[fault])
    assert desk.rebuild() == "refused"


@pytest.mark.parametrize("make", [lambda count, seed: texts(count, seed, LABELS), with_several_labels])
def test_a_large_fair_sample_trains_it_anew(make, monkeypatch):
    monkeypatch.setattr(retraining, "_MANY_LABELS", 200)
    desk = Desk().train(make(60, 0), **LINEAR)
    fresh = make(500, 1)
    before = desk.accuracy(fresh)
    stream = make(400, 2)
    desk.stream(stream, with_feedback=stream[:300])
    assert [desk.rebuild(), desk.rebuild()] == ["promoted", "nothing_new"]
    assert "trained anew on 360 examples" in desk.store.state("desk").note
    assert desk.accuracy(fresh) > before + 0.1


def test_feedback_with_a_new_label_is_learned_once_train_has_added_the_label(caplog):
    examples = texts(60, seed=0)
    desk = Desk(**LINEAR).train(examples)
    stream = texts(600, seed=1, labels=LABELS)
    desk.stream(stream, with_feedback=stream[:300])
    desk.rebuild()
    assert LABELS[2] not in desk.live.manifest.labels
    assert f"such as '{LABELS[2]}'. `subtone train --force` adds one" in caplog.text

    desk.train([*examples, *texts(9, seed=2, labels=LABELS)])
    assert desk.rebuild() == "promoted"
    assert desk.accuracy(texts(600, seed=9, labels=LABELS)[2::3]) > 0.7


def test_a_cascade_keeps_the_teacher_that_was_only_a_flag():
    Desk(recipe="cascade", epochs=1, width=8, embedding_size=16).train(easy_texts(20, seed=0), teacher="none")
    for options, teacher in [({}, "none"), ({"recipe": "cascade"}, "none"), ({"teacher": "other"}, "other")]:
        assert inherited_options(open_trainer("desk", load_settings(tasks={"desk": options})).task).teacher == teacher


def test_a_classifier_keeps_the_recipe_that_was_only_a_flag_through_several_rebuilds():
    rows = [{"text": text, "label": label} for text, label in topic_examples(120, 0)]
    invoke("train", write_lines("train.jsonl", rows), "--task", "desk", "--recipe", "linear")
    desk = Desk()
    for seed in (1, 2):
        assert desk.rebuild(seed=seed) == "promoted"
        assert (desk.live.manifest.runner, desk.live.manifest.recipe) == ("classifier", "linear")
        assert inherited_options(open_trainer("desk", load_settings(tasks={"desk": {}})).task).recipe == "linear"


def test_training_anew_keeps_a_label_that_has_only_its_description(tmp_path):
    descriptions = {label: " ".join(WORDS[label]) for label in LABELS}
    path = tmp_path / "labels.toml"
    path.write_text("\n".join(f'"{label}" = "{text}"' for label, text in descriptions.items()))
    desk = Desk(**LINEAR).train(texts(60, seed=0), labels=path)
    live = Bundle.seal(desk.live.manifest, {**desk.live.files, **descriptions_files(descriptions)})
    task = open_trainer("desk", load_settings(tasks={"desk": LINEAR})).task
    collected = collect(task, TaggedFiles([], [], False), {})
    assert retraining.retrain(task, live, collected, has_new_settings=True).passes


def test_feedback_with_a_label_that_the_task_lacks_is_nothing_new():
    desk = Desk(**LINEAR).train(with_several_labels(30, seed=0))
    stream = [record | {"labels": [*record["labels"], "typo"]} for record in with_several_labels(60, seed=1)]
    desk.stream(stream, with_feedback=stream)
    assert desk.rebuild() == "nothing_new"


def test_with_no_live_model_feedback_trains_one_unless_it_is_at_chance():
    desk = Desk(**LINEAR)
    stream = with_several_labels(150, seed=1)
    draw = random.Random(0)
    desk.stream(stream, with_feedback=[record | {"labels": draw.sample(LABELS, 2)} for record in stream])
    assert [desk.rebuild(), desk.rebuild()] == ["refused", "nothing_new"]
    upkeep.forget(desk.archive, "text", [record["id"] for record in stream])
    stream = with_several_labels(300, seed=2)
    desk.stream(stream, with_feedback=stream)
    assert [desk.rebuild(), desk.rebuild()] == ["promoted", "nothing_new"]
    assert desk.live.manifest.is_multi_label
    assert desk.accuracy(with_several_labels(200, seed=9)) > 0.7


def test_base_files_and_new_settings_train_anew_without_what_was_erased():
    examples = texts(60, seed=0)
    desk = Desk(**LINEAR).train(examples)
    base = texts(300, seed=1)
    upkeep.forget(desk.archive, "text", [examples[0]["id"], base[0]["id"]])
    path = write_lines("base.jsonl", base)
    assert desk.rebuild(path) == "promoted"
    assert "trained anew" in desk.store.state("desk").note
    assert len(seen_keys(desk.live)) == 358
    assert desk.rebuild(path) == "nothing_new"
    assert desk.rebuild(seed=1) == "too_few_labels"
    assert [desk.rebuild(path, seed=1), desk.rebuild(path, seed=1)] == ["promoted", "nothing_new"]


def test_a_recipe_of_another_runner_is_left_to_train():
    desk = Desk(**LINEAR).train(easy_texts(20, seed=0))
    with pytest.raises(SubtoneError, match="use `subtone train` for that change"):
        desk.rebuild(recipe="distill")


def test_an_imported_model_gets_a_student_and_learns_from_feedback(trained_folder):  # noqa: F811
    def topics(count, seed):
        numbered = enumerate(topic_examples(count, seed))
        return [{"id": f"{seed}-{number}", "text": text, "labels": [label]} for number, (text, label) in numbered]

    def about_a_stadium(records):
        return [record | {"text": f"stadium cake {record['text']}", "labels": ["Sport"]} for record in records]

    invoke("models", "import", trained_folder, "--task", "desk")
    desk = Desk(epochs=2, width=8, embedding_size=16)
    desk.stream(topics(700, seed=1))
    assert desk.rebuild() == "promoted"
    assert desk.teacher_share(topics(100, seed=9)) < 0.5
    assert b"has its own license" in desk.live.files["README.md"]

    errors = desk.mistakes(about_a_stadium(topics(150, seed=2)))
    desk.stream(errors, with_feedback=errors)
    assert desk.rebuild() == "promoted"
    assert desk.accuracy(about_a_stadium(topics(100, seed=8)) + topics(100, seed=9)) > 0.9
