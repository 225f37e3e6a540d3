"""The indexer against a real index. One test also uses real Kafka and the command, and the rest a broker in memory."""

import json
import ssl
import time
import urllib.error
import uuid

import pytest
import trustme

from benchmarks.programs import add_documents, ask
from benchmarks.rig import wait_for
from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_workers.core.records.dead_letters import facts_of
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import Tombstone, tombstone_headers
from subtone_workers.roles.index.role import Indexer
from tests.support.labels import keyed, labeled
from tests.support.servers import http_server
from tests.support.streams import facts

pytestmark = pytest.mark.xdist_group("opensearch")
MINE = {"headline": "Mine", "views": 3}


@pytest.fixture
def index(opensearch):
    """The URL of a new, strict index."""
    url = f"{opensearch}/{uuid.uuid4().hex}"
    properties = {"headline": {"type": "text"}, "views": {"type": "long"}}
    ask(url, "PUT", {"mappings": {"dynamic": "strict", "properties": properties}})
    return url


def new_indexer(memory, index, **index_settings):
    url, _, name = index.rpartition("/")
    settings = memory.settings(home="home", index={"url": url, "name": name} | index_settings)
    return Indexer(settings, settings.kind("article"))


def document(index, name):
    return ask(f"{index}/_mget", "POST", {"ids": [name]})["docs"][0].get("_source")


def label_of(index, name, task="tone"):
    source = document(index, name) or {}
    return source.get("subtone", {}).get(task, {}).get("label")


def test_tasks_merge_facets_work_and_erasure_leaves_the_document_as_it_was(bare_rig, index):
    rig = bare_rig
    topic = rig.topics.articles_labeled
    rig.create(topic, rig.topics.state, rig.topics.dead_letter)
    add_documents(index, dict.fromkeys("abcd", MINE))
    events = [labeled(name, 0.9, offset=5) for name in "abcd"]
    events += [labeled("a", 0.1, offset=4, labeled_at="2031"), labeled("a", 0.1, task="mood", offset=5)]
    events.append(labeled("new", 0.1))
    rig.send(topic, [*keyed(events), ("x", labeled("x" * 600, 0.5)), ("junk", b"junk"), ("c", None), ("none", None)])
    url, _, name = index.rpartition("/")
    rig.start("index", "--url", url, "--index", name, "--create-missing")
    rig.drain(topic)
    assert label_of(index, "a") == "angry"
    assert label_of(index, "a", "mood") == "calm"
    assert label_of(index, "new") == "calm"
    assert {key: value for key, value in document(index, "a").items() if key != "subtone"} == MINE
    assert document(index, "c") == MINE

    assert rig.run("forget", "d", "--kind", "article").returncode == 0
    wait_for(lambda: document(index, "d") == MINE)
    rig.send(topic, keyed([labeled("d", 0.9, offset=9)]))
    rig.drain(topic)

    ask(f"{index}/_refresh", "POST")
    search = {
        "query": {"range": {"subtone.tone.scores.angry": {"gte": 0.8}}},
        "aggs": {"by": {"terms": {"field": "subtone.tone.label"}}},
    }
    found = ask(f"{index}/_search", "POST", search)
    assert found["aggregations"]["by"]["buckets"] == [{"key": "angry", "doc_count": 2}]
    assert ask(f"{index}/_count")["count"] == 5
    reasons = sorted(facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter))
    assert reasons == ["bad_labeled_event", "index_refused"]


def test_a_tombstone_clears_a_label_that_comes_after_it_on_another_partition(index, memory):
    topic = memory.topics.articles_labeled
    add_documents(index, {"a": MINE, "b": MINE})
    raw_tombstone = Record(memory.topics.articles_raw, 1, 0, int(time.time() * 1000), b"a", None)
    headers = tombstone_headers(raw_tombstone, Tombstone(("a",)), b"a")
    memory.send(topic, [("a", None)], partition=0, headers=headers)
    memory.start(new_indexer(memory, index))
    memory.drain(topic)

    dotted = {"tone": {"label": "1.5", "scores": {"1": 0.2, "1.5": 0.7, ".net": 0.1}}}
    memory.send(topic, [("Post", labeled(name, 0.9, offset=0, labels=dotted)) for name in "ab"], partition=1)
    memory.drain(topic)
    assert label_of(index, "b") == "1.5"
    assert document(index, "a") == MINE


def test_a_label_that_another_indexer_overwrote_is_put_back_and_an_erased_one_is_not(index, memory):
    topic = memory.topics.articles_labeled
    names = ["raced", "erased", "erased-elsewhere", "deleted"]
    for name in names:
        ask(f"{index}/_doc/{name}?version=7&version_type=external", "PUT", MINE)
        key = "Post" if name == "erased-elsewhere" else name
        memory.send(topic, [(key, labeled(name, 0.9, offset=1))])
    indexer = memory.start(new_indexer(memory, index, create_missing=True))
    memory.run_until(lambda: all(label_of(index, name) for name in names))

    ask(f"{index}/_doc/deleted", "DELETE")
    memory.send(topic, [("erased", None)])
    for name in ("erased-elsewhere", "raced"):
        ask(f"{index}/_doc/{name}?version=7&version_type=external_gte", "PUT", MINE)
    memory.run_for(20)
    assert label_of(index, "raced") == "angry"
    assert [document(index, name) for name in names[1:]] == [MINE, MINE, None]
    assert ask(f"{index}/_doc/raced")["_version"] == 7
    assert sum(indexer.metric("subtone_index_updates_total")) == 5


def test_a_label_waits_for_its_document_through_a_kill_and_holds_up_no_other(index, memory):
    topic = memory.topics.articles_labeled
    add_documents(index, {"here": MINE})
    memory.send(topic, keyed(labeled(name, 0.9) for name in ("soon", "never", "erased", "here")))
    memory.send(topic, [("erased", None)])
    first = memory.start(new_indexer(memory, index))
    memory.drain(topic)
    assert label_of(index, "here") == "angry"
    assert document(index, "soon") is None
    assert first.metric("subtone_index_waiting") == [2]

    first.kill()
    add_documents(index, {"soon": MINE, "erased": MINE})
    memory.start(new_indexer(memory, index, wait_seconds=1))
    (letter,) = memory.run_until(lambda: memory.read(memory.topics.dead_letter))
    assert json.loads(letter.value)["id"] == "never"
    assert facts_of(letter).reason == "not_indexed"
    assert label_of(index, "soon") == "angry"
    assert document(index, "erased") == MINE
    assert document(index, "never") is None


def test_over_tls_with_a_login_an_outage_and_refusals_of_load_lose_nothing(index, opensearch, memory, caplog):
    failures = [503, 429, "items", "items"]

    def respond(request):
        if request.headers["Authorization"] != "Basic dXNlcjpodW50ZXIy":
            return 401, b"{}"
        if failures and "_bulk" in request.path:
            return fail(request, failures.pop(0))
        try:
            reply = ask(opensearch + request.path, request.command, request.body or None)
        except urllib.error.HTTPError as error:
            return error.code, error.read()
        return 200, json.dumps(reply).encode()

    def fail(request, failure):
        if failure != "items":
            return failure, b"{}"
        action_count = request.body.count(b"\n") // 2
        items = [{"update": {"status": (429, 409)[number % 2]}} for number in range(action_count)]
        return 200, json.dumps({"items": items}).encode()

    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    names = [str(number) for number in range(50)]
    add_documents(index, dict.fromkeys(names, MINE))
    memory.send(memory.topics.articles_labeled, keyed(labeled(name, 0.9) for name in names))
    caplog.set_level("INFO")
    with http_server(respond, context) as url:
        with pytest.raises(SubtoneError, match="TLS failed"):
            new_indexer(memory, index, url=url)
        login = {"url": url, "ca_file": "ca.pem", "username": "user"}
        with pytest.raises(SubtoneError, match=r"check \[index\] username"):
            new_indexer(memory, index, **login, password="wrong")
        memory.start(new_indexer(memory, index, **login, password="hunter2"))
        memory.run_until(lambda: all(label_of(index, name) for name in names))
    assert not failures
    assert not memory.end(memory.topics.dead_letter)
    assert "hunter2" not in caplog.text


def test_a_missing_index_is_not_created(index, opensearch, memory):
    with pytest.raises(TryAgainError, match="index_not_found"):
        new_indexer(memory, index, name="nonesuch")
    assert "nonesuch" not in ask(f"{opensearch}/_aliases")


def test_a_field_in_use_is_not_touched(index, memory):
    add_documents(index, {"a": MINE})
    memory.send(memory.topics.articles_labeled, keyed([labeled("a", 0.9)]))
    error = memory.start(new_indexer(memory, index, field="headline")).wait()
    assert "may use that field already" in str(error)
    assert document(index, "a") == MINE
    assert memory.committed(memory.topics.articles_labeled) == 0
