"""Confluent's registry is not served by Maven Central, so these tests answer its REST calls themselves."""

import io
import json

import fastavro
import pytest

from subtone_workers.roles.label.worker import make_worker
from tests.support.servers import http_server
from tests.support.streams import labeled_ids, reasons

ANSWER = {"type": "record", "name": "Answer", "fields": [{"name": "text", "type": "string"}]}
FIELDS = [{"name": "id", "type": "long"}, {"name": "title", "type": ["null", "string"]}]
QUESTION = {"type": "record", "name": "Question", "fields": [*FIELDS, {"name": "top", "type": "Answer"}]}
PAGES = {
    "/schemas/ids/1": {
        "schema": json.dumps(QUESTION),
        "references": [{"name": "Answer", "subject": "answer", "version": 1}],
    },
    "/schemas/ids/4": {"schema": '{"type": "nonsense"}'},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/subjects/answer/versions/1": {"subject": "answer", "version": 1, "id": 3, "schema": json.dumps(ANSWER)},
}


def framed(schema_id, payload):
    return "key", b"\0" + schema_id.to_bytes(4) + payload


def avro(number):
    named = {}
    buffer = io.BytesIO()
    fastavro.parse_schema(ANSWER, named)
    record = {"id": number, "title": "How do I boil an egg?", "top": {"text": "Slowly"}}
    fastavro.schemaless_writer(buffer, fastavro.parse_schema(QUESTION, named), record)
    return framed(1, buffer.getvalue())


class Registry:
    """Gives the `outage` answer to every request, until that is set to None."""

    def __init__(self, outage):
        self.outage = outage

    def respond(self, request):
        if self.outage:
            return self.outage
        if request.headers["Authorization"] != "Basic dXNlcjpodW50ZXIy":
            return 401, b"{}"
        path, _, _ = request.path.partition("?")
        if path not in PAGES:
            return 404, b'{"error_code": 40403, "message": "Not found"}'
        return 200, json.dumps(PAGES[path]).encode()


@pytest.mark.parametrize("outage", [(503, b"{}"), (404, b"<html>No such route</html>")])
def test_framed_records_wait_out_an_outage_and_only_bad_ones_are_set_aside(memory, caplog, outage):
    caplog.set_level("INFO", "subtone_workers")
    raw = memory.topics.questions_raw
    good = [avro(1), framed(2, b'{"id": 2, "title": "Is it JSON?"}'), ("key", {"id": 3, "title": "Is it plain?"})]
    bad = [framed(9, b"x"), framed(1, b"\xff\xff"), framed(4, b"x")]
    memory.send(raw, good + bad)
    registry = Registry(outage)
    with http_server(registry.respond) as url:
        settings = memory.settings(registry={"url": url, "username": "user", "password": "hunter2"})
        memory.start(make_worker(settings, ["intent"]))
        memory.run_until(lambda: caplog.text.count("Trying again") > 3)
        assert memory.end(memory.topics.dead_letter) == memory.committed(raw) == 0
        registry.outage = None
        memory.drain(raw)
    assert labeled_ids(memory) == [1, 2, 3]
    assert reasons(memory) == ["unknown_schema", "bad_avro", "bad_avro"]
    assert "hunter2" not in caplog.text
