import pytest

from benchmarks.rig import wait_for
from subtone_schemas.settings import Settings
from subtone_workers.roles.archive.role import Archiver, default_kinds
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import NOW, everything_stored, titles
from tests.support.cli import json_lines
from tests.support.labels import labeled
from tests.support.streams import facts, questions, start_worker

TICKET = {"topics": ["support.tickets", "legacy.tickets"], "output": "support.tagged", "text": ["subject", "details"]}


@pytest.fixture
def archive(tmp_path):
    """The archive at the default location."""
    return Archive(str(tmp_path / "home" / "archive"))


def start_archiver(memory, kind="question", **overrides):
    settings = memory.settings(home="home", **overrides)
    return memory.start(Archiver(settings, [settings.kind(kind)])).ready()


def test_after_a_kill_and_a_rebalance_each_record_is_read_once_in_its_latest_version(location, memory):
    raw = memory.topics.questions_raw
    archive = Archive(location)
    first = start_archiver(memory, archive=location)
    for start in (0, 1000, 2000):
        memory.send(raw, questions(range(start, start + 1000)))
        memory.run_until(lambda: sum(first.metric("subtone_events_total")) == memory.end(raw))
        assert memory.committed(raw) <= len(titles(archive))
    first.kill()
    assert memory.committed(raw) < memory.end(raw)

    start_archiver(memory, archive=location)
    memory.send(raw, [("key5", {"id": 5, "title": "Edited"})])
    start_archiver(memory, archive=location)
    memory.drain(raw)
    expected = {event["id"]: event["title"] for _, event in questions(range(3000))}
    expected["5"] = "Edited"
    assert titles(archive) == sorted(expected.items())


def test_rows_held_back_are_written_once_before_a_rebalance(memory, archive):
    raw = memory.topics.questions_raw
    first = start_archiver(memory)
    memory.send(raw, questions(range(100)))
    memory.drain(raw)
    memory.send(raw, questions(range(100, 200)))
    memory.run_until(lambda: sum(first.metric("subtone_events_total")) == 200)
    assert memory.committed(raw) == 100
    start_archiver(memory)
    assert memory.committed(raw) == 200
    assert everything_stored(archive).count("How do I") == 200


def test_an_archive_that_cannot_be_written_commits_nothing(memory, archive):
    archive.folder.write("raw", b"a file, where a folder must be")
    archiver = start_archiver(memory)
    memory.send(memory.topics.questions_raw, questions(range(10)))
    assert "cannot write to the archive" in str(archiver.wait())
    assert memory.committed(memory.topics.questions_raw) == 0


def test_between_a_kinds_topics_timestamps_decide_and_a_tombstone_erases_in_both(memory, archive):
    support, legacy = TICKET["topics"]
    memory.create(support, legacy, TICKET["output"], partitions=1)

    def send(topic, record_id, subject, timestamp):
        value = subject and {"id": record_id, "subject": subject}
        memory.send(topic, [(record_id, value)], timestamp=timestamp)

    # The earlier records have the higher offsets.
    for record_id in ("kept", "also kept", "back", "edited", "erased"):
        send(legacy, record_id, f"first of {record_id}", NOW - 2)
    send(support, "edited", "second", NOW - 1)
    send(support, "erased", None, NOW - 1)
    send(support, "back", None, NOW - 1)
    send(legacy, "back", "second", NOW)
    memory.send(TICKET["output"], [("kept", labeled("kept", 0.9, kind="ticket"))])
    start_archiver(memory, "ticket", kinds={"ticket": TICKET})
    for topic in (support, legacy, TICKET["output"]):
        memory.drain(topic)

    assert dict(titles(archive, "ticket")) == {
        "kept": "first of kept",
        "also kept": "first of also kept",
        "edited": "second",
        "back": "second",
    }
    assert archive.all_keys(tables.labeled("ticket"))["id"].to_pylist() == ["kept"]
    upkeep.tidy(archive, None)
    assert "first of erased" not in everything_stored(archive)
    assert "first of back" not in everything_stored(archive)


def test_an_optional_kind_is_archived_only_if_the_cluster_has_its_topics_or_the_settings_name_it(bare_rig, kafka):
    topics = bare_rig.topics

    def archived_kinds(**overrides):
        settings = Settings(broker=kafka.address, topics=topics.model_dump(), **overrides)
        return [kind.name for kind in default_kinds(settings)]

    assert archived_kinds() == ["article", "question", "post"]
    assert "text" in archived_kinds(kinds={"text": {"tasks": ["tone"]}})
    bare_rig.create(topics.texts_raw)
    assert "text" not in archived_kinds()
    bare_rig.create(topics.texts_labeled)
    assert "text" in archived_kinds()


def test_erased_text_stays_gone_through_topic_replay_and_dead_letter_replay(rig, archive):
    raw = rig.topics.questions_raw
    rig.create(rig.topics.feedback)
    records = {"a": "Is this a secret?", "b": "And is this a secret?", "c": "Is this public?"}
    rig.send(raw, [(key, {"id": key, "title": title}) for key, title in records.items()])
    rig.send(raw, [("b", b"a broken secret")])
    rig.send(rig.topics.feedback, [("c", {"id": "c", "task": "intent", "label": "informational"}), ("c", {"id": "c"})])
    start_worker(rig, SUBTONE_GROUP=f"{rig.group}-worker")
    archiver = rig.start("archive")
    wait_for(lambda: everything_stored(archive).count("secret") == 4)
    # This cluster has no topics of the optional kind, and the archiver does not miss them.
    archiver.ready()
    assert rig.topics.texts_raw not in archiver.log

    assert rig.run("forget", "b", "--kind", "question").stdout.startswith("Erased 2 rows")
    rig.send(raw, [("a", None)])
    wait_for(lambda: "secret" not in everything_stored(archive))
    archiver.stop()

    assert "Skipped 1: erased" in rig.run("dead-letters", "replay").stdout
    new_group = f"{rig.group}-again"
    rig.start("archive", SUBTONE_GROUP=new_group)
    rig.drain(raw, new_group)
    rig.drain(rig.topics.questions_labeled, new_group)
    assert "secret" not in everything_stored(archive)
    for table in ("raw", "labeled", "feedback"):
        rows = json_lines(rig.run("archive", "export", table, "--kind", "question").stdout)
        assert [row["id"] for row in rows] == ["c"]
    assert "bad_feedback" in {facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter)}
