"""Confluent's registry is not served by Maven Central, so these tests answer its REST calls themselves."""

import io
import json

import fastavro
import pytest

from benchmarks.rig import wait_for
from tests.support.servers import http_server
from tests.support.streams import drain, facts, start_worker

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
    named, buffer = {}, io.BytesIO()
    fastavro.parse_schema(ANSWER, named)
    record = {"id": number, "title": "How do I boil an egg?", "top": {"text": "Slowly"}}
    fastavro.schemaless_writer(buffer, fastavro.parse_schema(QUESTION, named), record)
    return framed(1, buffer.getvalue())


@pytest.mark.parametrize("outage", [(503, b"{}"), (404, b"<html>No such route</html>")])
def test_framed_records_wait_out_an_outage_and_only_bad_ones_are_set_aside(rig, outage):
    state = {"outage": outage}

    def respond(request):
        if state["outage"] or request.headers["Authorization"] != "Basic dXNlcjpodW50ZXIy":
            return state["outage"] or (401, b"{}")
        page = PAGES.get(request.path.partition("?")[0])
        return (200, json.dumps(page).encode()) if page else (404, b'{"error_code": 40403, "message": "Not found"}')

    good = [avro(1), framed(2, b'{"id": 2, "title": "Is it JSON?"}'), ("key", {"id": 3, "title": "Is it plain?"})]
    rig.send(rig.topics.questions_raw, [*good, framed(9, b"x"), framed(1, b"\xff\xff"), framed(4, b"x")])
    with http_server(respond) as url:
        login = {"SUBTONE_REGISTRY__USERNAME": "user", "SUBTONE_REGISTRY__PASSWORD": "hunter2"}
        worker = start_worker(rig, SUBTONE_REGISTRY__URL=url, **login)
        wait_for(lambda: worker.log.count("Trying again") > 1)
        assert rig.end(rig.topics.dead_letter) == rig.committed(rig.topics.questions_raw) == 0
        state["outage"] = None
        assert drain(rig) == [1, 2, 3]
    assert [facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter)] == [
        "unknown_schema",
        "bad_avro",
        "bad_avro",
    ]
    assert "hunter2" not in worker.log
