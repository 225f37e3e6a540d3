from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Answer, Article, Post, Question
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import DAY, NOW, QUESTIONS, add, everything_stored, titles


@pytest.fixture
def archive(location):
    return Archive(location)


@pytest.fixture
def on_disk(tmp_path):
    return Archive(str(tmp_path / "archive"))


def tombstone(archive, record_id, position):
    ledger = tables.erasures("question")
    archive.write(ledger.folder, ledger.rows({"id": [record_id]}, [Position(*position, "", "first")]))


def test_every_field_of_every_kind_comes_back(on_disk):
    for event in (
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
    ):
        table = tables.raw(event.kind)
        on_disk.append(table, tables.struct_rows(table, [event], [Position(NOW, 0, 0)]))
        assert list(on_disk.events(event.kind)) == [event]


def test_readers_see_each_record_once_in_its_latest_version_before_and_after_compaction(archive):
    add(archive, {"a": "old", "b": "only"}, at=NOW - DAY)
    add(archive, {"a": "new"}, offset=2)
    add(archive, {"a": "old", "b": "only"}, at=NOW - DAY)
    assert titles(archive) == [("a", "new"), ("b", "only")]
    assert upkeep.compact(archive) == 2
    assert titles(archive) == [("a", "new"), ("b", "only")]
    assert everything_stored(archive).count("only") == 1


def test_a_reader_is_not_upset_by_a_compaction_under_it(archive):
    for number in range(5):
        add(archive, {str(number): "text"}, offset=number)
    events = archive.events("question")
    first = next(events)
    upkeep.compact(archive)
    assert sorted(event.id for event in (first, *events)) == list("01234")


def test_compactions_and_erasures_at_once_lose_nothing_else(archive):
    for number in range(20):
        add(archive, {str(number): f"text {number}."}, offset=number)
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(upkeep.compact, archive),
            pool.submit(upkeep.forget, archive, "question", ["7"]),
            pool.submit(upkeep.compact, archive),
        ]
    assert not any(job.exception() for job in jobs)
    assert {each for each, _ in titles(archive)} == set(map(str, range(20))) - {"7"}
    assert "text 7." not in everything_stored(archive)


def test_retention_drops_old_days_and_keeps_the_ledger(archive):
    add(archive, {"old": "text"}, at=NOW - 9 * DAY)
    add(archive, {"new": "text"}, at=NOW - 6 * DAY)
    upkeep.forget(archive, "question", ["gone"])
    upkeep.tidy(archive, retention_days=7)
    assert titles(archive) == [("new", "text")]
    assert archive.erased_ids("question") == {"gone"}


def test_a_forgotten_record_stays_gone_even_if_published_again(on_disk):
    add(on_disk, {"a": "secret", "b": "public"})
    assert upkeep.forget(on_disk, "question", ["a"]) == 1
    add(on_disk, {"a": "secret"}, at=NOW + DAY, offset=9)
    assert titles(on_disk) == [("b", "public")]
    upkeep.tidy(on_disk, None)
    assert "secret" not in everything_stored(on_disk)


def test_a_tombstone_erases_what_came_before_it_and_not_a_later_record(on_disk):
    add(on_disk, {"a": "secret with a fast clock"}, at=NOW + 5, offset=0)
    add(on_disk, {"a": "secret in another partition"}, at=NOW - 5, partition=1, offset=50)
    tombstone(on_disk, "a", (NOW, 0, 1))
    add(on_disk, {"a": "secret replayed from the dead letters"}, at=NOW - 5, offset=0)
    assert titles(on_disk) == []
    add(on_disk, {"a": "published anew"}, at=NOW - 9, offset=3)
    upkeep.tidy(on_disk, None)
    assert titles(on_disk) == [("a", "published anew")]
    assert "secret" not in everything_stored(on_disk)


def test_a_file_of_a_later_format_is_refused(on_disk):
    on_disk.write(
        f"{QUESTIONS.folder}/date=2030-01-01", QUESTIONS.schema.with_metadata({"subtone.format": "3"}).empty_table()
    )
    with pytest.raises(SubtoneError, match="has format 3"):
        titles(on_disk)


def test_an_edit_wins_despite_a_slow_clock_or_a_recreated_topic(on_disk):
    add(on_disk, {"a": "first", "b": "first"}, at=NOW - DAY, offset=100)
    add(on_disk, {"a": "edited"}, at=NOW - DAY - 50, offset=102)
    add(on_disk, {"b": "edited"}, offset=0, topic_id="second")
    assert titles(on_disk) == [("a", "edited"), ("b", "edited")]


def test_a_damaged_file_is_reported_and_does_not_hold_up_erasure(on_disk):
    for folder in ("feedback", QUESTIONS.folder):
        for name in "ab":
            on_disk.folder.write(f"{folder}/date=2020-01-01/{name}.parquet", b"junk")
    add(on_disk, {"a": "secret"})
    tombstone(on_disk, "a", (NOW, 0, 1))
    with pytest.raises(SubtoneError, match="is damaged"):
        upkeep.tidy(on_disk, None)
    assert set(on_disk.files(QUESTIONS).values()) == {len(b"junk")}


def test_reading_lets_go_of_the_text_that_it_has_passed(tmp_path):
    archive = Archive(str(tmp_path))
    for file in range(10):
        add(archive, {f"{file}-{number}": "x" * 10_000 for number in range(200)})
    held = [pa.total_allocated_bytes() for _ in archive.read(QUESTIONS)]
    assert held[-1] - held[0] < 2_000_000


def test_a_reader_goes_on_when_the_file_that_it_has_open_is_merged_away(archive, monkeypatch):
    add(archive, {"a": "first"})
    add(archive, {"b": "second"}, offset=1)
    open_parquet, opened = pq.ParquetFile, []

    def open_then_compact(source):
        file = open_parquet(source)
        opened.append(file)
        if len(opened) in (1, 6):
            add(archive, {"a": "first"})
            upkeep.compact(archive)
        return file

    monkeypatch.setattr(pq, "ParquetFile", open_then_compact)
    assert titles(archive) == [("a", "first"), ("b", "second")]


def test_merging_files_of_compressible_pages_holds_little_of_their_text_at_a_time(on_disk, monkeypatch):
    for file in range(20):
        add(on_disk, {f"{file}-{number}": "x" * 80_000 for number in range(100)})
    write_table, held = pq.ParquetWriter.write_table, []

    def note_memory(*arguments, **options):
        held.append(pa.total_allocated_bytes())
        write_table(*arguments, **options)

    monkeypatch.setattr(pq.ParquetWriter, "write_table", note_memory)
    before = pa.total_allocated_bytes()
    assert upkeep.compact(on_disk) == 20
    assert max(held) - before < 80 * 2**20
    assert len(titles(on_disk)) == 2000
