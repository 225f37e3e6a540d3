"""Two kinds that only the settings know of, from three topics in three formats, through every role."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks.programs import add_documents, ask
from benchmarks.rig import wait_for
from tests.support.cli import json_lines, write_lines
from tests.support.registry import mock_registry, proto_file
from tests.support.texts import noisy_records

SETTINGS = """
registry = {{ url = "{registry}" }}

[kinds.ticket]
topics = ["{prefix}.json", "{prefix}.avro"]
output = "{prefix}.ticket"
id = "ticket_id"
text = ["subject", "details.description"]
time = "created_at"
by = "product"
tasks = ["desk"]
enrich = "ml"
routes = [{{ task = "desk", label = "food", min_score = 0.7, topic = "{prefix}.ticket-route" }}]

[kinds.comment]
topics = "{prefix}.protobuf"
output = "{prefix}.comment"
id = "comment_id"
text = "words"
tasks = ["theme"]
enrich = "ml"
routes = [{{ task = "theme", label = "food", min_score = 0.7, topic = "{prefix}.comment-route" }}]
"""
TASK_OF = {"ticket": "desk", "comment": "theme"}
DETAILS_SCHEMA = {"type": "record", "name": "Details", "fields": [{"name": "description", "type": "string"}]}
TICKET_SCHEMA = {
    "type": "record",
    "name": "Ticket",
    "fields": [
        *({"name": name, "type": "string"} for name in ("ticket_id", "subject", "created_at", "product")),
        {"name": "details", "type": DETAILS_SCHEMA},
        {"name": "account", "type": "long"},
    ],
}
ODD_MEMBERS = rb', "price": 1.10, "far": 1e400, "n": 1, "n": 18446744073709551617, "by": "Ren\u00e9\/"}'
CREATED_AT = "2024-03-01T10:00:00Z"


class Sent(NamedTuple):
    kind: str
    id: str
    text: str
    topic: str
    value: bytes
    as_json: bytes


def ticket(example):
    return {
        "ticket_id": example["id"],
        "subject": "A question",
        "created_at": CREATED_AT,
        "product": "Oven",
        "details": {"description": example["body"]},
        "account": 2**63 - 1,
    }


def comment(example):
    return {"comment_id": example["id"], "words": example["body"], "author": 2**63 - 1}


def compact(event):
    return json.dumps(event, separators=(",", ":")).encode()


class Streams:
    """Sends each example as a ticket, in JSON or Avro by turns, and under the same id as a comment in Protobuf."""

    def __init__(self, rig, registry):
        self._rig = rig
        self._avro = registry.avro(TICKET_SCHEMA)
        self._protobuf = registry.protobuf(proto_file("Comment", comment_id="string", words="string", author="int64"))
        self.sent = []

    def topic(self, name):
        return f"{self._rig.group}.{name}"

    def send(self, examples):
        batch = []
        for number, example in enumerate(examples):
            about = (example["id"], example["body"])
            as_ticket = ticket(example)
            if number % 4 < 2:
                value = json.dumps(as_ticket).encode()[:-1] + ODD_MEMBERS
                batch.append(Sent("ticket", *about, "json", value, value))
            else:
                batch.append(Sent("ticket", *about, "avro", self._avro.framed(as_ticket), compact(as_ticket)))
            as_comment = comment(example)
            batch.append(Sent("comment", *about, "protobuf", self._protobuf.framed(as_comment), compact(as_comment)))
        Path("tickets.jsonl").write_bytes(b"\n".join(sent.value for sent in batch if sent.topic == "json"))
        succeed(self._rig, "publish", "tickets.jsonl", "--kind", "ticket")
        for name in ("avro", "protobuf"):
            self._rig.send(self.topic(name), [(sent.id, sent.value) for sent in batch if sent.topic == name])
        self.sent += batch

    def of_kind(self, kind):
        return {sent.id: sent for sent in self.sent if sent.kind == kind}

    def latest_values(self, name):
        return {message.key().decode(): message.value() for message in self._rig.read(self.topic(name))}

    def drain(self, names, role):
        for name in names:
            self._rig.drain(self.topic(name), f"{self._rig.group}-{role}")


@pytest.fixture
def streams(bare_rig):
    with mock_registry() as registry:
        Path("subtone.toml").write_text(SETTINGS.format(prefix=bare_rig.group, registry=registry.url))
        yield Streams(bare_rig, registry)


def succeed(rig, *arguments):
    done = rig.run(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def start(rig, role, *arguments):
    return rig.start(*arguments, "--group", f"{rig.group}-{role}")


def export(rig, table, kind):
    return json_lines(succeed(rig, "archive", "export", table, "--kind", kind))


def published_results(streams, kind, erased_ids):
    """Check the kind's output and its route, and return the latest result of each event."""
    sent_by_id = streams.of_kind(kind)
    outputs = streams.latest_values(kind)
    copies = streams.latest_values(f"{kind}-route")
    assert outputs.keys() == sent_by_id.keys()
    for erased_id in erased_ids:
        assert outputs.pop(erased_id) is copies.pop(erased_id) is None

    def result_in(event_id, value):
        original, _, results = value.rpartition(b',"ml":')
        assert original + b"}" == sent_by_id[event_id].as_json
        return json.loads(results[:-1])[TASK_OF[kind]]

    def is_routed(result):
        return result["label"] == "food" and result["scores"]["food"] >= 0.7

    results = {event_id: result_in(event_id, value) for event_id, value in outputs.items()}
    routed_ids = [event_id for event_id, result in results.items() if is_routed(result)]
    assert 0 < len(routed_ids) < len(results)
    assert all(copies[event_id] == outputs[event_id] for event_id in routed_ids)
    assert all(is_routed(result_in(event_id, value)) for event_id, value in copies.items())
    return results


def indexed_labels(index, task, ids):
    documents = ask(f"{index}/_mget", "POST", {"ids": ids})["docs"]
    labels = {}
    for document in documents:
        ours = document["_source"].pop("subtone", {})
        assert document["_source"] == {"mine": 1}
        if task in ours:
            labels[document["_id"]] = ours[task]["label"]
    return labels


def test_nothing_is_lost_or_altered_through_a_kill_and_a_rebuild(bare_rig, streams, opensearch):
    rig = bare_rig
    inputs = ("json", "avro", "protobuf")
    for shape, task in ((ticket, "desk"), (comment, "theme")):
        write_lines("train.jsonl", [shape(each) | {"label": each["label"]} for each in noisy_records(150, seed=0)])
        succeed(rig, "train", "train.jsonl", "--task", task, "--recipe", "linear")
    assert f"{streams.topic('ticket-route')} is missing" in rig.run("doctor").stdout
    succeed(rig, "topics", "--create", "--partitions", "2")
    assert f"may WRITE topic {streams.topic('comment-route')}" in succeed(rig, "doctor")
    for role in ("archive", "monitor", "index"):
        assert f"may READ topic {streams.topic('ticket')}" in succeed(rig, "doctor", "--role", role, "--kind", "ticket")

    # The first worker dies as soon as it has published something.
    early = noisy_records(600, seed=1)
    late = noisy_records(40, seed=2)
    streams.send(early)
    rig.send(rig.topics.feedback, [(each["id"], each | {"task": "desk", "body": None}) for each in early])
    killed = start(rig, "worker", "worker")
    wait_for(lambda: killed.running() and rig.end(streams.topic("ticket")), pause=0.01)
    killed.stop(kill=True)

    worker = start(rig, "worker", "worker")
    archiver = start(rig, "archive", "archive")
    ids = [example["id"] for example in early + late]
    for kind in TASK_OF:
        add_documents(f"{opensearch}/{rig.group}-{kind}", {event_id: {"mine": 1} for event_id in ids})
        start(rig, kind, "index", "--kind", kind, "--url", opensearch, "--index", f"{rig.group}-{kind}")
    streams.drain([*inputs, "labels.feedback"], "archive")
    assert "desk: promoted" in succeed(rig, "rebuild", "--task", "desk")
    rebuilt = json.loads(succeed(rig, "models", "history", "--task", "desk", "--json"))[-1]["live"]
    wait_for(lambda: worker.metric("subtone_model_info", version=rebuilt, role="live"))

    # The comment with the erased ticket's id must stay.
    streams.send(late)
    erased = {"ticket": [ids[0]], "comment": []}
    rig.send(streams.topic("json"), [(ids[0], None)])
    streams.drain(inputs, "worker")
    streams.drain([*inputs, *TASK_OF], "archive")
    assert archiver.stop() == 0

    results = {kind: published_results(streams, kind, erased[kind]) for kind in TASK_OF}
    for kind, task in TASK_OF.items():
        labels = {event_id: result["label"] for event_id, result in results[kind].items()}
        assert {row["id"]: row["label"] for row in export(rig, "labeled", kind)} == labels
        streams.drain([kind], kind)
        assert indexed_labels(f"{opensearch}/{rig.group}-{kind}", task, ids) == labels
    assert rig.end(rig.topics.dead_letter) == 0
    tailed = json_lines(succeed(rig, "tail", streams.topic("comment"), "--labeled", "--no-follow"))
    assert {event["id"]: event["labels"]["theme"] for event in tailed} == results["comment"]

    texts = {example["id"]: example["body"] for example in early + late}
    assert {row["comment_id"]: row["words"] for row in export(rig, "raw", "comment")} == texts
    succeed(rig, "forget", ids[1], "--kind", "ticket")
    tickets = export(rig, "raw", "ticket")
    assert {row["ticket_id"]: row["details.description"] for row in tickets} == {each: texts[each] for each in ids[2:]}
    assert {(row["created_at"], row["product"]) for row in tickets} == {(CREATED_AT, "Oven")}

    # A file and a backfill get the rebuilt model's results too.
    late_results = {example["id"]: results["ticket"][example["id"]] for example in late}
    from_file = json_lines(succeed(rig, "label", str(write_lines("late.jsonl", map(ticket, late))), "--task", "desk"))
    assert {event["id"]: event["labels"]["desk"] for event in from_file} == late_results
    relabeled = streams.topic("relabeled")
    rig.create(relabeled, partitions=1)
    succeed(rig, "backfill", "--kind", "ticket", "--topic", relabeled, "--rate", "1e5")
    backfilled = {event["id"]: event["labels"]["desk"] for event in rig.events(relabeled)}
    assert backfilled.keys() == set(ids[2:])
    assert backfilled.items() >= late_results.items()
