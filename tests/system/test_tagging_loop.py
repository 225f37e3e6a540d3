"""From five examples a label, through the stream and the archive, to a model that needs its transformer less."""

import json
import random
from itertools import product

import huggingface_hub
import pytest

from benchmarks.rig import wait_for
from subtone_training.recipes.cascade.pretrained import ENGLISH
from tests.support.cli import write_lines
from tests.support.servers import require

SETTINGS = '[kinds.text]\ntasks = ["desk"]\n\n[tasks.desk]\nepochs = 2\n'
OPENINGS = ["", "Hi,", "Help:", "Sorry,", "Today", "Again", "Urgent:", "Well,"]
ENDINGS = ["", "again", "today", "this week", "once more"]
COMPLAINTS = {
    "billing": (["invoice", "bill", "payment", "refund", "fee"], ["is too high", "was charged twice", "is overdue"]),
    "delivery": (["parcel", "package", "shipment", "order", "box"], ["never arrived", "is late", "was not shipped"]),
    "account": (["password", "login", "username", "profile", "PIN"], ["is locked", "was reset", "is not accepted"]),
}
EXAMPLES_PER_LABEL = 5
STREAMED = 600


@pytest.fixture
def english_encoder():
    try:
        huggingface_hub.hf_hub_download(ENGLISH, "config.json")
    except OSError as error:
        require(f"needs {ENGLISH} from Hugging Face: {error}")


def tickets():
    """Return different texts, whose labels take turns."""
    by_label = []
    for label, (things, faults) in COMPLAINTS.items():
        parts = product(OPENINGS, ["my"], things, faults, ENDINGS)
        texts = [" ".join(words).strip() for words in parts]
        random.Random(label).shuffle(texts)
        by_label.append(
            [{"id": f"{label}-{number}", "text": text, "label": label} for number, text in enumerate(texts)]
        )
    return [ticket for turn in zip(*by_label, strict=True) for ticket in turn]


def label_through_kafka(rig, batch):
    """Return the accuracy, and the share that the transformer answered."""
    rig.send(rig.topics.texts_raw, [(ticket["id"], ticket | {"label": None}) for ticket in batch])
    rig.drain(rig.topics.texts_raw)
    result_by_id = {event["id"]: event["labels"]["desk"] for event in rig.events(rig.topics.texts_labeled)}
    right = sum(result_by_id[ticket["id"]]["label"] == ticket["label"] for ticket in batch)
    from_encoder = sum(result_by_id[ticket["id"]]["tier"] == "encoder" for ticket in batch)
    return right / len(batch), from_encoder / len(batch)


def test_a_rebuild_on_the_archived_stream_lowers_the_transformers_share(bare_rig, english_encoder):
    rig = bare_rig
    topics = rig.topics
    rig.create(topics.texts_raw, topics.texts_labeled, topics.feedback, topics.dead_letter, partitions=1)
    (rig.folder / "subtone.toml").write_text(SETTINGS)
    all_tickets = tickets()
    example_count = EXAMPLES_PER_LABEL * len(COMPLAINTS)
    trained = rig.run("train", str(write_lines("examples.jsonl", all_tickets[:example_count])), "--task", "desk")
    assert trained.returncode == 0, trained.stderr

    archive_group = f"{rig.group}-archive"
    worker = rig.start("worker", "--task", "desk")
    archiver = rig.start("archive", "--group", archive_group)
    first_accuracy, first_share = label_through_kafka(rig, all_tickets[example_count:STREAMED])
    assert first_accuracy > 0.85
    assert first_share == 1
    rig.drain(topics.texts_raw, archive_group)
    assert archiver.stop() == 0

    rebuilt = rig.run("rebuild", "--task", "desk")
    assert "desk: promoted" in rebuilt.stdout, rebuilt.stdout + rebuilt.stderr
    version = json.loads(rig.run("models", "history", "--task", "desk", "--json").stdout)[-1]["live"]
    wait_for(lambda: worker.metric("subtone_model_info", version=version, role="live"), seconds=20)
    accuracy, share = label_through_kafka(rig, all_tickets[-300:])
    assert share < 0.5
    assert accuracy > first_accuracy - 0.05
