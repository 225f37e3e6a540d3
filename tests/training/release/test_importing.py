import json
import random
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_training.recipes.cascade import sequence_classifier
from subtone_training.release.provenance.lineage import trained_ancestor
from subtone_workers.runtime.models.store import ModelStore
from tests.support.cli import invoke, json_lines, write_lines
from tests.support.servers import require

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Not in alphabetical order, so that sorting the labels would swap their scores.
WORDS = {"Sport": ["goal", "match", "team"], "food": ["soup", "bread", "cake"], "LABEL_2": ["hotel", "train", "beach"]}
FILLERS = ["the", "a", "our", "new", "is", "was", "good", "late"]
POSITIONS = 24


def examples(count, seed):
    generator = random.Random(seed)
    for _ in range(count):
        label = generator.choice(list(WORDS))
        words = generator.choices(WORDS[label], k=2) + generator.choices(FILLERS, k=generator.randint(1, 5))
        generator.shuffle(words)
        yield " ".join(words), label


TEXTS, LABELS = map(list, zip(*examples(30, seed=1), strict=True))


@pytest.fixture(scope="module")
def trained_folder(tmp_path_factory):
    vocabulary = SPECIAL_TOKENS + FILLERS + [word for words in WORDS.values() for word in words]
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(vocabulary)})
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=POSITIONS,
        id2label=dict(enumerate(WORDS)),
    )
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config).eval()
    texts, labels = zip(*examples(60, seed=0), strict=True)
    inputs = tokenizer(list(texts), padding=True, return_tensors="pt")
    targets = torch.tensor([list(WORDS).index(label) for label in labels])
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        model(**inputs, labels=targets).loss.backward()
        optimizer.step()
    folder = tmp_path_factory.mktemp("trained")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def tiny(trained_folder):
    return Path(shutil.copytree(trained_folder, "tiny-topics"))


@pytest.fixture
def store():
    return ModelStore(load_settings().model_store_location)


@pytest.fixture
def output_of(capsys):
    def run(*arguments):
        capsys.readouterr()
        invoke(*arguments, "--task", "topic")
        return capsys.readouterr()

    return run


@pytest.fixture
def results_of(output_of):
    def label(texts, kind="text", field="text"):
        file = write_lines("new.jsonl", [{field: text} for text in texts])
        return [event["labels"]["topic"] for event in json_lines(output_of("label", file, "--kind", kind).out)]

    return label


def import_model(model, *arguments):
    invoke("models", "import", model, "--task", "topic", *arguments)


def change_config(folder, **fields):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def assert_scores_are_those_of_transformers(results, model, texts):
    pipeline = transformers.pipeline("text-classification", str(model), top_k=None, device="cpu")
    for result, wanted in zip(results, pipeline(texts), strict=True):
        assert result["scores"] == pytest.approx({entry["label"]: entry["score"] for entry in wanted}, abs=0.02)


def test_an_imported_classifier_is_live_with_its_own_labels_scores_and_credit(tiny, output_of, results_of, store):
    assert "--rename LABEL_2=NAME" in output_of("models", "import", tiny.absolute()).err

    results = results_of(TEXTS)
    assert [result["label"] for result in results] == LABELS
    assert_scores_are_those_of_transformers(results, tiny, TEXTS)
    (longer_than_its_positions,) = results_of(["the soup is good " * POSITIONS])
    assert longer_than_its_positions["label"] == "food"
    (entry,) = store.history("topic")
    assert entry.action == "train"
    assert "imported from tiny-topics" in entry.note
    card = output_of("models", "card").out
    assert "`tiny-topics` is the work of its authors, and has its own license" in card
    assert str(tiny.absolute()) not in card


def test_a_multi_label_classifier_scores_each_label_alone_on_the_kind_given(tiny, results_of):
    change_config(tiny, problem_type="multi_label_classification")
    import_model(tiny, "--kind", "question")
    results = results_of(TEXTS, kind="question", field="title")
    assert [result["labels"][0] for result in results] == LABELS
    assert_scores_are_those_of_transformers(results, tiny, TEXTS)


def test_unlabeled_texts_teach_a_student_that_answers_most_texts(tiny, output_of, results_of):
    file = write_lines("unlabeled.jsonl", [{"text": text} for text, _ in examples(450, seed=2)])
    output = output_of("models", "import", tiny, "--unlabeled", file, "--set", "epochs=1", "--json")
    share = json.loads(output.out)["encoder_share"]
    assert share < 0.5
    assert f"{share:.1%} of texts like these go to the transformer" in output.err

    results = results_of(TEXTS)
    assert [result["label"] for result in results] == LABELS
    assert sum(result["tier"] == "student" for result in results) > len(TEXTS) / 2


def test_a_model_with_other_labels_replaces_the_live_one_only_by_force(tiny, results_of, store):
    import_model(tiny, "--rename", "LABEL_2=travel")
    first = store.state("topic").live
    respelled = ["--rename", "LABEL_2=Travel"]
    with pytest.raises(SubtoneError, match="other labels than the live model"):
        import_model(tiny, *respelled)
    refused = store.state("topic").version
    assert trained_ancestor(store.history("topic"), refused) == refused
    import_model(tiny, *respelled, "--no-promote")
    assert len(store.versions("topic")) == 3
    assert store.state("topic").live == first
    assert results_of(["the hotel beach"])[0]["label"] == "travel"

    import_model(tiny, *respelled, "--force")
    assert results_of(["the hotel beach"])[0]["label"] == "Travel"
    assert [entry.action for entry in store.history("topic")] == ["train", "refuse", "train"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"architectures": ["BertForTokenClassification"]}, "no trained classification head"),
        ({"problem_type": "regression"}, "regression model"),
        ({"problem_type": None, "id2label": {"0": "LABEL_0"}}, "regression model"),
        ({"auto_map": {"AutoModelForSequenceClassification": "own.Model"}}, "needs remote code"),
        ({"id2label": {"0": "a", "1": "b"}}, "does not fit its weights"),
        ({"id2label": {"1": "a", "2": "b", "3": "c"}}, "from 0 without gaps"),
    ],
)
def test_a_model_that_is_no_plain_classifier_is_refused(tiny, store, fields, message):
    change_config(tiny, **fields)
    with pytest.raises(SubtoneError, match=message):
        import_model(tiny)
    assert not store.versions("topic")


def test_an_encoder_whose_config_claims_a_head_is_refused(tiny):
    transformers.AutoModel.from_pretrained(tiny).save_pretrained(tiny)
    change_config(tiny, architectures=["BertForSequenceClassification"])
    with pytest.raises(SubtoneError, match="no trained classification head: it lacks classifier"):
        import_model(tiny)


@pytest.mark.parametrize(
    ("pattern", "message"), [("tokenizer*", "has no tokenizer"), ("*.safetensors", "cannot load"), ("*", "cannot load")]
)
def test_a_folder_that_lacks_files_is_refused(tiny, pattern, message):
    for path in tiny.glob(pattern):
        path.unlink()
    with pytest.raises(SubtoneError, match=message):
        import_model(tiny)


def test_damaged_weights_are_refused(tiny):
    (tiny / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(SubtoneError, match="cannot load"):
        import_model(tiny)


@pytest.mark.parametrize(
    ("rename", "message"),
    [("LABEL_2", "takes OLD=NEW"), ("LABEL_9=x", "no label 'LABEL_9'"), ("LABEL_2=sport", "a name of its own")],
)
def test_a_wrong_rename_is_refused(tiny, rename, message):
    with pytest.raises(SubtoneError, match=message):
        import_model(tiny, "--rename", rename)


def test_a_graph_that_disagrees_with_pytorch_is_not_stored(tiny, store, monkeypatch):
    export = sequence_classifier.export_transformer

    def export_reversed(module):
        return export(torch.nn.Sequential(module, Negated()))

    monkeypatch.setattr(sequence_classifier, "export_transformer", export_reversed)
    with pytest.raises(SubtoneError, match="away from PyTorch's"):
        import_model(tiny)
    assert not store.versions("topic")


class Negated(torch.nn.Module):
    def forward(self, logits):
        return -logits


def test_the_sst2_model_is_imported_at_a_revision(results_of, store):
    # Only a failed download may skip this test, and no fault of our own loading.
    try:
        revision = Path(huggingface_hub.hf_hub_download(SST2, "model.safetensors")).parent.name
    except OSError as error:
        require(f"needs {SST2} from Hugging Face: {error}")
    import_model(f"{SST2}@{revision}")
    results = results_of(["A warm, funny and moving film.", "It is not good at all."])
    assert [result["label"] for result in results] == ["POSITIVE", "NEGATIVE"]
    encoder = store.live_manifest("topic").encoder
    assert (encoder.name, encoder.revision) == (SST2, revision)
