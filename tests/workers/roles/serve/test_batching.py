import json
import socket
import threading

import pytest

from benchmarks.rig import wait_for
from subtone_workers.core.runners.registry import RUNNERS
from subtone_workers.roles.serve import batching
from subtone_workers.roles.serve import server as server_module
from tests.support.serving import PATIENCE, answer_on

ECHO = "/v1/label?task=echo"
ROOM_OF_A_REQUEST = 2**16


def texts(*bodies):
    return [{"text": body} for body in bodies]


def labels_in(answer):
    return [event["labels"]["echo"]["label"] for event in answer.json]


def hold_up(server, gate, body=None):
    connection = server.send(ECHO, body or texts("wait"))
    assert gate.is_reached.wait(PATIENCE)
    return connection


def wait_for_queue(server, requests):
    wait_for(
        lambda: server.metric("subtone_http_queued_bytes", task="echo") == requests * ROOM_OF_A_REQUEST, pause=0.005
    )


def test_waiting_requests_of_both_protocols_share_a_batch_and_each_gets_its_own_answer(serve_echoes, gate):
    server = serve_echoes()
    first = hold_up(server, gate)
    inference = {"inputs": [{"name": "text", "shape": [1], "datatype": "BYTES", "data": ["c"]}]}
    good = server.send(ECHO, texts("a", "b"))
    undecodable = server.send(ECHO, texts("unseen", ""))
    inferred = server.send("/v2/models/echo/infer", inference)
    failing = server.send(ECHO, texts("d", "fail"))
    wait_for_queue(server, 5)
    server.ask("/healthz")
    gate.is_open.set()

    assert labels_in(answer_on(first)) == ["|wait"]
    assert labels_in(answer_on(good)) == ["|a", "|b"]
    assert answer_on(undecodable).refusal == (422, "no_text")
    assert answer_on(inferred).json["outputs"][0]["data"] == ["|c"]
    assert answer_on(failing).json.items() >= {"reason": "model_error", "index": 1}.items()
    assert sorted(gate.blocks[1]) == ["a", "b", "c", "d", "fail"]


def test_a_slow_large_request_holds_up_no_probe_no_other_task_and_no_small_request(serve_echoes, gate):
    server = serve_echoes()
    slow = hold_up(server, gate, texts("wait" + " on" * batching.LARGE_REQUEST_BYTES))
    assert server.ask("/readyz").status == 200
    assert server.ask("/v1/label?task=other", texts("a" + " on" * batching.LARGE_REQUEST_BYTES)).status == 200
    assert labels_in(server.ask(ECHO, texts("b"))) == ["|b"]
    gate.is_open.set()
    assert answer_on(slow).status == 200


@pytest.mark.parametrize(
    ("is_quick", "words", "needs_thread"),
    [(True, 1, False), (False, 1, True), (True, batching.QUICK_REQUEST_BYTES, True)],
)
def test_only_a_small_request_for_a_quick_model_is_labeled_without_a_thread(
    serve_echoes, gate, monkeypatch, is_quick, words, needs_thread
):
    threads = []
    monkeypatch.setattr(RUNNERS["echo"], "is_quick", is_quick)
    monkeypatch.setattr(gate, "pass_text", lambda _: threads.append(threading.current_thread().name))
    assert labels_in(serve_echoes().ask(ECHO, texts("a" + " b" * words))) == ["|a" + " b" * words]
    assert threads[-1].startswith("label") == needs_thread


def test_small_requests_that_add_up_to_much_go_to_a_thread(serve_echoes, gate, monkeypatch):
    monkeypatch.setattr(RUNNERS["echo"], "is_quick", True)
    server = serve_echoes()
    connections = [hold_up(server, gate, texts("wait" + " on" * batching.QUICK_REQUEST_BYTES))]
    for _ in range(8):
        connections.append(server.send(ECHO, texts("on " * (batching.QUICK_REQUEST_BYTES // 4))))
    wait_for_queue(server, 9)
    threads = set()
    monkeypatch.setattr(gate, "pass_text", lambda _: threads.add(threading.current_thread().name))
    gate.is_open.set()
    assert {answer_on(connection).status for connection in connections} == {200}
    assert {name.partition("_")[0] for name in threads} == {"label"}


def test_a_full_queue_refuses_only_its_own_task_and_only_while_it_is_full(serve_echoes, gate):
    server = serve_echoes(max_request_mib=1 / 16, max_queue_mib=2 / 16)
    waiting = [hold_up(server, gate), server.send(ECHO, texts("a"))]
    wait_for_queue(server, 2)
    refused = server.ask(ECHO, texts("b"))
    assert refused.refusal == (503, "overloaded")
    assert refused.headers["Retry-After"] == "1"
    assert server.ask("/v1/label?task=other", texts("b")).status == 200
    gate.is_open.set()
    assert [answer_on(connection).status for connection in waiting] == [200, 200]
    assert server.ask(ECHO, texts("b")).status == 200


def test_what_a_client_no_longer_waits_for_is_not_labeled(serve_echoes, gate):
    server = serve_echoes()
    connections = [hold_up(server, gate, texts("wait", "begun")), server.send(ECHO, texts("queued"))]
    wait_for_queue(server, 2)
    for connection in connections:
        connection.close()
    wait_for_queue(server, 0)
    gate.is_open.set()
    assert labels_in(server.ask(ECHO, texts("later"))) == ["|later"]
    assert gate.texts_read == ["wait", "later"]


def test_a_fault_of_the_server_fails_its_batch_only_and_logs_no_text(serve_echoes, monkeypatch, caplog):
    def fail(runners, decoders, calls, is_abandoned):
        raise KeyError(calls[0].body)

    server = serve_echoes()
    with monkeypatch.context() as patch:
        patch.setattr(batching, "answer_calls", fail)
        assert server.ask(ECHO, texts("private")).refusal == (500, "internal")
    assert server.ask(ECHO, texts("a")).status == 200
    assert "Cannot answer on /v1/label: KeyError" in caplog.text
    assert "private" not in caplog.text


def is_refusing(server):
    try:
        socket.create_connection(("127.0.0.1", server.port)).close()
    except ConnectionError:
        return True
    return False


def test_stopping_answers_what_is_being_labeled_queued_or_still_uploaded(serve_echoes, gate):
    server = serve_echoes()
    body = json.dumps(texts("late")).encode()
    uploading = server.send(ECHO, body[:5], {"Content-Length": len(body)})
    connections = [hold_up(server, gate), server.send(ECHO, texts("a")), uploading]
    wait_for_queue(server, 3)
    stopped = server.begin_to_stop()
    wait_for(lambda: is_refusing(server))
    uploading.send(body[5:])
    gate.is_open.set()

    answers = list(map(answer_on, connections))
    assert list(map(labels_in, answers)) == [["|wait"], ["|a"], ["|late"]]
    assert {answer.headers["Connection"] for answer in answers} == {"close"}
    stopped.result(PATIENCE)


def test_stopping_gives_up_on_a_request_in_the_end(serve_echoes, gate, monkeypatch):
    monkeypatch.setattr(server_module, "DRAIN_SECONDS", 0)
    monkeypatch.setattr(server_module, "LAST_WRITE_SECONDS", 0.01)
    server = serve_echoes()
    connection = hold_up(server, gate)
    server.begin_to_stop().result(PATIENCE)
    with pytest.raises(ConnectionError):
        answer_on(connection)
