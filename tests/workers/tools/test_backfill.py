import time

import pytest

from benchmarks.rig import wait_for
from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from subtone_workers.runtime.kafka.reading import reader
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.tools.backfill import Backfill
from tests.support.archives import DAY, NOW, add


def fill(rig, count):
    archive = Archive(str(rig.folder / "home" / "archive"))
    add(archive, {str(number): f"How do I fix error {number}?" for number in range(count)})
    return archive


def test_a_killed_backfill_goes_on_where_it_was_at_the_rate_asked(rig):
    archive = fill(rig, 2000)
    topic = rig.topics.questions_labeled
    add(archive, {"0": "Is this the edit?"}, offset=5000)
    started = time.monotonic()
    first = rig.start("backfill", "--kind", "question", "--rate", "100")
    wait_for(lambda: any(name.endswith(".parquet") for name in archive.folder.list("backfills", recursive=True)))
    first.stop(kill=True)
    published = rig.end(topic)
    assert published <= 100 * (time.monotonic() - started)
    unpublished = min({str(n) for n in range(1, 2000)} - {event["id"] for event in rig.events(topic)})
    forget(archive, "question", [unpublished])
    assert "Going on after" in rig.run("backfill", "--kind", "question", "--rate", "1e5").stderr
    events = {event["id"]: event for event in rig.events(topic)}
    assert events.keys() == {str(number) for number in range(2000)} - {unpublished}
    assert rig.end(topic) < 1999 + published
    edit = events["0"]
    assert (edit["origin"], edit["title"], edit["source"]["offset"]) == ("backfill", "Is this the edit?", 5000)
    assert edit["labels"].keys() == {"intent", "subjectivity"}
    assert "Published 1,999 events" in rig.run("backfill", "--kind", "question", "--rate", "1e5").stdout


def test_a_backfill_stops_when_its_model_is_no_longer_live(rig):
    add(fill(rig, 2000), {"old": "Is this from last week?"}, at=NOW - 7 * DAY)
    yesterday = time.strftime("%Y-%m-%d", time.gmtime(NOW / 1000 - 86_400))
    running = rig.start("backfill", "--kind", "question", "--task", "intent", "--rate", "50", "--since", yesterday)
    wait_for(lambda: running.running() and rig.end(rig.topics.questions_labeled))
    ModelStore(str(rig.folder / "home" / "models")).record("intent", "promote", "newer")
    assert running.popen.wait(30) == 1
    assert "another model was made live" in running.log
    assert "old" not in {event["id"] for event in rig.events(rig.topics.questions_labeled)}


def test_each_label_names_the_topic_that_its_input_came_from(rig, kafka):
    topics = [f"{rig.group}.first", f"{rig.group}.second", f"{rig.group}.missing"]
    first, second, _ = topics
    output = rig.topics.questions_labeled
    settings = Settings(home="home", broker=kafka.address, kinds={"question": {"topics": topics, "output": output}})
    archive = Archive(settings.archive_location)
    rig.create(first, second, partitions=1)
    for topic in (first, second):
        rig.send(topic, [("key", b"any")])
        with reader(settings, topic) as records:
            (record,) = records.until_now()
        add(archive, {topic: "Where am I from?"}, topic_id=record.topic_id)
    add(archive, {"of a deleted topic": "Where am I from?"}, topic_id="gone")

    list(Backfill(settings, settings.kind("question"), ["intent"]).run(rate=1000))
    sources = {event["id"]: event["source"]["topic"] for event in rig.events(output)}
    assert sources == {first: first, second: second, "of a deleted topic": first}


def test_a_record_that_is_erased_during_a_backfill_is_not_published(rig, kafka, monkeypatch):
    monkeypatch.setattr("subtone_workers.tools.backfill._CHECKPOINT_SECONDS", 0)
    archive = fill(rig, 3)
    output = rig.topics.questions_labeled
    settings = Settings(home="home", broker=kafka.address, kinds={"question": {"output": output}})
    # At this rate, each batch is one record.
    run = Backfill(settings, settings.kind("question"), ["intent"]).run(rate=19)
    assert next(run).id == "0"
    forget(archive, "question", ["2"])
    list(run)
    assert sorted(event["id"] for event in rig.events(output)) == ["0", "1"]


def test_a_backfill_follows_routes_only_if_it_is_told_to(rig, kafka):
    fill(rig, 3)
    output = rig.topics.questions_labeled
    routed = f"{rig.group}.routed"
    rig.create(routed, partitions=1)
    question = {"output": output, "routes": [{"task": "intent", "label": "informational", "topic": routed}]}
    settings = Settings(home="home", broker=kafka.address, kinds={"question": question})
    for with_routes in (False, True):
        list(Backfill(settings, settings.kind("question"), ["intent"], with_routes=with_routes).run(rate=1000))
    assert (rig.end(output), rig.end(routed)) == (6, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--topic names a topic for plain labeled events"),
        ({"topic": "relabeled", "with_routes": True}, "which its routes carry"),
        ({"topic": "questions.raw"}, "has another use"),
    ],
)
def test_a_backfill_never_puts_plain_events_among_the_users_own_unasked(options, message):
    settings = Settings(home="home", kinds={"question": {"enrich": "ml"}})
    with pytest.raises(SubtoneError, match=message):
        Backfill(settings, settings.kind("question"), None, **options)
