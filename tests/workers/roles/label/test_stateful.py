"""The worker of a task that keeps state, with `change` as the task."""

import json

import pytest

from benchmarks.rig import wait_for
from subtone_schemas.errors import SubtoneError
from subtone_workers import Labeler
from subtone_workers.roles.label.worker import make_worker
from tests.support.stories import tagged_articles


def start_worker(memory, tagger):
    return memory.start(make_worker(memory.settings(tagger=tagger), ["change"]))


def keyed(articles):
    return [("key", article) for article in articles]


def assert_answers_are_the_files(events, articles):
    from_file = Labeler("article", ["change"]).label(articles)
    expected_by_id = {event.id: event.labels["change"] for event in from_file}
    assert {event["id"] for event in events} == expected_by_id.keys()
    for event in events:
        result = event["labels"]["change"]
        expected = expected_by_id[event["id"]]
        assert (result["label"], result["factors"]) == (expected.label, expected.factors)


def test_change_needs_a_process_of_its_own(tagger, memory):
    with pytest.raises(SubtoneError, match="process of its own"):
        make_worker(memory.settings(tagger=tagger), ["change", "intent"])


def test_a_stream_gives_the_files_answers_through_a_kill(tagger, memory):
    topics = memory.topics
    articles = tagged_articles(90)
    memory.create(topics.articles_raw, partitions=1)
    first_worker = start_worker(memory, tagger)
    memory.send(topics.articles_raw, keyed(articles[:40]))
    memory.drain(topics.articles_raw)
    memory.send(topics.articles_raw, [*keyed(articles[40:70]), ("bad", b"{")])
    memory.run_until(lambda: memory.end(topics.articles_labeled) >= 70)
    first_worker.kill()

    memory.send(topics.articles_raw, [*keyed(articles[70:]), ("gone", None)])
    start_worker(memory, tagger)
    memory.run_until(lambda: b"gone" in {record.key for record in memory.read(topics.articles_labeled)})

    events = memory.events(topics.articles_labeled)
    assert_answers_are_the_files(events, articles)
    assert {event["source"]["topic"] for event in events} == {topics.articles_raw}
    assert {record.key for record in memory.read(topics.dead_letter)} == {b"bad"}


def test_the_command_gives_the_files_answers_on_kafka(tagger, bare_rig):
    rig = bare_rig
    topics = rig.topics
    articles = tagged_articles(20)
    rig.create(topics.articles_raw, topics.articles_labeled, topics.by_issue, topics.state, topics.dead_letter)
    rig.send(topics.articles_raw, keyed(articles))
    worker = rig.start("worker", "--task", "change", SUBTONE_TAGGER=tagger)
    wait_for(lambda: worker.running() and rig.end(topics.articles_labeled) >= len(articles), 120)
    assert_answers_are_the_files(rig.events(topics.articles_labeled), articles)


def test_labels_and_tombstones_of_one_key_keep_their_order_whatever_their_issues(tagger, memory):
    topics = memory.topics
    memory.create(topics.articles_raw, topics.articles_labeled, topics.by_issue, topics.state, partitions=6)
    keys = ["a", "b", "c"]
    expected_issues = []
    for number, article in enumerate(tagged_articles(8)):
        if number % 4 == 1:
            memory.send(topics.articles_raw, [(key, None) for key in keys])
            expected_issues.append(None)
        else:
            memory.send(topics.articles_raw, [(key, article | {"id": key}) for key in keys])
            expected_issues.append(article["tags"][0].lower())

    start_worker(memory, tagger)
    memory.run_until(lambda: memory.end(topics.articles_labeled) == 24)

    outputs = memory.read(topics.articles_labeled)
    for key in keys:
        assert [issue_of(output) for output in outputs if output.key == key.encode()] == expected_issues


def issue_of(output):
    if output.value is None:
        return None
    return json.loads(output.value)["labels"]["change"]["issue"]
