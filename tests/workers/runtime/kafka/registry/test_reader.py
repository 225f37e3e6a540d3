import time

import pytest

from subtone_schemas.errors import TryAgainError
from subtone_workers.roles.archive.role import Archiver
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import titles
from tests.support.registry import NO_SUCH_PAGE, NO_SUCH_SCHEMA, proto_file
from tests.support.streams import labeled_ids, reasons


def record_of(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": type} for field, type in types.items()]}


def frame(schema_id):
    return b"\0" + schema_id.to_bytes(4)


@pytest.mark.parametrize("outage", [(503, b"{}"), (404, b"<html>No such route</html>"), (200, b'{"status": "up"}')])
def test_framed_records_wait_out_an_outage_and_only_bad_ones_are_set_aside(memory, registry, caplog, outage):
    caplog.set_level("INFO", "subtone_workers")
    raw = memory.topics.questions_raw
    avro = registry.avro(record_of("Question", id="long", title=["null", "string"]))
    protobuf = registry.protobuf(proto_file("Question", id="int64", title="string"))
    invalid = registry.avro({"type": "nonsense"})
    good = [
        avro.framed({"id": 1, "title": "Is it Avro?"}),
        registry.json().framed({"id": 2, "title": "Is it JSON?"}),
        protobuf.framed({"id": 3, "title": "Is it Protobuf?"}),
        {"id": 4, "title": "Is it plain?"},
    ]
    bad = [frame(9) + b"x", frame(2**31) + b"x", frame(avro.id) + b"\xff\xff", frame(invalid.id) + b"x"]
    bad += [frame(protobuf.id) + b"\0\xff", frame(protobuf.id) + b"\2\x08", frame(avro.id)]
    memory.send(raw, [("key", value) for value in good + bad])
    registry.outage = outage
    registry.authorization = "Basic dXNlcjpodW50ZXIy"

    settings = memory.settings(registry={"url": registry.url, "username": "user", "password": "hunter2"})
    memory.start(make_worker(settings, ["intent"]))
    memory.run_until(lambda: caplog.text.count("Trying again") > 3)
    assert memory.end(memory.topics.dead_letter) == memory.committed(raw) == 0
    registry.outage = None
    memory.drain(raw)

    assert labeled_ids(memory) == [1, 2, 3, 4]
    assert reasons(memory) == ["unknown_schema"] * 2 + ["bad_avro"] * 2 + ["bad_protobuf"] * 2 + ["bad_frame"]
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("answer", [NO_SUCH_SCHEMA, NO_SUCH_PAGE, (404, "Not found")])
def test_any_404_of_a_working_registry_makes_the_record_bad(registry, read, answer):
    registry.unknown_id_answer = answer
    assert read(frame(9) + b"x").reason == "unknown_schema"
    assert read(b"x", [("__value_schema_id", b"\1" + bytes(16))]).reason == "unknown_schema"


def test_a_wrong_url_makes_no_record_bad(registry, read):
    with pytest.raises(TryAgainError, match=r"registry\.url"):
        read(registry.json().framed({}), path="/api")


def test_an_unknown_id_is_asked_for_once_in_a_burst_and_again_later(registry, read, monkeypatch):
    record = frame(1) + b"{}"
    assert read(record).reason == "unknown_schema"
    registry.requests.clear()
    registry.json()
    assert read(record).reason == "unknown_schema"
    assert not registry.requests
    later = time.monotonic() + 60
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert read(record) == b"{}"


def test_references_are_followed_also_to_a_soft_deleted_schema_that_two_share(registry, read):
    name = registry.avro(record_of("Name", text="string"), is_soft_deleted=True)
    author = registry.avro(record_of("Author", alias="Name"), [name])
    agent = registry.avro(record_of("Agent", alias="Name"), [name], subject="people/agent")
    ticket = registry.avro(record_of("Ticket", author="Author", agent="Agent"), [author, agent])
    value = {"author": {"alias": {"text": "A"}}, "agent": {"alias": {"text": "B"}}}
    assert read(ticket.framed(value)) == value


def test_a_reference_to_a_schema_that_is_gone_makes_the_record_bad(registry, read):
    name = registry.avro(record_of("Name", text="string"))
    record = registry.avro(record_of("Ticket", author="Name"), [name]).framed({"author": {"text": "A"}})
    registry.schemas.remove(name)
    assert str(read(record)) == "the registry has no schema Name, version 1"


@pytest.mark.parametrize(("subject", "path"), [("tickets-value", ""), ("Ticket", "/contexts/.staging")])
def test_an_id_and_its_references_are_looked_up_in_their_own_context(registry, read, subject, path):
    other_name = registry.avro(record_of("Name", wrong="string"))
    other = registry.avro(record_of("Order", wrong="Name"), [other_name])
    name = registry.avro(record_of("Name", text="string"), context=".staging")
    ticket = registry.avro(record_of("Ticket", author="Name"), [name], context=".staging", subject=subject)
    assert ticket.id == other.id
    assert read(ticket.framed({"author": {"text": "A"}}), path=path) == {"author": {"text": "A"}}


def test_a_header_names_the_schema_whatever_the_payload_starts_with(registry, read):
    avro = registry.avro(record_of("Ticket", id="long", subject="string"))
    protobuf = registry.protobuf(proto_file("Ticket", id="int64", subject="string"))
    # In Avro these start with the byte of a frame, and with a brace.
    for value in ({"id": 0, "subject": "Help"}, {"id": -62, "subject": "}"}, {"id": 0, "subject": ""}):
        assert read(*avro.with_header(value)) == value
        assert read(*protobuf.with_header(value)) == value
        assert read(avro.encode(value), [("__value_schema_id", frame(avro.id))]) == value


def test_a_json_object_is_read_whatever_header_it_has_kept(registry, read):
    _, headers = registry.avro(record_of("Ticket", id="long")).with_header({"id": 1})
    assert read(b'{"id": 2}', headers) == b'{"id": 2}'
    assert read(None, headers) is None
    assert not registry.requests


def test_the_archive_takes_framed_feedback_and_changes_whose_schemas_are_in_headers(memory, registry, tmp_path):
    raw = memory.topics.questions_raw
    row = record_of("Value", id="long", title="string")
    changes = registry.avro(record_of("Envelope", before=["null", row], after=["null", "Value"], op="string"))
    keys = registry.avro(record_of("Key", id="long"))

    def send(number, change):
        key, headers = keys.with_header({"id": number}, "key")
        value, value_headers = changes.with_header(change) if change else (None, [])
        memory.send(raw, [(key, value)], headers=headers + value_headers)

    for number in (1, 2, 3):
        send(number, {"op": "c", "before": None, "after": {"id": number, "title": "Is it kept?"}})
    send(2, {"op": "d", "before": None, "after": None})
    send(3, None)
    feedback = registry.protobuf(proto_file("Feedback", id="int64", task="string", label="string"))
    memory.send(memory.topics.feedback, [("1", feedback.framed({"id": 1, "task": "intent", "label": "social"}))])

    location = str(tmp_path / "archive")
    debezium = {"question": {"envelope": "debezium"}}
    settings = memory.settings(archive=location, registry={"url": registry.url}, input=debezium)
    memory.start(Archiver(settings, [settings.kind("question")]))
    memory.drain(raw)
    memory.drain(memory.topics.feedback)
    archive = Archive(location)
    assert titles(archive) == [("1", "Is it kept?")]
    (stored,) = archive.read(tables.FEEDBACK)
    assert stored.select(["id", "task", "label"]).to_pylist() == [{"id": "1", "task": "intent", "label": "social"}]
