from pathlib import Path

import numpy as np
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.tagged_dataset import TaggedDataset, held_out_folds, text_keys
from subtone_training.data.tagged_files import TaggedExample, read_descriptions, read_tagged
from subtone_training.data.tagged_texts import TaggedTexts
from tests.support.kinds import kind_named

SEVERAL = [("billing", "refund"), ("billing",), ("login", "refund")]


def read(name, content):
    Path(name).write_text(content)
    return read_tagged([Path(name)], kind_named("text"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text":"a","labels":["refund","billing"]}\n{"text":"b","labels":["Billing "]}\n'
                    '{"text":"c","labels":["login","refund"]}'),
        ("a.csv", 'text,labels\na,"refund, billing"\nb,billing\nc,"login,refund"'),
        ("a.csv", "text,labels\na,refund|billing\nb,billing\nc,login; refund"),
        ("a.csv", "text,labels\na,\"['refund', 'billing']\"\nb,['billing']\nc,\"{login,refund}\""),
        ("a.txt", "__label__refund __label__billing a\n__label__billing b\n__label__login __label__refund c"),
    ],
)  # fmt: skip
def test_several_labels_are_read_as_tools_write_them(name, content):
    files = read(name, content)
    assert files.is_multi_label
    assert [example.labels for example in files.examples] == SEVERAL


def test_an_empty_list_is_an_example_and_a_missing_one_is_not():
    files = read("a.jsonl", '{"text":"a","labels":["x","y"]}\n{"text":"b","labels":[]}\n{"text":"c"}')
    assert [example.labels for example in files.examples] == [("x", "y"), ()]
    assert [event.body for event in files.unlabeled] == ["c"]


@pytest.mark.parametrize("content", ['text,labels\na,"Food, Drink"\nb,Sport', 'text,label\na,"Food, Drink"\nb,Sport'])
def test_a_comma_in_a_labels_name_does_not_make_two(content):
    files = read("a.csv", content)
    assert not files.is_multi_label
    assert [example.labels for example in files.examples] == [("Food, Drink",), ("Sport",)]


def test_descriptions_keep_their_labels_spelling_and_default_to_its_words():
    Path("labels.toml").write_text('\ufeffcard_arrival = ""\r\n"Rückgabe & Umtausch" = "Ware zurück"\r\n')
    assert read_descriptions(Path("labels.toml")) == {
        "card_arrival": "card arrival",
        "Rückgabe & Umtausch": "Ware zurück",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [("billing: money", "not valid TOML"), ('v1.2 = "old"', "needs quotes"), ('a = "x"\nA = "y"', "only in spelling")],
)
def test_a_bad_file_of_descriptions_names_its_cause(content, cause):
    Path("labels.toml").write_text(content)
    with pytest.raises(SubtoneError, match=cause):
        read_descriptions(Path("labels.toml"))


def test_texts_that_differ_only_in_a_mark_an_emoji_or_a_symbol_stay_apart():
    texts = ["C++", "C#", "ok 👍", "ok 👎", "दिन", "दान", "a b", "b a"]
    assert len(set(text_keys(texts))) == len(texts)
    assert text_keys(["Hello,  World"]) == text_keys(["hello world"])


def test_a_repeated_text_takes_its_majoritys_label():
    votes = [("a", "food"), ("a", "sport"), ("a", "sport"), ("tied", "food"), ("tied", "sport")]
    examples = [TaggedExample(Event(body=text), (label,)) for text, label in votes]
    dataset = TaggedDataset.of(examples, ("food", "sport"), False, Reading())
    assert [(example.event.body, example.labels) for example in dataset.examples] == [("a", ("sport",))]


@pytest.mark.parametrize("stories", [40, 600])
def test_near_copies_share_a_fold_and_a_label_with_one_text_is_never_held_out(stories):
    draw = np.random.default_rng(0)
    originals = ["".join(map(chr, draw.integers(0x4E00, 0x9000, 20))) for _ in range(stories)]
    texts = [f"{original}{ending}" for original in originals for ending in "吗呢"] + ["唯一"]
    labels = [["a" if row // 2 % 2 else "b"] for row in range(2 * stories)] + [["rare"]]
    folds = held_out_folds(TaggedTexts.of(texts, labels, ("a", "b", "rare"), False), seed=0)
    assert len(folds) == (5 if stories == 40 else 1)
    for fold in folds:
        assert set(fold) == {row ^ 1 for row in fold}
        assert 2 * stories not in fold


def test_very_many_labels_are_scored_on_two_folds_of_five():
    texts = [f"w{number} x{number} y{number}" for number in range(6000)]
    labels = [[f"label {number % 1200}"] for number in range(6000)]
    names = [f"label {number}" for number in range(1200)]
    folds = held_out_folds(TaggedTexts.of(texts, labels, names, False), seed=0)
    assert [len(fold) for fold in folds] == [1200, 1200]
