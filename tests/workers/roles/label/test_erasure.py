"""Edits, tombstones and replays, from the raw topic to the archive and back."""

import json
import time

from benchmarks.rig import wait_for
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import tombstone_ids
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import everything_stored, titles
from tests.support.labels import labeled
from tests.support.positions import HOUR
from tests.support.streams import start_worker


def send(rig, topic, records):
    """Send a key, a value and a number of hours ago."""
    producer = rig.producer()
    for key, value, age in records:
        stamp = time.time_ns() // 10**6 - age * HOUR
        producer.produce(topic, value and json.dumps(value), key, partition=0, timestamp=stamp)
    assert not producer.flush(30)


def test_slow_clocks_structured_keys_and_change_capture_deletes_erase(rig):
    archive, raw = Archive(str(rig.folder / "home" / "archive")), rig.topics.questions_raw
    keys = {"1": "1", "2": '{"id": 2}', "3": '{"schema": {}, "payload": {"id": 3}}', "4": '"4"', "5": (5).to_bytes(8)}
    rows = {name: {"id": int(name), "title": "Is this a secret?"} for name in [*keys, "6"]}
    records = [(key, rows[name], 0) for name, key in keys.items()]
    records += [(key, None, 2) for key in keys.values()]
    records += [('{"id": 6}', {"op": "c", "before": None, "after": rows["6"]}, 0)]
    records += [('{"id": 6}', {"op": "d", "before": rows["6"], "after": None}, 0)]
    records += [("7", {"id": 7, "title": "Is this the first?"}, 0), ("7", {"id": 7, "title": "Is this the edit?"}, 50)]
    send(rig, raw, records)
    start_worker(rig, SUBTONE_GROUP=f"{rig.group}-worker")
    rig.drain(raw, f"{rig.group}-worker")
    rig.start("archive")
    rig.drain(raw)
    rig.drain(rig.topics.questions_labeled)
    wait_for(lambda: "secret" not in everything_stored(archive))
    assert titles(archive) == [("7", "Is this the edit?")]
    assert [rows["title"].to_pylist() for rows in archive.read(tables.labeled("question"))] == [["Is this the edit?"]]
    assert rig.end(rig.topics.dead_letter) == 0
    passed_on = [each for each in rig.read(rig.topics.questions_labeled) if each.value() is None]
    erased = [tombstone_ids(Record("", 0, 0, 0, each.key(), None, each.headers()))[0] for each in passed_on]
    assert sorted(erased) == list("123456")


def test_a_replayed_letter_beats_no_edit_and_outlives_no_tombstone_though_the_broker_stamps_it_anew(bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    rig.create(raw, partitions=2, config={"message.timestamp.type": "LogAppendTime"})
    rig.create(rig.topics.questions_labeled, rig.topics.dead_letter)
    send(rig, raw, [(name, {"id": name, "headline": "Is this the first?"}, 0) for name in "ab"])
    producer = rig.producer()
    producer.produce(
        raw, json.dumps({"id": "a", "title": "Is this the edit?", "headline": "Is this the edit?"}), "a", 1
    )
    producer.produce(raw, None, "b", 0)
    producer.flush()
    worker = start_worker(rig, SUBTONE_GROUP=f"{rig.group}-worker")
    rig.drain(raw, f"{rig.group}-worker")
    worker.stop()
    assert rig.run("dead-letters", "replay").stdout == "Replayed 1 records\nSkipped 1: erased\n"
    rig.start("archive", SUBTONE_INPUT__QUESTION__FIELDS__TITLE="headline")
    rig.drain(raw)
    assert titles(Archive(str(rig.folder / "home" / "archive"))) == [("a", "Is this the edit?")]


def test_a_label_that_waited_for_its_document_is_not_replayed_after_an_erasure(bare_rig):
    rig, topic = bare_rig, bare_rig.topics.articles_labeled
    rig.create(topic, rig.topics.articles_raw, rig.topics.dead_letter, partitions=1)
    producer = rig.producer()
    for offset, name in enumerate(["forgotten", "deleted", "kept"]):
        value = json.dumps(labeled(name, 0.9, offset=offset))
        place = {"topic": topic, "partition": 0, "offset": offset, "timestamp": 1000}
        letter = place | {"reason": "not_indexed", "detail": "", "group": "index"}
        producer.produce(topic, value, name)
        producer.produce(
            rig.topics.dead_letter, value, name, headers={f"subtone.{k}": str(v) for k, v in letter.items()}
        )
    source = {"topic": "raw", "partition": 0, "offset": 9, "timestamp": 5}
    producer.produce(topic, None, "deleted", headers={"subtone.source": json.dumps(source)})
    # The first release set a change-capture delete aside, and its tombstone followed.
    place = {"topic": rig.topics.articles_raw, "partition": 0, "offset": 0, "timestamp": 1000}
    headers = {f"subtone.{k}": str(v) for k, v in (place | {"reason": "no_text", "detail": "", "group": "g"}).items()}
    producer.produce(rig.topics.dead_letter, '{"op": "d", "before": {"id": 2}}', '{"id": 2}', headers=headers)
    producer.produce(rig.topics.articles_raw, None, '{"id": 2}')
    producer.flush()
    assert rig.run("forget", "forgotten", "--kind", "article").returncode == 0
    assert rig.run("dead-letters", "replay").stdout == "Replayed 2 records\nSkipped 2: erased\n"
    assert rig.read(topic)[-1].key() == b"kept"
