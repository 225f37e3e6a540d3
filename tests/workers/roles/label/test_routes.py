"""Enriched output and its routes, from a worker on the broker in memory."""

import json
from types import SimpleNamespace

import msgspec
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.labeled import LabeledEvent, Result
from subtone_schemas.settings import Settings
from subtone_workers import Labeler
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.records.labeled import labeled_of
from subtone_workers.core.records.tombstones import tombstone_ids
from subtone_workers.roles.label.routes import RoutedModelLoader, Router
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.roles.monitor.role import Monitor
from subtone_workers.runtime.models.serving import FollowedTask
from subtone_workers.tools.doctor.acls import Acl, worker_acls
from subtone_workers.tools.doctor.models import check_models
from tests.support.memory_broker import Fault, Step
from tests.support.stories import tagged_articles
from tests.support.streams import reasons

CHAT = {"id": "chat", "title": "Do you think cats secretly judge us?"}
HELP = {"id": "help", "title": "How do I reset my router?"}
TO_CHAT = {"task": "intent", "label": "conversational", "topic": "chat"}


def question_settings(memory, *routes, enrich="ml", **overrides):
    memory.create(*{route["topic"] for route in routes})
    question = {"tasks": ["intent"], "enrich": enrich, "routes": routes}
    return memory.settings(kinds={"question": question}, **overrides)


def contents(records):
    return [(record.key, record.value, record.headers) for record in records]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ([{"label": "Spam"}], ["sure", "barely", "second of two"]),
        ([{"label": "spam", "min_score": 0.8}], ["sure", "second of two"]),
        ([{"abstained": "uncertain"}], ["uncertain"]),
        ([{"label": "ham"}, {"label": "spam", "min_score": 0.7}], ["sure", "second of two", "other"]),
    ],
)
def test_a_topic_gets_one_copy_of_each_output_that_meets_any_of_its_routes(conditions, expected):
    results = {
        "sure": Result("spam", {"spam": 0.8, "ham": 0.2}),
        "barely": Result("spam", {"spam": 0.6, "ham": 0.4}),
        "second of two": Result("ham", {"ham": 0.95, "spam": 0.9}, labels=["ham", "spam"]),
        "other": Result("ham", {"ham": 0.9}, labels=["ham"]),
        "uncertain": Result(None, {"spam": 0.85, "ham": 0.15}, "uncertain"),
        "unread": Result(None, None, "not_english"),
    }
    routes = [{"task": "tags", "topic": "picked"} | condition for condition in conditions]
    kind = Settings(kinds={"text": {"routes": routes}}).kind("text")
    runner = SimpleNamespace(task="tags", version="1", gives_scores=True, manifest=SimpleNamespace())
    runner.manifest.labels = ("ham", "spam")
    events = [LabeledEvent(name, "text", {"tags": result}) for name, result in results.items()]
    outputs = [(name, b"{}", []) for name in results]
    outputs.insert(1, ("tombstone", None, []))
    keys = [key for key, _, _ in Router(kind, [runner]).copies(outputs, events)["picked"]]
    assert [key for key in keys if key != "tombstone"] == expected
    assert keys.count("tombstone") == 1


@pytest.mark.parametrize("enrich", [None, "ml"])
def test_a_route_copies_the_output_with_its_key_and_headers_and_passes_tombstones_on(memory, enrich):
    topics = memory.topics
    worker = memory.start(make_worker(question_settings(memory, TO_CHAT, enrich=enrich), ["intent"]))
    records = [("chat", CHAT), ("chat", HELP), ("chat", None)]
    memory.send(topics.questions_raw, records, headers=[("traceparent", b"00-1")])
    memory.drain(topics.questions_raw)
    chat, _, tombstone = memory.read(topics.questions_labeled)
    assert contents(memory.read("chat")) == contents([chat, tombstone])
    assert (tombstone.value, tombstone_ids(tombstone)) == (None, ["chat"])
    assert ("traceparent", b"00-1") in chat.headers
    assert worker.metric("subtone_routed_events_total", kind="question", topic="chat") == [1]


def test_an_enriched_event_is_the_original_with_our_field_and_a_bad_one_is_a_dead_letter_with_no_copy(memory):
    topics = memory.topics
    original = b'{"n": 1.10, "id": "chat", "big": 18446744073709551617, "title": "%b"}' % CHAT["title"].encode()
    too_large = CHAT | {"attachment": "x" * 900_000}
    memory.start(make_worker(question_settings(memory, TO_CHAT), ["intent"]))
    memory.send(topics.questions_raw, [(None, CHAT | {"ml": 250}), (None, original), (None, too_large)], timestamp=5)
    memory.drain(topics.questions_raw)

    (expected,) = Labeler(tasks=["intent"]).label([CHAT])
    (output,) = memory.read("chat")
    assert (output.key, output.value) == (
        b"chat",
        b'%b,"ml":%b}' % (original[:-1], msgspec.json.encode(expected.labels)),
    )
    labeled = labeled_of(output)
    assert (labeled.id, labeled.labels, labeled.source.offset, labeled.source.timestamp) == (
        "chat",
        expected.labels,
        1,
        5,
    )
    assert reasons(memory) == ["field_taken", "too_large"]


@pytest.mark.parametrize("fault", [Fault.REFUSE, Fault.LOSE, Fault.CRASH_BEFORE])
def test_nothing_is_committed_until_the_routes_copy_is_confirmed(memory, fault):
    raw = memory.topics.questions_raw
    settings = question_settings(memory, TO_CHAT)
    memory.inject(fault, Step.PRODUCE, "chat")
    memory.send(raw, [("chat", CHAT)])
    first = memory.start(make_worker(settings, ["intent"]))
    first.error_is_expected = True
    memory.run_for(10)
    assert (memory.committed(raw), memory.end("chat")) == (0, 0)
    first.kill()

    memory.start(make_worker(settings, ["intent"]))
    memory.drain(raw)
    assert [event["id"] for event in memory.events("chat")] == ["chat"]


def test_a_missing_route_topic_stops_the_worker_before_it_publishes_anything(memory):
    settings = memory.settings(kinds={"question": {"routes": [TO_CHAT]}})
    memory.send(memory.topics.questions_raw, [("help", HELP)])
    error = memory.start(make_worker(settings, ["intent"])).wait()
    assert "cannot write to chat: there is no such topic" in str(error)
    assert memory.end(memory.topics.questions_labeled) == 0


def test_a_kind_that_reads_a_route_adds_its_results_beside_the_first_kinds(memory):
    question = {"tasks": ["intent"], "enrich": "ml", "routes": [TO_CHAT | {"topic": "articles.raw"}]}
    settings = memory.settings(kinds={"question": question, "article": {"enrich": "ml"}}, carry_headers=["*"])
    memory.start(make_worker(settings, ["intent", "perspective"]))
    memory.send(memory.topics.questions_raw, [("chat", CHAT), ("help", HELP)])
    memory.drain(memory.topics.questions_raw)
    memory.drain("articles.raw")
    (output,) = memory.read("articles.labeled")
    assert list(json.loads(output.value)["ml"]) == ["intent", "perspective"]
    assert (len(output.headers), labeled_of(output).kind) == (1, "article")


def test_the_monitor_finds_the_time_and_the_group_of_an_enriched_event(memory):
    question = {"enrich": "ml", "time": "asked_at", "by": "site"}
    settings = memory.settings(group=None, kinds={"question": question})
    memory.start(make_worker(settings, ["intent"]))
    monitor = memory.start(Monitor(settings, settings.kind("question")))
    memory.send(memory.topics.questions_raw, [("chat", CHAT | {"asked_at": "2024-03-01", "site": "Pets"})])
    memory.run_until(lambda: monitor.metric("subtone_drift_scores_total", outcome="counted") == [1])
    (output,) = memory.read(memory.topics.questions_labeled)
    assert (labeled_of(output).time, labeled_of(output).by) == ("2024-03-01T00:00:00Z", "Pets")


def test_a_task_that_keeps_state_enriches_and_routes_too(tagger, memory):
    articles = tagged_articles(12)
    expected = {event.id: event.labels["change"].label for event in Labeler("article", ["change"]).label(articles)}
    routes = [{"task": "change", "label": "routine", "topic": "routine"}]
    memory.create("routine")
    settings = memory.settings(tagger=tagger, kinds={"article": {"enrich": "ml", "routes": routes}})
    memory.start(make_worker(settings, ["change"]))
    memory.send("articles.raw", [*(("key", article) for article in articles), ("key", None)])
    memory.run_until(lambda: memory.end("articles.labeled") == 13)

    *outputs, tombstone = memory.read("articles.labeled")
    for article, output in zip(articles, outputs, strict=True):
        enriched = json.loads(output.value)
        assert enriched.pop("ml")["change"]["label"] == labeled_of(output).labels["change"].label
        assert enriched == article
    routine = [output for output in outputs if expected[labeled_of(output).id] == "routine"]
    assert routine
    assert contents(memory.read("routine")) == contents([*routine, tombstone])


@pytest.mark.parametrize("tasks", [(), ("intent",)])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": "intnet"}, "kinds.question.routes: there is no task 'intnet'"),
        ({"task": "perspective"}, "kinds.question.routes: the task perspective labels articles, not questions"),
        ({"label": "conversationl"}, "which the model lacks; did you mean conversational"),
    ],
)
def test_the_worker_and_the_doctor_refuse_a_route_that_can_never_match(tmp_path, tasks, change, message):
    kinds = {"question": {"tasks": ["intent"], "routes": [TO_CHAT | change]}, "article": {"tasks": []}}
    settings = Settings(home=tmp_path, kinds=kinds | {"post": {"tasks": []}})
    with pytest.raises(SubtoneError) as raised:
        make_worker(settings, tasks)
    assert message in str(raised.value)
    assert [finding.detail for finding in check_models(settings, tasks).findings if not finding.ok] == [
        str(raised.value)
    ]


def test_a_minimum_score_is_refused_for_a_task_without_scores(tmp_path, tagger):
    routes = [{"task": "change", "label": "change", "min_score": 0.5, "topic": "changes"}]
    with pytest.raises(SubtoneError, match="change, which gives no scores"):
        make_worker(Settings(home=tmp_path, tagger=tagger, kinds={"article": {"routes": routes}}), ["change"])


def test_a_route_of_a_task_that_does_not_run_is_left_to_its_own_worker_with_a_warning(tmp_path, caplog):
    kinds = {"question": {"tasks": ["subjectivity"], "routes": [TO_CHAT]}, "article": {"tasks": []}}
    settings = Settings(home=tmp_path, kinds=kinds | {"post": {"tasks": []}})
    make_worker(settings, None)
    assert "only `subtone worker --task intent` sends to it" in caplog.text
    question = [settings.kind("question")]
    assert Acl("topic", "chat", "WRITE") not in worker_acls(settings, question, (), keeps_state=False)
    assert Acl("topic", "chat", "WRITE") in worker_acls(settings, question, ["intent"], keeps_state=False)


def test_a_worker_keeps_its_model_if_the_new_one_lacks_a_routed_label(tmp_path, caplog):
    loader = RoutedModelLoader(Settings(home=tmp_path, kinds={"question": {"routes": [TO_CHAT]}}))
    task = FollowedTask(loader, "intent")
    starter = task.served.live
    bundle = loader.store.bundle("intent", None)
    manifest = msgspec.structs.replace(bundle.manifest, version="2", labels=("chatty", "informational"))
    loader.store.add(Bundle(manifest, bundle.files))
    loader.store.record("intent", "promote", "2")
    task.refresh()
    assert (task.served.live, task.is_behind) == (starter, True)
    assert "kinds.question.routes names conversational, which the model lacks" in caplog.text
