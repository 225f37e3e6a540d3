"""No write damages a document. The client runs in this process, against a real index."""

import http.client
import json
import time
import urllib.request
import uuid
from contextlib import contextmanager

import pytest

from benchmarks.programs import add_documents, ask
from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.errors import SubtoneError
from subtone_schemas.position import Position
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.roles.index.client import IndexClient
from subtone_workers.roles.index.updates import Update
from tests.support.labels import labeled
from tests.support.servers import http_server

pytestmark = pytest.mark.xdist_group("opensearch")
MINE = {"headline": "Mine"}
HOUR = 3_600_000
STAMP = {"append": {"field": "runs", "value": "once"}}


class Index:
    def __init__(self, server, **body):
        self.server = server
        self.name = uuid.uuid4().hex
        self.url = f"{server}/{self.name}"
        ask(self.url, "PUT", body)

    def client(self, **settings):
        return IndexClient(IndexSettings(**{"url": self.server} | settings), self.name)

    def put(self, name, document=MINE, query=""):
        return ask(f"{self.url}/_doc/{name}?{query}", "PUT", document)

    def get(self, name):
        return ask(f"{self.url}/_mget", "POST", {"ids": [name]})["docs"][0]

    def raw(self, name):
        with urllib.request.urlopen(f"{self.url}/_source/{name}") as response:
            return response.read()

    def label(self, name):
        return self.get(name).get("_source", {}).get("subtone", {}).get("tone", {}).get("label")


def pipeline(server, processor):
    name = uuid.uuid4().hex
    ask(f"{server}/_ingest/pipeline/{name}", "PUT", {"processors": [processor]})
    return name


def update(name, score=0.9, *, offset=1, timestamp=1000):
    source = {"topic": "raw", "partition": 0, "offset": offset, "timestamp": timestamp}
    return Update.of(decode_labeled(labeled(name, score, source=source)))


def erasure(name, offset=9, timestamp=1000):
    return Update.erasing(name, Position(timestamp, 0, offset))


def outcomes(client, *updates):
    return [answer.outcome for answer in client.send(updates)]


@contextmanager
def proxy(server, before=lambda request: None, after=lambda request: None):
    """Pass requests on, unless `before` returns a status."""

    def respond(request):
        if status := before(request):
            return status, b"<html>No</html>"
        headers = {"Content-Type": "application/json"}
        passed_on = urllib.request.Request(server + request.path, request.body or None, headers, method=request.command)
        with urllib.request.urlopen(passed_on) as response:
            reply = response.read()
        after(request)
        return 200, reply

    with http_server(respond) as url:
        yield url


def after_the_first_read(action):
    actions = [action]

    def after(request):
        if "_bulk" in request.path and actions:
            actions.pop()()

    return after


def test_the_owners_next_external_version_is_still_free(opensearch):
    index = Index(opensearch)
    client = index.client(create_missing=True)
    versions = {"zero": 0, "one": 1, "large": 1_700_000_000_000}
    for name, version in versions.items():
        index.put(name, query=f"version={version}&version_type=external")
    for name, version in (versions | {"made": 0}).items():
        assert outcomes(client, update(name)) + outcomes(client, erasure(name)) == ["updated"] * 2
        assert index.get(name)["_version"] == version
        assert index.put(name, query=f"version={version + 1}&version_type=external")["result"] == "updated"


@pytest.mark.parametrize("versioning", ["keep", "internal"])
def test_values_and_routing_stay_as_they_were_and_no_pipeline_runs_again(opensearch, versioning):
    index = Index(opensearch, settings={"default_pipeline": pipeline(opensearch, STAMP)}, mappings={"dynamic": False})
    values = [
        b"1.10",
        b"123456789012345678901234567890.123",
        rb'"caf\u00e9 \ud800 \\ud800 \uD83D\uDE00"',
        b"[1e2, {}, null]",
    ]
    fields = [b'"f%d":%s' % (number, value) for number, value in enumerate(values)]
    fields.append(rb'"\ud83d\ude00":1')
    index.put("a", b"{\n%s\n}" % b",\n".join([*fields, b'"lines":[\n1]']), "pipeline=_none")
    index.put("routed", query="routing=desk")
    assert outcomes(index.client(versioning=versioning), update("a"), update("routed")) == ["updated"] * 2
    assert index.raw("a").startswith(b"{" + b",".join(fields)) and b"runs" not in index.raw("a")
    routed = index.get("routed")
    assert (routed["_routing"], routed["_source"]["runs"], index.label("routed")) == ("desk", ["once"], "angry")


def test_a_document_that_cannot_be_rewritten_is_refused_alone(opensearch):
    index = Index(opensearch, mappings={"dynamic": False})
    documents = {"taken": b'{"subtone":"mine"}', "comment": b'{"a":1 /* mine */}'}
    for name, source in (documents | {"good": MINE}).items():
        index.put(name, source)
    updates = map(update, ["taken", "comment", "good"])
    assert outcomes(index.client(put_mapping=False), *updates) == ["refused", "refused", "updated"]
    assert {name: index.raw(name) for name in documents} == documents


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"mappings": {"_source": {"excludes": ["body"]}}}, "_source.excludes"),
        ({"mappings": {"_source": {"includes": ["headline"]}}}, "_source.includes"),
        ({"mappings": {"_source": {"enabled": False}, "properties": {"a": {"type": "text", "store": True}}}}, "disab"),
        ({"mappings": {"_routing": {"required": True}}}, "_routing"),
        ({"settings": {"derived_source.enabled": True}}, "derived"),
        ({"settings": {"final_pipeline": "enrich"}}, 'final_pipeline.*versioning = "internal"'),
        ({"settings": {"gc_deletes": "500ms"}}, "gc_deletes"),
    ],
)
def test_an_index_that_a_write_would_damage_is_refused_at_the_start(opensearch, body, cause):
    with pytest.raises(SubtoneError, match=cause):
        Index(opensearch, **body).client().check()


def test_a_login_that_may_not_read_settings_still_labels_and_still_finds_a_final_pipeline(opensearch):
    name = pipeline(opensearch, STAMP)
    index = Index(opensearch, settings={"default_pipeline": name})
    index.put("a")
    with proxy(opensearch, lambda request: "_settings" in request.path and 403) as url:
        client = index.client(url=url)
        assert outcomes(client, update("a")) == ["updated"]
        ask(f"{index.url}/_settings", "PUT", {"final_pipeline": name})
        with pytest.raises(SubtoneError, match="final_pipeline"):
            client.check()
    assert not index.get("subtone-probe")["found"]


def test_an_alias_is_judged_again_when_it_moves(opensearch):
    safe = Index(opensearch)
    lossy = Index(opensearch, mappings={"_source": {"excludes": ["headline"]}})
    alias = f"{safe.name}-alias"
    safe.put("a")
    lossy.put("a")
    ask(f"{safe.url}/_alias/{alias}", "PUT")
    moves = [{"remove": {"index": safe.name, "alias": alias}}, {"add": {"index": lossy.name, "alias": alias}}]

    def move_before_the_read(request):
        if "_bulk" in request.path and moves:
            ask(f"{opensearch}/_aliases", "POST", {"actions": moves})
            moves.clear()

    with proxy(opensearch, move_before_the_read) as url:
        client = IndexClient(IndexSettings(url=url), alias)
        assert outcomes(client, update("a")) == ["busy"]
        with pytest.raises(SubtoneError, match="excludes"):
            client.send([update("a")])
        ask(f"{safe.url}/_alias/{alias}", "PUT")
        with pytest.raises(SubtoneError, match="2 indices"):
            client.send([update("a")])
    assert lossy.get("a")["_seq_no"] == 0


@pytest.mark.parametrize("processor", [STAMP, {"drop": {}}, {"fail": {"message": "no"}}], ids=min)
def test_a_missing_document_is_made_past_a_default_pipeline_and_a_final_one_has_its_say(opensearch, processor):
    name = pipeline(opensearch, processor)
    index = Index(opensearch, settings={"default_pipeline": name})
    assert outcomes(index.client(create_missing=True), update("a")) == ["updated"]
    ask(f"{index.url}/_settings", "PUT", {"final_pipeline": name})
    client = index.client(create_missing=True, versioning="internal")
    made = "updated" if processor is STAMP else "refused"
    assert outcomes(client, update("a", 0.1, offset=2), update("b")) == ["updated", made]
    assert (index.label("a"), list(index.get("a")["_source"])) == ("calm", ["subtone"])
    assert outcomes(client, erasure("a")) == ["updated"] and index.get("a")["_source"] == {}


def test_after_a_413_requests_are_split_and_only_a_document_that_fits_in_none_is_refused(opensearch):
    index = Index(opensearch)
    documents = {str(number): MINE for number in range(60)} | {"7": {"body": "word " * 2000}}
    add_documents(index.url, documents)
    with proxy(opensearch, lambda request: len(request.body) > 6000 and 413) as url:
        answers = outcomes(index.client(url=url), *map(update, documents))
    assert answers == ["refused" if name == "7" else "updated" for name in documents]
    assert index.label("59") == "angry"


def test_large_documents_go_in_requests_of_bounded_size(opensearch, monkeypatch):
    for module in ("pacing", "cluster"):
        monkeypatch.setattr(f"subtone_workers.roles.index.{module}.MAX_REQUEST_BYTES", 50_000)
    index = Index(opensearch, mappings={"dynamic": False})
    sizes = []
    documents = {str(number): {"body": "x" * 20_000} for number in range(20)} | {"huge": {"body": "x" * 200_000}}
    add_documents(index.url, documents)
    with proxy(opensearch, lambda request: sizes.append(len(request.body))) as url:
        assert set(outcomes(index.client(url=url), *map(update, documents))) == {"updated"}
    assert sorted(sizes)[-2] <= 50_000


@pytest.mark.parametrize("versioning", ["keep", "internal"])
def test_what_the_owner_does_between_the_read_and_the_write_stands(opensearch, versioning):
    index = Index(opensearch)
    add_documents(index.url, dict.fromkeys(["edited", "deleted", "deleted-in-place"], MINE))

    def interfere():
        index.put("edited", {"headline": "New"})
        ask(f"{index.url}/_doc/deleted", "DELETE")
        ask(f"{index.url}/_doc/deleted-in-place?version=1&version_type=external_gte", "DELETE")

    with proxy(opensearch, after=after_the_first_read(interfere)) as url:
        updates = map(update, ["edited", "deleted", "deleted-in-place"])
        assert outcomes(index.client(url=url, versioning=versioning), *updates) == ["updated", "missing", "missing"]
    assert (index.get("edited")["_source"]["headline"], index.label("edited")) == ("New", "angry")
    assert not index.get("deleted")["found"] and not index.get("deleted-in-place")["found"]


def test_an_old_read_is_not_written_from_and_a_slow_cluster_still_gets_its_labels(opensearch, monkeypatch):
    monkeypatch.setattr("subtone_workers.roles.index.pacing.FRESH_SECONDS", 0.2)
    index = Index(opensearch)
    add_documents(index.url, dict.fromkeys("ab", MINE))
    overtake = after_the_first_read(lambda: index.client().send([update("a", 0.1, offset=2)]))

    def dawdle(request):
        overtake(request)
        time.sleep(0.25 if "_bulk" in request.path else 0)

    with proxy(opensearch, after=dawdle) as url:
        client = index.client(url=url)
        assert outcomes(client, update("a")) == ["unchanged"]
        assert outcomes(client, update("b")) == ["updated"]
    assert index.label("a") == "calm"


def test_a_process_that_is_frozen_while_it_sends_a_write_breaks_it_off(opensearch, monkeypatch):
    monkeypatch.setattr("subtone_workers.roles.index.pacing.FRESH_SECONDS", 0.2)
    index = Index(opensearch)
    send = http.client.HTTPConnection.send
    freezes = [0.25]
    index.put("a")

    def freezing_send(connection, data):
        if b"external_gte" in data and freezes:
            time.sleep(freezes.pop())
            # On a busy machine the later writes would be too late as well.
            monkeypatch.setattr("subtone_workers.roles.index.pacing.FRESH_SECONDS", 60)
            index.client().send([update("a", 0.1, offset=2)])
        send(connection, data)

    monkeypatch.setattr(http.client.HTTPConnection, "send", freezing_send)
    assert outcomes(index.client(), update("a")) == ["unchanged"]
    assert index.label("a") == "calm"


def test_within_a_partition_offsets_decide_whatever_the_clocks_say(opensearch):
    index = Index(opensearch)
    add_documents(index.url, dict.fromkeys(["edited", "replayed", "erased"], MINE))
    client = index.client()
    client.send([update("edited", timestamp=3 * HOUR), update("erased", timestamp=3 * HOUR)])
    client.send([update("edited", 0.1, offset=2), update("replayed", 0.1, offset=2), erasure("erased")])
    client.send([update("replayed", timestamp=3 * HOUR)])
    assert (index.label("edited"), index.label("replayed")) == ("calm", "calm")
    assert json.loads(index.raw("erased")) == MINE


class Series:
    """An alias that rolls over."""

    def __init__(self, server, **alias_options):
        self.server = server
        self.alias = uuid.uuid4().hex
        ask(f"{server}/{self.alias}-000001", "PUT", {"aliases": {self.alias: alias_options}})

    def roll_over(self):
        # With refreshes off, a search would find nothing.
        ask(f"{self.server}/{self.alias}/_rollover", "POST", {"settings": {"refresh_interval": -1}})

    def put(self, *names):
        for name in names:
            ask(f"{self.server}/{self.alias}/_doc/{name}", "PUT", MINE)

    def labels(self, name):
        """Return the label of each copy of a document, by its index's number."""
        places = [{"_index": f"{self.alias}-{number:06}", "_id": name} for number in (1, 2, 3)]
        copies = ask(f"{self.server}/_mget", "POST", {"docs": places})["docs"]
        sources = {number: copy["_source"] for number, copy in enumerate(copies, 1) if copy.get("found")}
        return {number: source.get("subtone", {}).get("tone", {}).get("label") for number, source in sources.items()}


@pytest.mark.parametrize(("alias_options", "suffix"), [({"is_write_index": True}, ""), ({}, "-*")])
def test_after_a_rollover_edits_and_erasures_reach_every_copy(opensearch, alias_options, suffix):
    series = Series(opensearch, **alias_options)
    client = IndexClient(IndexSettings(url=opensearch, create_missing=True), series.alias + suffix)
    series.put("old", "twice")
    assert outcomes(client, update("old"), update("twice")) == ["updated"] * 2
    series.roll_over()
    series.put("middle")
    series.roll_over()
    series.put("twice")

    client.check()
    expected = {"old": [1], "middle": [2], "twice": [1, 3], "made": [3]}
    assert outcomes(client, *[update(name, 0.1, offset=2) for name in expected]) == ["updated"] * 4
    for name, numbers in expected.items():
        assert series.labels(name) == dict.fromkeys(numbers, "calm")
    assert outcomes(client, *map(erasure, [*expected, "absent"])) == ["updated"] * 4 + ["missing"]
    for name, numbers in expected.items():
        assert series.labels(name) == dict.fromkeys(numbers)


def test_an_older_index_that_is_read_only_refuses_only_what_must_reach_it(opensearch):
    series = Series(opensearch, is_write_index=True)
    series.put("old", "twice")
    series.roll_over()
    series.put("twice", "new")
    ask(f"{opensearch}/{series.alias}-000001/_settings", "PUT", {"index.blocks.write": True})
    client = IndexClient(IndexSettings(url=opensearch), series.alias)
    names = ["old", "twice", "new", "absent"]
    assert outcomes(client, *map(update, names)) == ["refused", "updated", "updated", "missing"]
    assert outcomes(client, *map(erasure, names)) == ["refused", "refused", "updated", "missing"]
    assert series.labels("twice") == {1: None, 2: None}


def test_an_erasure_waits_for_an_older_index_that_is_closed(opensearch):
    series = Series(opensearch, is_write_index=True)
    client = IndexClient(IndexSettings(url=opensearch), series.alias)
    series.put("old")
    client.send([update("old")])
    series.roll_over()
    ask(f"{opensearch}/{series.alias}-000001/_close", "POST")
    assert outcomes(client, erasure("old")) == ["busy"]
    ask(f"{opensearch}/{series.alias}-000001/_open", "POST")
    assert outcomes(client, erasure("old")) == ["updated"]
