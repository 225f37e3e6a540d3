"""From a user's file to served labels. The texts are made up."""

import json
import random
from pathlib import Path

import huggingface_hub
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_training.recipes.cascade.pretrained import ENGLISH
from subtone_training.release.provenance.descriptions import descriptions_in
from subtone_workers import Labeler
from subtone_workers.runtime.models.store import ModelStore
from tests.support.cli import invoke, json_lines, write_lines
from tests.support.servers import require
from tests.support.texts import TOPICS, sentence

QUICK = ("--teacher", "none", "--set", "epochs=3")
ALPHABETS = {
    "Chinese": "天气雨雪风云晴阴冷热音乐歌曲唱听播放钟闹醒早",
    "Thai": "กขคงจฉชซญดตถทนบปผพฟมยร",
}


@pytest.fixture(scope="module")
def english_encoder():
    try:
        huggingface_hub.hf_hub_download(ENGLISH, "config.json")
    except (OSError, huggingface_hub.errors.HfHubHTTPError):
        require(f"needs the model {ENGLISH}")


@pytest.fixture(autouse=True)
def _few_copies(monkeypatch):
    monkeypatch.setattr("subtone_training.recipes.cascade.student._COPIES_PER_TEXT", 2)


def train(rows, *flags):
    invoke("train", write_lines("examples.jsonl", rows), "--task", "tags", *flags)
    return ModelStore(load_settings().model_store_location).live_manifest("tags")


def results(texts, **task_settings):
    labeler = Labeler("text", ["tags"], settings=load_settings(tasks={"tags": task_settings}))
    return [event.labels["tags"] for event in labeler.label([{"text": text} for text in texts])]


def accuracy(rows, **task_settings):
    found = results([row["text"] for row in rows], min_confidence=0, **task_settings)
    return sum(result.label == row["label"] for result, row in zip(found, rows, strict=True)) / len(rows)


def topic_rows(count, seed=0):
    draw = random.Random(seed)
    labels = [list(TOPICS)[number % len(TOPICS)] for number in range(count)]
    return [{"text": sentence(draw, label), "label": label} for label in labels]


def noisy_rows(count, seed):
    """A text's words lean to its label, so that every model errs on some texts and is sure of others."""
    draw = random.Random(seed)
    rows = []
    for number in range(count):
        side = number % 2
        numbers = [2 * draw.randrange(40) + (side if draw.random() < 0.75 else 1 - side) for _ in range(9)]
        rows.append({"text": " ".join(f"w{word}" for word in numbers), "label": ("even", "odd")[side]})
    return rows


def test_the_student_answers_what_it_is_sure_of_and_the_cascade_keeps_the_teachers_quality():
    manifest = train(noisy_rows(2500, seed=0), *QUICK)
    fresh = noisy_rows(1000, seed=1)
    texts = [row["text"] for row in fresh] + ["never-seen wörds 你好 " * 300, "..."]
    at_auto, at_fast, at_best = (results(texts, effort=effort) for effort in ("auto", "fast", "best"))

    assert {result.tier for result in at_fast} == {"student"}
    assert {result.tier for result in at_best} == {"encoder"}
    for auto, fast, best in zip(at_auto, at_fast, at_best, strict=True):
        assert auto == (fast if auto.tier == "student" else best)
    share = sum(result.tier == "encoder" for result in at_auto) / len(texts)
    assert 0 < share < 0.5
    assert share == pytest.approx(manifest.scores["encoder_share"], abs=0.1)
    assert accuracy(fresh) > accuracy(fresh, effort="best") - 0.015 > 0.88

    some = [*range(0, 1000, 50), 1000, 1001]
    for effort, in_batch in (("fast", at_fast), ("best", at_best)):
        labeler = Labeler("text", ["tags"], settings=load_settings(effort=effort))
        assert [labeler.label([{"text": texts[row]}])[0].labels["tags"] for row in some] == [
            in_batch[row] for row in some
        ]


@pytest.mark.parametrize(("script", "flags"), [("Chinese", QUICK), ("Thai", ("--recipe", "linear"))])
def test_a_script_without_spaces_is_learned(script, flags):
    def rows(seed):
        draw = random.Random(seed)
        letters = ALPHABETS[script]
        for number in range(240):
            first = number % 20
            noise = draw.choices(letters, k=6)
            text = "".join([*noise[:3], letters[first : first + 2] * 2, *noise[3:]])
            yield {"text": text, "label": f"标签{first}"}

    assert not train(list(rows(seed=0)), *flags).abstention.english_only
    assert accuracy(list(rows(seed=1))) > 0.9


def test_the_student_gives_no_label_to_a_text_of_which_it_knows_nothing():
    rows = [*noisy_rows(200, seed=0), *({"text": f"x{number}", "label": "odd"} for number in range(200))]
    train(rows, *QUICK, "--set", "english_only=false")
    unreadable = ["。。。", "नमस्ते आप कैसे हैं", "абв где жзи клм ноп рст"]
    assert [result.abstained for result in results(unreadable, effort="fast")] == ["uncertain"] * 3
    assert results(["x12345"], effort="fast")[0].label == "odd"


def test_a_text_gets_any_number_of_labels_and_thresholds_change_without_training(capfd):
    def rows(seed):
        draw = random.Random(seed)
        for _ in range(200):
            labels = draw.sample(sorted(TOPICS), draw.randint(1, 2))
            yield {"text": " ".join(sentence(draw, label) for label in labels), "labels": labels}

    train([*rows(seed=0), {"text": "the only one of its sort", "labels": ["rare", "food"]}], *QUICK)
    capfd.readouterr()
    invoke("evaluate", write_lines("new.jsonl", rows(seed=1)), "--task", "tags", "--precision", "0.99", "--json")
    figures = json.loads(capfd.readouterr().out)
    assert figures["micro_f1"] > 0.95
    assert 0 < figures["threshold_sport"] < 1

    text = "the oven and the garlic of dinner with salad for the referee in the stadium after a goal by the coach"
    (usual,) = results([text])
    (strict,) = results([text], thresholds={"food": 1.0, "sport": 0.01})
    assert (sorted(usual.labels), strict.labels, strict.label) == (["food", "sport"], ["sport"], "sport")
    with pytest.raises(SubtoneError, match="thresholds names fod, which the model lacks; did you mean food"):
        results([text], thresholds={"fod": 0.5})


def test_blank_cells_among_lists_of_labels_and_a_column_that_is_not_read_are_named(caplog):
    lines = [f"{row['text']},More words,{row['label']};news" for row in topic_rows(30)]
    Path("tickets.csv").write_text("\n".join(["subject,description,labels", *lines, "Hello,Thank you,"]))
    invoke("train", "tickets.csv", "--task", "tags", "--recipe", "linear", "--force")
    assert "1 records with blank labels count as unlabeled" in caplog.text
    assert "only titles are read. If another column holds the text, name it as `body` under [input.text" in caplog.text
    with pytest.raises(SubtoneError, match="Did you mean tags"):
        invoke("label", "tickets.csv", "--task", "tgas")


def test_a_language_that_few_of_the_examples_are_in_is_not_refused():
    assert train(topic_rows(150), *QUICK).abstention.english_only
    german = [{"text": f"Wir kochen heute {count} Suppen mit frischem Gemüse", "label": "food"} for count in range(4)]
    train([*topic_rows(150), *german], *QUICK)
    assert results(["Wir kochen morgen Suppen mit frischem Gemüse"])[0].label == "food"


def test_evaluate_counts_a_text_that_the_model_refuses_to_score_as_an_error(capfd):
    train(topic_rows(150), *QUICK)
    german = [{"text": "Wir kochen heute Suppen mit frischem Gemüse und essen sie", "label": label} for label in TOPICS]
    rows = [*topic_rows(len(german), seed=1), *german]
    assert results([german[0]["text"]])[0].abstained == "not_english"
    capfd.readouterr()
    invoke("evaluate", write_lines("new.jsonl", rows), "--task", "tags", "--json", "--set", "min_confidence=0.1")
    figures = json.loads(capfd.readouterr().out)
    assert (figures["accuracy"], figures["coverage"], figures["accuracy_when_answered"]) == (0.5, 0.5, 1)


def test_label_names_in_another_language_get_the_multilingual_encoder(monkeypatch):
    def refuse(name):
        raise SubtoneError(name)

    monkeypatch.setattr("subtone_training.release.trainers.cascade.training.load_pretrained", refuse)
    Path("labels.toml").write_text('Rechnung = ""\nLieferung = ""\nKonto = ""')
    with pytest.raises(SubtoneError, match="multilingual"):
        invoke("train", "--task", "tags", "--labels", "labels.toml")


def test_too_few_examples_to_score_give_a_model_and_no_figure(capfd):
    manifest = train(topic_rows(9), *QUICK)
    assert "too few examples to score" in capfd.readouterr().err
    assert "accuracy" not in manifest.scores
    assert accuracy(topic_rows(30, seed=1)) > 0.9


def test_many_copies_of_a_few_texts_give_a_model_and_no_figure(capfd):
    draw = random.Random(0)
    templates = [(" ".join(sentence(draw, label) for _ in range(3)), label) for label in [*TOPICS] * 2]
    rows = [{"text": f"{text} {number}", "label": label} for text, label in templates for number in range(20)]
    assert "accuracy" not in train(rows, *QUICK).scores
    assert "near-copies count once" in capfd.readouterr().err
    assert accuracy(rows) == 1


def test_a_model_at_chance_with_other_labels_or_clearly_worse_is_refused():
    live = train(noisy_rows(400, seed=0), *QUICK).version
    shuffled = [row | {"label": ("even", "odd")[number // 2 % 2]} for number, row in enumerate(noisy_rows(200, 1))]
    swapped = [row | {"label": "odd" if row["label"] == "even" else "even"} for row in noisy_rows(200, 1)]
    for rows, objection in (
        (shuffled, "chance"),
        (topic_rows(60), "adds food.*lacks even"),
        (swapped, "clearly worse"),
    ):
        with pytest.raises(SubtoneError, match=objection):
            train(rows, *QUICK)
    assert results(["w1 w3"])[0].model == live
    assert train(noisy_rows(500, seed=2), *QUICK).version != live


@pytest.mark.parametrize("flags", [QUICK, ("--recipe", "linear")])
def test_the_same_texts_with_their_labels_mapped_wrongly_are_refused(flags):
    rows = topic_rows(90)
    live = train(rows, *flags).version
    rotated = [row | {"label": rows[number - 1]["label"]} for number, row in enumerate(rows)]
    with pytest.raises(SubtoneError, match="how the file's labels were mapped"):
        train(rotated, *flags)
    assert train(rows, *flags).version != live


def test_a_title_and_a_body_are_read_alike_by_every_command(capfd, caplog):
    rows = topic_rows(60)
    lines = [f"{row['text']},Please help,{row['label']}" for row in rows]
    Path("tickets.csv").write_text("\n".join(["Title,Body,Label", *lines, *lines[:5]]))
    invoke("train", "tickets.csv", "--task", "tags", *QUICK)
    labels = [row["label"] for row in rows]
    capfd.readouterr()

    invoke("label", "tickets.csv", "--task", "tags")
    assert [event["labels"]["tags"]["label"] for event in json_lines(capfd.readouterr().out)][:60] == labels
    events = Labeler(tasks=["tags"]).label([{"subject": row["text"], "text": "Please help"} for row in rows])
    assert [event.labels["tags"].label for event in events] == labels
    invoke("evaluate", "tickets.csv", "--task", "tags", "--json")
    assert json.loads(capfd.readouterr().out)["accuracy"] == 1
    assert "trained on 65 of these 65 texts" in caplog.text
    assert "in any record" not in caplog.text


def test_a_threshold_from_evaluate_gives_its_precision_when_it_is_served(capfd):
    train(noisy_rows(300, seed=0), "--recipe", "cascade", *QUICK)
    rows = noisy_rows(400, seed=1)
    evaluate = ("evaluate", write_lines("new.jsonl", rows), "--task", "tags", "--json")
    capfd.readouterr()
    invoke(*evaluate, "--precision", "0.7")
    threshold = json.loads(capfd.readouterr().out)["threshold_odd"]
    assert threshold < 0.4

    served = results([row["text"] for row in rows], thresholds={"ODD": threshold})
    caught = [row["label"] for row, result in zip(rows, served, strict=True) if result.label == "odd"]
    assert len(caught) == sum(result.scores["odd"] >= threshold for result in served if result.scores)
    assert caught.count("odd") / len(caught) >= 0.7
    invoke(*evaluate, "--set", f"thresholds={{odd={threshold}}}")
    assert json.loads(capfd.readouterr().out)["recall_odd"] == pytest.approx(caught.count("odd") / 200)


def test_label_names_alone_label_texts_that_share_no_word_with_them(english_encoder):
    Path("labels.toml").write_text('Billing = "an invoice or a payment"\ncannot_sign_in = ""\nDelivery = ""')
    invoke("train", "--task", "tags", "--labels", "labels.toml")
    store = ModelStore(load_settings().model_store_location)
    card = store.bundle("tags", store.state("tags").live).file("README.md").decode()
    assert "It was given no labeled texts" in card
    assert "| Figure |" not in card
    assert descriptions_in(store.bundle("tags", store.state("tags").live))["cannot_sign_in"] == "cannot sign in"
    # The transformer reads both ends of a text that is longer than its window.
    ending = "My parcel never arrived, and the courier lost the package. " * 15
    long_text = "and so on, " * 3000 + ending
    texts = ["Where is my receipt for the fee?", "I forgot my password", "When will the parcel arrive?", long_text]
    assert [result.label for result in results(texts)] == ["Billing", "cannot_sign_in", "Delivery", "Delivery"]


def test_tuning_on_a_few_examples_learns_what_the_frozen_transformer_overlooks(english_encoder):
    """The label is in the order of two words, which says next to nothing of a text's meaning."""

    def rows(count, seed):
        draw = random.Random(seed)
        for number in range(count):
            first, second = sentence(draw, draw.choice(sorted(TOPICS))).split()[:2]
            orders = {"a": f"from me to {first} {second}", "b": f"to me from {first} {second}"}
            label = "ab"[number % 2]
            yield {"text": orders[label], "label": label}

    manifest = train(list(rows(60, seed=0)), "--set", "epochs=1")
    assert manifest.encoder.is_tuned
    assert accuracy(list(rows(40, seed=1))) > 0.95


def test_a_few_examples_carry_over_to_other_words_and_texts_that_fit_no_label_are_refused(english_encoder):
    subjects = {
        "food": "bread soup chicken cake pasta onions salad".split(),
        "sport": "football tennis basketball hockey boxing baseball rugby".split(),
        "animals": "dogs cats horses lions rabbits wolves bears".split(),
    }
    manifest = train([{"text": text, "label": label} for label, texts in subjects.items() for text in texts])
    assert manifest.encoder.revision
    found = results(["pizza", "volleyball", "tigers"])
    assert [result.label for result in found] == ["food", "sport", "animals"]
    assert {result.tier for result in found} == {"encoder"}

    others = ["renew my mortgage", "the printer is offline", "election results", "a flight to Oslo", "algebra", "rain"]
    assert sum(result.abstained == "uncertain" for result in results(others)) == len(others)
    # They are refused by their scores, so a threshold of the user's still decides.
    assert all(result.label for result in results(others, min_confidence=0))
