"""The archive's SQL, the report and the monitor all follow `subtone_workers.core.records.order`."""

import random
from itertools import product

import msgspec
import pytest

from subtone_schemas.events import Feedback, Question
from subtone_schemas.features import DriftSettings
from subtone_schemas.labeled import Source
from subtone_schemas.position import Position
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.points import scored_of
from subtone_workers.core.drift.tracker import Outlet
from subtone_workers.core.records.order import Version, in_order, survivors
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.feedback import read_feedback
from subtone_workers.runtime.archive.purging import purge_new
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.tools.report.figures import build_report
from tests.support.archives import NOW, QUESTIONS, add, everything_stored, titles
from tests.support.labels import labeled
from tests.support.positions import HOUR

LEDGER = tables.erasures("question")


@pytest.fixture
def archive(tmp_path):
    return Archive(str(tmp_path / "archive"))


def histories(labeled_at=""):
    """Return 1,500 records' positions, in an order of arrival."""
    draw = random.Random(0)
    # A topic that was made anew, which takes more than a millisecond, or one that format 1 also read.
    places = [list(product((0, 1), range(5), topics)) for topics in (("a", "b"), ("a", ""))]
    stamps = [1, 2, HOUR, HOUR + 2, 2 * HOUR, 9 * HOUR]
    return {
        str(number): [
            Position(
                draw.choice(stamps) + 5 * (topic == "b"),
                partition,
                offset,
                labeled_at and draw.choice(labeled_at),
                topic,
            )
            for partition, offset, topic in draw.sample(draw.choice(places), draw.randint(1, 6))
        ]
        for number in range(1500)
    }


def test_raw_records_and_tombstones_follow_the_order_before_and_after_their_files_are_rewritten(archive):
    draw, turns, erasures, surviving = random.Random(1), [[] for _ in range(6)], [], {}
    for name, positions in histories().items():
        tombstones = [each for each in positions if draw.random() < 0.3]
        versions = [Version(each, f"{name}:{each}.") for each in positions if each not in tombstones]
        surviving[name] = [each.content for each in survivors(versions, tombstones)]
        erasures += [(name, each) for each in tombstones]
        for turn, version in zip(turns, versions, strict=False):
            turn.append((Question(id=name, title=version.content), version.position))
    archive.write(LEDGER.folder, LEDGER.rows({"id": [name for name, _ in erasures]}, [each for _, each in erasures]))
    written = [archive.append(QUESTIONS, tables.struct_rows(QUESTIONS, *zip(*each, strict=True))) for each in turns]
    expected = sorted((name, kept[-1]) for name, kept in surviving.items() if kept)
    assert titles(archive) == expected
    for names in written:
        purge_new(archive, QUESTIONS, names)
    assert titles(archive) == expected
    upkeep.tidy(archive, None)
    assert titles(archive) == expected
    assert everything_stored(archive).count("Position(") == sum(map(len, surviving.values()))
    followed = Erasures(archive, "question")
    followed.refresh()
    kept = {title for each in surviving.values() for title in each}
    assert all(followed.covers(event.id, at) for turn in turns for event, at in turn if event.title not in kept)


def test_the_archive_the_report_and_the_monitor_take_the_same_label_for_the_latest(archive):
    events, expected = [], {}
    for name, positions in histories("12").items():
        versions = [Version(each, number / 10) for number, each in enumerate(positions)]
        expected[name] = in_order(versions)[-1].content
        for position, score in versions:
            source = msgspec.to_builtins(Source.at("raw", position))
            events.append(decode_labeled(labeled(name, score, source=source, labeled_at=position.labeled_at)))
    table = tables.labeled("article")
    archive.append(table, tables.labeled_rows("article", events, [Position(1, 0, 0)] * len(events)))
    archived = [event for rows in archive.read(table) for event in tables.labeled_events_of("article", rows)]
    assert {event.id: event.labels["tone"].scores["angry"] for event in archived} == expected
    (entry,) = build_report(events, DriftSettings(), (), NOW).entries
    assert {each.scored.id: each.scored.scores["angry"] for each in entry.articles} == expected
    outlet = Outlet("Post")
    for event in events:
        outlet.add(scored_of(event, NOW)[0], NOW, DriftSettings())
    assert {each.id: each.scores["angry"] for each in outlet.open.values()} == expected


def add_feedback(archive, record_id, task, at):
    rows = tables.struct_rows(tables.FEEDBACK, [Feedback(record_id, task, f"on {record_id}")], [Position(at, 0, at)])
    archive.append(tables.FEEDBACK, rows)


def test_feedback_goes_with_its_record_and_with_no_other(archive):
    kinds = {"intent": "question", "hyperpartisan": "article"}
    add(archive, dict.fromkeys(["forgotten", "deleted", "anew", "anew and judged", "kept"], "text"))
    for name in ("forgotten", "deleted", "anew", "kept"):
        add_feedback(archive, name, "intent", NOW + 1)
    add_feedback(archive, "deleted", "a task without a model", NOW + 1)
    add_feedback(archive, "forgotten", "hyperpartisan", NOW + 1)
    tombstones = {"deleted": NOW - 2 * HOUR, "anew": NOW + 2, "anew and judged": NOW + 2}
    positions = [Position(at, 0, 10, "", "first") for at in tombstones.values()]
    archive.write(LEDGER.folder, LEDGER.rows({"id": list(tombstones)}, positions))
    add(archive, {"anew": "text", "anew and judged": "text"}, at=NOW + 3, offset=20)
    add_feedback(archive, "anew and judged", "intent", NOW + 4)

    def shown():
        return sorted((row["id"], row["task"]) for rows in read_feedback(archive, kinds) for row in rows.to_pylist())

    expected = [("anew and judged", "intent"), ("forgotten", "hyperpartisan"), ("kept", "intent")]
    assert shown() == sorted([*expected, ("forgotten", "intent")])
    upkeep.forget(archive, "question", ["forgotten"], kinds)
    assert everything_stored(archive).count("'on ") == 3
    add_feedback(archive, "forgotten", "intent", NOW + 9)
    assert shown() == expected
