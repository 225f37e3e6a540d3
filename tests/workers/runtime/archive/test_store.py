import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Answer, Article, Post, Question, event_type
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.examples import keep_examples
from tests.support.archives import DAY, NOW, QUESTIONS, add, add_tombstone, everything_stored, titles

EVENTS = [
    Article(
        id="a",
        title="T",
        body="B",
        outlet="O",
        authors=("W",),
        published_at="2024-03-01T00:00:00Z",
        url="u",
        tags=("t",),
    ),
    Question(id="q", title="T", answers=(Answer("A", best=True), Answer("B"))),
    Post(id="p", body="B", thread="t", author="w", claims=((0, 1),)),
    event_type("ticket")(id="t", title="T", body="B"),
]


@pytest.mark.parametrize("event", EVENTS, ids=lambda event: event.kind)
def test_every_field_of_every_kind_comes_back(archive, event):
    table = tables.raw(event.kind)
    archive.append(table, tables.struct_rows(table, [event], [Position(NOW, 0, 0)]))
    assert list(archive.events(event.kind)) == [event]


def test_the_kinds_are_those_of_which_anything_is_stored(any_archive):
    assert any_archive.kinds() == []
    add(any_archive, {"a": "text"}, kind="ticket")
    add_tombstone(any_archive, "a", offset=0, kind="review")
    keep_examples(any_archive, "tone", "v1", [(event_type("chat")(id="a", body="text"), "calm")])
    any_archive.folder.write("raw/README.txt", b"not a kind")
    assert any_archive.kinds() == ["chat", "review", "ticket"]


def test_readers_see_each_record_once_in_its_latest_version_before_and_after_compaction(any_archive):
    add(any_archive, {"a": "old", "b": "only"}, at=NOW - DAY)
    add(any_archive, {"a": "new"}, offset=2)
    add(any_archive, {"a": "old", "b": "only"}, at=NOW - DAY)
    assert titles(any_archive) == [("a", "new"), ("b", "only")]
    assert upkeep.compact(any_archive) == 2
    assert titles(any_archive) == [("a", "new"), ("b", "only")]
    assert everything_stored(any_archive).count("only") == 1


def test_a_reader_is_not_upset_by_a_compaction_under_it(any_archive):
    for number in range(5):
        add(any_archive, {str(number): "text"}, offset=number)
    events = any_archive.events("question")
    first = next(events)
    upkeep.compact(any_archive)
    assert sorted(event.id for event in (first, *events)) == list("01234")


def test_a_reader_goes_on_when_the_file_that_it_has_open_is_merged_away(any_archive, monkeypatch):
    add(any_archive, {"a": "first"})
    add(any_archive, {"b": "second"}, offset=1)
    open_parquet = pq.ParquetFile
    opened = []

    def open_then_compact(source):
        file = open_parquet(source)
        opened.append(file)
        if len(opened) in (1, 6):
            add(any_archive, {"a": "first"})
            upkeep.compact(any_archive)
        return file

    monkeypatch.setattr(pq, "ParquetFile", open_then_compact)
    assert titles(any_archive) == [("a", "first"), ("b", "second")]


def test_a_file_of_a_later_format_is_refused(archive):
    schema = QUESTIONS.schema.with_metadata({"subtone.format": "3"})
    archive.write(f"{QUESTIONS.folder}/date=2030-01-01", schema.empty_table())
    with pytest.raises(SubtoneError, match="has format 3"):
        titles(archive)


def test_an_edit_wins_despite_a_slow_clock_or_a_recreated_topic(archive):
    add(archive, {"a": "first", "b": "first"}, at=NOW - DAY, offset=100)
    add(archive, {"a": "edited"}, at=NOW - DAY - 50, offset=102)
    add(archive, {"b": "edited"}, offset=0, topic_id="second")
    assert titles(archive) == [("a", "edited"), ("b", "edited")]


def test_reading_lets_go_of_the_text_that_it_has_passed(archive):
    for file in range(10):
        add(archive, {f"{file}-{number}": "x" * 10_000 for number in range(200)})
    held = [pa.total_allocated_bytes() for _ in archive.read(QUESTIONS)]
    assert held[-1] - held[0] < 2_000_000
