import json
import ssl
import urllib.error

import pytest
import trustme

from benchmarks.programs import add_documents, ask
from benchmarks.rig import wait_for
from tests.support.labels import keyed, labeled
from tests.support.servers import http_server
from tests.support.streams import facts

pytestmark = pytest.mark.xdist_group("opensearch")
MINE = {"headline": "Mine", "views": 3}


@pytest.fixture
def index(bare_rig, opensearch):
    topics, url = bare_rig.topics, f"{opensearch}/{bare_rig.group}"
    bare_rig.create(topics.articles_labeled, topics.state, topics.dead_letter)
    properties = {"headline": {"type": "text"}, "views": {"type": "long"}}
    ask(url, "PUT", {"mappings": {"dynamic": "strict", "properties": properties}})
    bare_rig.environment |= {"SUBTONE_INDEX__URL": opensearch, "SUBTONE_INDEX__NAME": bare_rig.group}
    return url


def document(index, name):
    return ask(f"{index}/_mget", "POST", {"ids": [name]})["docs"][0].get("_source")


def label_of(index, name, task="tone"):
    return (document(index, name) or {}).get("subtone", {}).get(task, {}).get("label")


def test_tasks_merge_facets_work_and_erasure_leaves_the_document_as_it_was(bare_rig, index):
    rig, topic = bare_rig, bare_rig.topics.articles_labeled
    add_documents(index, dict.fromkeys("abcd", MINE))
    events = [labeled(name, 0.9, offset=5) for name in "abcd"]
    events += [labeled("a", 0.1, offset=4, labeled_at="2031"), labeled("a", 0.1, task="mood", offset=5)]
    rig.send(topic, [*keyed(events), ("x", labeled("x" * 600, 0.5)), ("junk", b"junk"), ("c", None), ("none", None)])
    rig.start("index")
    rig.drain(topic)
    assert (label_of(index, "a"), label_of(index, "a", "mood")) == ("angry", "calm")
    assert {key: value for key, value in document(index, "a").items() if key != "subtone"} == MINE
    assert document(index, "c") == MINE
    assert rig.run("forget", "d", "--kind", "article").returncode == 0
    wait_for(lambda: document(index, "d") == MINE)
    rig.send(topic, keyed([labeled("d", 0.9, offset=9)]))
    rig.drain(topic)
    ask(f"{index}/_refresh", "POST")
    query = {"range": {"subtone.tone.scores.angry": {"gte": 0.8}}}
    found = ask(
        f"{index}/_search", "POST", {"query": query, "aggs": {"by": {"terms": {"field": "subtone.tone.label"}}}}
    )
    assert found["aggregations"]["by"]["buckets"] == [{"key": "angry", "doc_count": 2}]
    assert ask(f"{index}/_count")["count"] == 4
    reasons = sorted(facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter))
    assert reasons == ["bad_labeled_event", "index_refused"]


def test_a_tombstone_clears_a_label_that_comes_after_it_on_another_partition(bare_rig, index):
    rig, topics = bare_rig, bare_rig.topics
    rig.create(topics.articles_raw)
    add_documents(index, {"a": MINE, "b": MINE})
    rig.start("worker", "--task", "hyperpartisan", "--group", f"{rig.group}-worker")
    rig.send(topics.articles_raw, [("a", None)])
    wait_for(lambda: rig.end(topics.articles_labeled))
    rig.start("index")
    rig.drain(topics.articles_labeled)
    dotted = {"tone": {"label": "1.5", "scores": {"1": 0.2, "1.5": 0.7, ".net": 0.1}}}
    rig.send(topics.articles_labeled, [("Post", labeled(name, 0.9, offset=0, labels=dotted)) for name in "ab"])
    wait_for(lambda: label_of(index, "b") == "1.5" and document(index, "a") == MINE)


def test_a_label_that_another_indexer_overwrote_is_put_back_and_an_erased_one_is_not(bare_rig, index):
    rig, topic = bare_rig, bare_rig.topics.articles_labeled
    names = ["raced", "erased", "erased-elsewhere", "deleted"]
    for name in names:
        ask(f"{index}/_doc/{name}?version=7&version_type=external", "PUT", MINE)
    records = keyed(labeled(name, 0.9, offset=1) for name in names if name != "erased-elsewhere")
    rig.send(topic, [*records, ("Post", labeled("erased-elsewhere", 0.9, offset=1))])
    indexer = rig.start("index", "--create-missing")
    wait_for(lambda: all(label_of(index, name) for name in names))
    ask(f"{index}/_doc/deleted", "DELETE")
    rig.send(topic, [("erased", None)])
    for name in ("erased-elsewhere", "raced"):
        ask(f"{index}/_doc/{name}?version=7&version_type=external_gte", "PUT", MINE)
    wait_for(lambda: label_of(index, "raced"), 20)
    rig.drain(topic)
    assert [document(index, name) for name in names[1:]] == [MINE, MINE, None]
    assert ask(f"{index}/_doc/raced")["_version"] == 7
    assert sum(indexer.metric("subtone_index_updates_total")) == 5


def test_a_label_waits_for_its_document_through_a_kill_and_holds_up_no_other(bare_rig, index):
    rig, topic = bare_rig, bare_rig.topics.articles_labeled
    add_documents(index, {"here": MINE})
    rig.send(topic, [*keyed(labeled(name, 0.9) for name in ("soon", "never", "erased", "here")), ("erased", None)])
    first = rig.start("index")
    rig.drain(topic)
    assert (label_of(index, "here"), document(index, "soon")) == ("angry", None)
    assert first.metric("subtone_index_waiting") == [2]
    first.stop(kill=True)
    add_documents(index, {"soon": MINE, "erased": MINE})
    rig.start("index", SUBTONE_INDEX__WAIT_SECONDS="1")
    wait_for(lambda: label_of(index, "soon") and rig.end(rig.topics.dead_letter))
    (letter,) = rig.read(rig.topics.dead_letter)
    assert (json.loads(letter.value())["id"], facts(letter)["reason"]) == ("never", "not_indexed")
    assert (document(index, "erased"), document(index, "never")) == (MINE, None)


def test_over_tls_with_a_login_an_outage_and_refusals_of_load_lose_nothing(bare_rig, index, opensearch):
    rig, topic, authority = bare_rig, bare_rig.topics.articles_labeled, trustme.CA()
    troubles = [503, 429, "items", "items"]

    def respond(request):
        if request.headers["Authorization"] != "Basic dXNlcjpodW50ZXIy":
            return 401, b"{}"
        trouble = troubles.pop(0) if troubles and "_bulk" in request.path else None
        if trouble == "items":
            count = request.body.count(b"\n") // 2
            return 200, json.dumps(
                {"items": [{"update": {"status": (429, 409)[n % 2]}} for n in range(count)]}
            ).encode()
        if trouble:
            return trouble, b"{}"
        try:
            return 200, json.dumps(ask(opensearch + request.path, request.command, request.body or None)).encode()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    add_documents(index, {str(number): MINE for number in range(50)})
    rig.send(topic, keyed(labeled(number, 0.9) for number in range(50)))
    with http_server(respond, context) as url:
        assert "TLS failed" in rig.run("index", "--url", url).stderr
        rig.environment |= {"SUBTONE_INDEX__CA_FILE": "ca.pem", "SUBTONE_INDEX__USERNAME": "user"}
        assert "check [index] username" in rig.run("index", "--url", url, SUBTONE_INDEX__PASSWORD="wrong").stderr
        indexer = rig.start("index", "--url", url, SUBTONE_INDEX__PASSWORD="hunter2")
        wait_for(lambda: indexer.running() and all(label_of(index, str(number)) for number in range(50)))
    assert not troubles and not rig.end(rig.topics.dead_letter)
    assert "hunter2" not in indexer.log


def test_a_missing_index_is_not_created_and_a_field_in_use_is_not_touched(bare_rig, index, opensearch):
    rig = bare_rig
    assert "index_not_found" in rig.run("index", "--index", "nonesuch").stderr
    assert "nonesuch" not in ask(f"{opensearch}/_aliases")
    add_documents(index, {"a": MINE})
    rig.send(rig.topics.articles_labeled, keyed([labeled("a", 0.9)]))
    assert "may use that field already" in rig.run("index", SUBTONE_INDEX__FIELD="headline").stderr
    assert (document(index, "a"), rig.committed(rig.topics.articles_labeled)) == (MINE, 0)
