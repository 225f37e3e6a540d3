from benchmarks.rig import wait_for
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import everything_stored, titles
from tests.support.cli import json_lines
from tests.support.streams import FAULTY, facts, questions, start_worker


def test_after_a_kill_and_a_rebalance_each_record_is_read_once_in_its_latest_version(rig, location):
    raw, archive = rig.topics.questions_raw, Archive(location)
    rig.environment["SUBTONE_ARCHIVE"] = location
    first = rig.start("archive").ready()
    for turn in range(3):
        rig.send(raw, questions(range(1000 * turn, 1000 * turn + 1000)))
        wait_for(lambda: sum(first.metric("subtone_events_total")) == rig.end(raw))
        assert rig.committed(raw) <= len(titles(archive))
    first.stop(kill=True)
    rig.start("archive")
    rig.send(raw, [("key5", {"id": 5, "title": "Edited"})])
    rig.start("archive")
    rig.drain(raw)
    assert titles(archive) == sorted(
        ({event["id"]: event["title"] for _, event in questions(range(3000))} | {"5": "Edited"}).items()
    )


def test_rows_held_back_are_written_once_before_a_rebalance(rig):
    raw = rig.topics.questions_raw
    rig.start("archive", program=FAULTY)
    rig.send(raw, questions(range(100)))
    rig.drain(raw)
    rig.send(raw, questions(range(100, 200)))
    rig.start("archive").ready()
    assert rig.committed(raw) == 200
    assert everything_stored(Archive(str(rig.folder / "home" / "archive"))).count("How do I") == 200


def test_an_archive_that_cannot_be_written_commits_nothing(rig):
    (rig.folder / "archive").mkdir()
    (rig.folder / "archive" / "raw").touch()
    rig.send(rig.topics.questions_raw, questions(range(10)))
    archiver = rig.start("archive", SUBTONE_ARCHIVE="archive")
    assert archiver.popen.wait(60) == 1
    assert "cannot write to the archive" in archiver.log
    assert rig.committed(rig.topics.questions_raw) == 0


def test_erased_text_stays_gone_through_topic_replay_and_dead_letter_replay(rig):
    raw, archive = rig.topics.questions_raw, Archive(str(rig.folder / "home" / "archive"))
    rig.create(rig.topics.feedback)
    records = {"a": "Is this a secret?", "b": "And is this a secret?", "c": "Is this public?"}
    rig.send(raw, [*((key, {"id": key, "title": title}) for key, title in records.items()), ("b", b"a broken secret")])
    rig.send(rig.topics.feedback, [("c", {"id": "c", "task": "intent", "label": "informational"}), ("c", {"id": "c"})])
    start_worker(rig, SUBTONE_GROUP=f"{rig.group}-worker")
    archiver = rig.start("archive")
    wait_for(lambda: everything_stored(archive).count("secret") == 4)
    assert rig.run("forget", "b", "--kind", "question").stdout.startswith("Erased 2 rows")
    rig.send(raw, [("a", None)])
    wait_for(lambda: "secret" not in everything_stored(archive))
    archiver.stop()
    assert "Skipped 1: erased" in rig.run("dead-letters", "replay").stdout
    rig.start("archive", SUBTONE_GROUP=f"{rig.group}-again")
    rig.drain(raw, f"{rig.group}-again")
    rig.drain(rig.topics.questions_labeled, f"{rig.group}-again")
    assert "secret" not in everything_stored(archive)
    for table in ("raw", "labeled", "feedback"):
        assert [row["id"] for row in json_lines(rig.run("archive", "export", table, "--kind", "question").stdout)] == [
            "c"
        ]
    assert "bad_feedback" in {facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter)}
