"""A kind that only the settings know of works in every command."""

from pathlib import Path

from tests.support.cli import json_lines, write_lines
from tests.support.texts import records

SETTINGS = """
[kinds.ticket]
topics = ["{prefix}.tickets", "{prefix}.legacy"]
output = "{prefix}.tagged"
id = "ticket_id"
text = ["subject", "details.description"]
tasks = ["desk"]
"""


def ticket(example):
    # The subject says nothing, so only the nested text can give the right label.
    return {
        "ticket_id": example["id"],
        "subject": "A question for the desk",
        "details": {"description": f"{example['title']} {example['body']}"},
    }


def labels_by_id(events):
    return {event["id"]: event["labels"]["desk"]["label"] for event in events}


def succeed(rig, *arguments):
    done = rig.run(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def export(rig, table):
    return json_lines(succeed(rig, "archive", "export", table, "--kind", "ticket"))


def test_a_kind_from_the_settings_is_trained_labeled_streamed_archived_backfilled_and_forgotten(bare_rig):
    rig = bare_rig
    Path("subtone.toml").write_text(SETTINGS.format(prefix=rig.group))
    first_topic = f"{rig.group}.tickets"
    second_topic = f"{rig.group}.legacy"
    output_topic = f"{rig.group}.tagged"
    examples = records(20, seed=1)
    tickets = [ticket(example) for example in examples]
    expected_labels = {example["id"]: example["label"] for example in examples}

    write_lines("train.jsonl", [ticket(example) | {"label": example["label"]} for example in records(80)])
    succeed(rig, "train", "train.jsonl", "--task", "desk", "--recipe", "linear")
    write_lines("all.jsonl", tickets)
    assert labels_by_id(json_lines(succeed(rig, "label", "all.jsonl", "--kind", "ticket"))) == expected_labels

    assert f"{second_topic} is missing" in rig.run("doctor").stdout
    succeed(rig, "topics", "--create", "--partitions", "1")
    assert f"may READ topic {second_topic}" in succeed(rig, "doctor")
    assert f"may READ topic {output_topic}" in succeed(rig, "doctor", "--role", "archive")
    assert f"may READ topic {output_topic}" in succeed(rig, "doctor", "--role", "index", "--kind", "ticket")

    archive_group = f"{rig.group}-archive"
    rig.start("worker")
    archiver = rig.start("archive", "--group", archive_group)
    write_lines("half.jsonl", tickets[:10])
    succeed(rig, "publish", "half.jsonl", "--kind", "ticket")
    assert rig.end(first_topic) == 10
    rig.send(second_topic, [(legacy["ticket_id"], legacy) for legacy in tickets[10:]])
    rig.drain(first_topic)
    rig.drain(second_topic)
    assert labels_by_id(rig.events(output_topic)) == expected_labels

    for topic in (first_topic, second_topic, output_topic):
        rig.drain(topic, archive_group)
    assert archiver.stop() == 0
    archived_texts = {row["ticket_id"]: row["details.description"] for row in export(rig, "raw")}
    assert archived_texts == {sent["ticket_id"]: sent["details"]["description"] for sent in tickets}
    assert {row["id"]: row["label"] for row in export(rig, "labeled")} == expected_labels

    forgotten_id = tickets[-1]["ticket_id"]
    succeed(rig, "forget", forgotten_id, "--kind", "ticket")
    del expected_labels[forgotten_id]
    for table, id_path in (("raw", "ticket_id"), ("labeled", "id")):
        assert {row[id_path] for row in export(rig, table)} == expected_labels.keys()

    assert f"Published 19 events to {output_topic}" in succeed(rig, "backfill", "--kind", "ticket")
    backfilled = rig.events(output_topic)[len(tickets) :]
    assert labels_by_id(backfilled) == expected_labels
