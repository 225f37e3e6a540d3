"""The archive's SQL, the report and the monitor all follow `subtone_workers.core.records.order`."""

import random
from itertools import chain, product

import msgspec

from subtone_schemas.command_settings import DriftSettings
from subtone_schemas.events import Question
from subtone_schemas.labeled import Source
from subtone_schemas.position import Position
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.outlet import Outlet
from subtone_workers.core.drift.scored import scored_of
from subtone_workers.core.records.order import Version, after_erasures, in_order
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.purging import purge_new
from subtone_workers.tools.report.figures import build_report
from tests.support.archives import NOW, QUESTIONS, everything_stored, titles
from tests.support.labels import labeled
from tests.support.positions import HOUR

RECORD_COUNT = 1500
TIMESTAMPS = [1, 2, HOUR, HOUR + 2, 2 * HOUR, 9 * HOUR]
MOST_VERSIONS = 6


def histories(labeled_at=""):
    """Return each record's positions, in an order of arrival."""
    rng = random.Random(0)
    # Two topics, or one that was made anew, which takes more than a millisecond; or one that format 1 also read.
    layouts = [list(product((0, 1), range(5), topic_ids)) for topic_ids in (("a", "b"), ("a", ""))]
    positions_by_id = {}
    for number in range(RECORD_COUNT):
        positions = []
        for partition, offset, topic_id in rng.sample(rng.choice(layouts), rng.randint(1, MOST_VERSIONS)):
            timestamp = rng.choice(TIMESTAMPS) + 5 * (topic_id == "b")
            positions.append(Position(timestamp, partition, offset, labeled_at and rng.choice(labeled_at), topic_id))
        positions_by_id[str(number)] = positions
    return positions_by_id


def test_raw_records_and_tombstones_follow_the_order_before_and_after_their_files_are_rewritten(archive):
    rng = random.Random(1)
    batches = [[] for _ in range(MOST_VERSIONS)]
    erased_ids = []
    erasure_positions = []
    surviving_titles = set()
    expected = []
    for record_id, positions in histories().items():
        tombstones = [position for position in positions if rng.random() < 0.3]
        erased_ids += [record_id] * len(tombstones)
        erasure_positions += tombstones
        versions = [Version(at, f"{record_id}:{at}.") for at in positions if at not in tombstones]
        for batch, version in zip(batches, versions, strict=False):
            batch.append((Question(id=record_id, title=version.content), version.position))
        kept = after_erasures(versions, tombstones)
        surviving_titles.update(version.content for version in kept)
        if kept:
            expected.append((record_id, kept[-1].content))
    expected.sort()

    archive.add_erasures("question", erased_ids, erasure_positions)
    new_files = []
    for batch in batches:
        events, positions = zip(*batch, strict=True)
        new_files.append(archive.append(QUESTIONS, tables.struct_rows(QUESTIONS, events, positions)))
    assert titles(archive) == expected
    for names in new_files:
        purge_new(archive, QUESTIONS, names)
    assert titles(archive) == expected
    upkeep.tidy(archive, None)
    assert titles(archive) == expected
    assert everything_stored(archive).count("Position(") == len(surviving_titles)

    erasures = Erasures(archive, "question")
    for event, position in chain.from_iterable(batches):
        assert event.title in surviving_titles or erasures.covers(event.id, position)


def test_the_archive_the_report_and_the_monitor_take_the_same_label_for_the_latest(archive):
    events = []
    expected = {}
    for name, positions in histories("12").items():
        versions = [Version(position, number / 10) for number, position in enumerate(positions)]
        expected[name] = in_order(versions)[-1].content
        for position, score in versions:
            source = msgspec.to_builtins(Source.at("raw", position))
            events.append(decode_labeled(labeled(name, score, source=source, labeled_at=position.labeled_at)))
    table = tables.labeled("article")
    archive.append(table, tables.labeled_rows("article", events, [Position(1, 0, 0)] * len(events)))
    archived = []
    for rows in archive.read(table):
        archived += tables.labeled_events_of("article", rows)
    assert {event.id: event.labels["tone"].scores["angry"] for event in archived} == expected
    (entry,) = build_report(events, DriftSettings(), (), NOW).entries
    assert {article.scored.id: article.scored.scores["angry"] for article in entry.articles} == expected
    outlet = Outlet("Post")
    for event in events:
        outlet.add(scored_of(event, NOW)[0], NOW, DriftSettings())
    assert {scored.id: scored.scores["angry"] for scored in outlet.open.values()} == expected
