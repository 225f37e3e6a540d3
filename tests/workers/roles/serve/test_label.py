import gzip
import json
import zlib

import msgspec
import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.api import Labeler
from subtone_workers.roles.serve import bodies, catalog
from subtone_workers.tools.demo.run import SAMPLES
from tests.support.serving import answer_on, serving, store_echo_model

INTENT = "/v1/label?task=intent"
ECHO = "/v1/label?task=echo"
QUESTION = [{"id": "q1", "title": "How do I reset my router?"}]
ONE_KIB = 1 / 1024


def undated(events):
    return [event | {"labeled_at": None} for event in events]


@pytest.mark.parametrize(
    ("kind", "query"), [("question", "task=subjectivity&task=intent"), ("article", "kind=article")]
)
def test_events_come_back_as_every_other_interface_labels_them(starters, kind, query):
    lines = SAMPLES[kind].read_bytes().splitlines()
    expected = json.loads(msgspec.json.encode(Labeler(kind).label(lines)))
    answer = starters.ask(f"/v1/label?{query}", b"[" + b",\n".join(lines) + b"]")
    assert answer.headers["Content-Type"] == "application/json"
    assert undated(answer.json) == undated(expected)


def test_an_own_kind_is_read_from_its_paths(serve_echoes):
    ticket = {"ticket_id": 7, "subject": "Refund", "details": {"description": "Charged twice"}}
    (event,) = serve_echoes().ask("/v1/label?kind=ticket", [ticket]).json
    assert (event["id"], event["kind"], event["labels"]["queue"]["label"]) == ("7", "ticket", "Refund|Charged twice")


def test_an_empty_list_gets_an_empty_list(starters):
    assert starters.ask(INTENT, []).json == []


@pytest.mark.parametrize(
    "body",
    [
        b'\xef\xbb\xbf[{"id": "q", "title": "Why so?"}]',
        b'[{"id": "q", "title": "Why so?", "votes": NaN}]',
        b'[{"id": "q", "title": "Why so? \\ud83d"}]',
        b'[{"id": "q", "title": "Why\tso?"}]',
    ],
)
def test_json_is_read_as_leniently_as_by_a_worker(starters, body):
    assert [event["id"] for event in starters.ask(INTENT, body).json] == ["q"]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        (INTENT, b"", 400, "the body is not valid JSON"),
        (INTENT, b'[{"title": "Why', 400, "at character 12"),
        (INTENT, QUESTION[0], 400, "a JSON list of events"),
        (INTENT, json.dumps(QUESTION).encode("utf-16"), 400, "not UTF-8"),
        (INTENT, b'[{"title": "Caf\xe9 or tea?"}]', 422, "not UTF-8"),
        pytest.param(INTENT, b"[" * 100_000, 400, "nested too deeply", id="deep"),
        (INTENT, [*QUESTION, "Why so?"], 422, "event 1: the record is a str"),
        (INTENT, [{"id": "q"}], 422, "event 0: no text in"),
        pytest.param(INTENT, QUESTION * 10_001, 413, "10,000 events", id="many"),
        ("/v1/label", QUESTION, 400, "?task=NAME"),
        ("/v1/label?task=intnet", QUESTION, 404, "the tasks are hyperpartisan, intent"),
        ("/v1/label?task=../intent", QUESTION, 404, "no task '../intent'"),
        ("/v1/label?kind=tweet", QUESTION, 404, "the kinds are article"),
        ("/v1/label?task=change", QUESTION, 400, "subtone worker"),
        (f"{INTENT}&task=perspective", QUESTION, 400, "perspective labels articles, not questions"),
        (f"{INTENT}&kind=article", QUESTION, 400, "intent labels questions, not articles"),
        (f"{INTENT}&effort=best", QUESTION, 400, "only `task` and `kind`"),
        (INTENT, None, 405, "only POST"),
        ("/label", QUESTION, 404, "/openapi.json"),
    ],
)
def test_a_bad_request_is_told_the_cause(starters, path, body, status, words):
    answer = starters.ask(path, body)
    assert answer.status == status
    assert words in answer.json["error"]


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_the_size_limit_holds_for_the_uncompressed_body(serve_echoes, encoding, compress):
    server = serve_echoes(max_request_mib=ONE_KIB)
    headers = {"Content-Encoding": encoding}
    body = b'[{"text": "Hello"}]'
    assert server.ask(ECHO, compress(body.ljust(1024)), headers).status == 200
    for size in (1025, 500_000):
        assert server.ask(ECHO, compress(body.ljust(size)), headers).refusal == (413, "too_large")
    for damaged in (body, compress(body)[:-2], compress(body) * 2):
        assert server.ask(ECHO, damaged, headers).refusal == (400, "bad_encoding")


def test_the_size_limit_holds_with_and_without_a_declared_length(serve_echoes):
    server = serve_echoes(max_request_mib=ONE_KIB)
    body = b'[{"text": "Hello"}]'
    assert server.ask(ECHO, iter([body, b" " * 1000])).status == 200
    assert server.ask(ECHO, iter([body, b" " * 1024])).refusal == (413, "too_large")
    assert server.ask(ECHO, body.ljust(1025)).refusal == (413, "too_large")
    assert server.ask(ECHO, body, {"Content-Encoding": "br"}).refusal == (415, "bad_encoding")
    assert server.metric("subtone_http_queued_bytes", task="echo") == 0


def test_an_upload_that_stalls_gives_its_room_back(serve_echoes, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.01)
    server = serve_echoes()
    assert answer_on(server.send(ECHO, b"[", {"Content-Length": "20"})).refusal == (408, "timeout")
    assert server.metric("subtone_http_queued_bytes", task="echo") == 0


def test_a_new_task_is_found_and_a_broken_one_stops_no_other(gate, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(catalog, "SECONDS_BETWEEN_SEARCHES", 0)
    settings = Settings(home=tmp_path)
    store_echo_model(settings, "broken", kind="dropped")
    with serving(settings) as server:
        assert server.ask(ECHO, [{"text": "Hello"}]).refusal == (404, "unknown_task")
        store_echo_model(settings, "echo")
        assert server.ask(ECHO, [{"text": "Hello"}]).status == 200
        assert server.ask("/v1/label?task=broken", QUESTION).refusal == (503, "model_unavailable")
        assert server.metric("subtone_model_info", task="echo", role="live", version="one") == 1
    assert caplog.text.count("Not serving broken") == 1


def test_a_named_task_must_be_one_that_can_be_served(tmp_path):
    for task, words in (("change", "subtone worker"), ("nonesuch", "there is no task")):
        with pytest.raises(SubtoneError, match=words):
            catalog.Catalog(Settings(home=tmp_path), [task])


def test_requests_and_labels_are_counted(serve_echoes):
    server = serve_echoes()
    server.ask(ECHO, [{"text": "Hello"}] * 2)
    server.ask(ECHO, [{"text": "Hello"}, {"text": "fail"}])
    assert server.metric("subtone_labels_total", task="echo", label="|Hello") == 2
    assert b'subtone_http_request_seconds_count{route="label",status="422"} 1' in server.ask("/metrics").body
    assert server.metric("subtone_http_request_seconds_count", route="label", status="200") == 1


def test_the_openapi_description_is_valid_and_fits_real_answers(starters):
    description = starters.ask("/openapi.json").json
    validate(description)

    inference = {"inputs": [{"name": "text", "shape": [1], "datatype": "BYTES", "data": ["How so, and why?"]}]}
    version = starters.ask("/v2/models/intent").json["versions"][0]
    for path, methods in description["paths"].items():
        ((method, operation),) = methods.items()
        url = path.format(task="intent", version=version).replace("/v1/label", INTENT)
        bodies_by_status = {"200": None}
        if method == "post":
            bodies_by_status = {"200": inference if path.endswith("infer") else QUESTION, "default": b"oops"}
        for status, body in bodies_by_status.items():
            answer = starters.ask(url, body)
            assert (answer.status == 200) == (status == "200"), path
            content = operation["responses"][status]["content"][answer.headers.get_content_type()]
            validator = Draft202012Validator(content["schema"] | {"components": description["components"]})
            validator.validate(answer.body.decode() if path == "/metrics" else answer.json)
