from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import event_type
from subtone_workers.runtime.archive import upkeep
from subtone_workers.runtime.archive.examples import keep_examples
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import DAY, NOW, QUESTIONS, add, add_tombstone, everything_stored, titles
from tests.support.cli import invoke


def test_compactions_and_erasures_at_once_lose_nothing_else(any_archive):
    for number in range(20):
        add(any_archive, {str(number): f"text {number}."}, offset=number)
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(upkeep.compact, any_archive),
            pool.submit(upkeep.forget, any_archive, "question", ["7"]),
            pool.submit(upkeep.compact, any_archive),
        ]
    assert not any(job.exception() for job in jobs)
    assert dict(titles(any_archive)).keys() == set(map(str, range(20))) - {"7"}
    assert "text 7." not in everything_stored(any_archive)


def test_retention_drops_old_days_and_keeps_the_ledger(any_archive):
    add(any_archive, {"old": "text"}, at=NOW - 9 * DAY)
    add(any_archive, {"new": "text"}, at=NOW - 6 * DAY)
    upkeep.forget(any_archive, "question", ["gone"])
    upkeep.tidy(any_archive, retention_days=7)
    assert titles(any_archive) == [("new", "text")]
    assert any_archive.erased_ids("question") == {"gone"}


def test_erasure_retention_and_compaction_reach_a_kind_that_no_settings_name(archive):
    add(archive, {"old": "expired secret"}, at=NOW - 9 * DAY, kind="ticket")
    add(archive, {"a": "erased secret", "b": "public"}, kind="ticket")
    add(archive, {"c": "public"}, offset=2, kind="ticket")
    keep_examples(archive, "tags", "v1", [(event_type("ticket")(id="a", body="secret example"), "billing")])
    add_tombstone(archive, "a", offset=3, kind="ticket")
    assert upkeep.tidy(archive, retention_days=7) == "merged 2 files, expired 1 files and erased 2 rows"
    assert titles(archive, "ticket") == [("b", "public"), ("c", "public")]
    assert "secret" not in everything_stored(archive)


def test_an_erasure_spares_the_same_id_in_another_kind(archive):
    add(archive, {"a": "question"})
    add(archive, {"a": "ticket"}, kind="ticket")
    upkeep.forget(archive, "ticket", ["a"])
    upkeep.forget(archive, "question", ["b"])
    upkeep.tidy(archive, None)
    assert titles(archive) == [("a", "question")]
    assert titles(archive, "ticket") == []


def test_a_forgotten_record_stays_gone_even_if_published_again(archive):
    add(archive, {"a": "secret", "b": "public"})
    assert upkeep.forget(archive, "question", ["a"]) == 1
    add(archive, {"a": "secret"}, at=NOW + DAY, offset=9)
    assert titles(archive) == [("b", "public")]
    upkeep.tidy(archive, None)
    assert "secret" not in everything_stored(archive)


def test_a_tombstone_erases_what_came_before_it_and_not_a_later_record(archive):
    add(archive, {"a": "secret with a fast clock"}, at=NOW + 5, offset=0)
    add(archive, {"a": "secret in another partition"}, at=NOW - 5, partition=1, offset=50)
    add_tombstone(archive, "a", offset=1)
    add(archive, {"a": "secret replayed from the dead letters"}, at=NOW - 5, offset=0)
    assert titles(archive) == []
    add(archive, {"a": "published anew"}, at=NOW - 9, offset=3)
    upkeep.tidy(archive, None)
    assert titles(archive) == [("a", "published anew")]
    assert "secret" not in everything_stored(archive)


def test_a_damaged_file_is_reported_and_does_not_hold_up_erasure(archive):
    for folder in ("feedback", QUESTIONS.folder, "erasures/article"):
        for name in "ab":
            archive.folder.write(f"{folder}/date=2020-01-01/{name}.parquet", b"junk")
    add(archive, {"a": "secret"})
    add_tombstone(archive, "a", offset=1)
    with pytest.raises(SubtoneError, match="is damaged"):
        upkeep.tidy(archive, None)
    assert set(archive.files(QUESTIONS).values()) == {len(b"junk")}


def test_merging_files_of_compressible_pages_holds_little_of_their_text_at_a_time(archive, monkeypatch):
    for file in range(20):
        add(archive, {f"{file}-{number}": "x" * 80_000 for number in range(100)})
    write_table = pq.ParquetWriter.write_table
    held = []

    def note_memory(*arguments, **options):
        held.append(pa.total_allocated_bytes())
        write_table(*arguments, **options)

    monkeypatch.setattr(pq.ParquetWriter, "write_table", note_memory)
    before = pa.total_allocated_bytes()
    assert upkeep.compact(archive) == 20
    assert max(held) - before < 80 * 2**20
    assert len(titles(archive)) == 2000


def test_forget_reaches_a_kind_that_no_settings_name(tmp_path):
    archive = Archive(str(tmp_path / "home" / "archive"))
    add(archive, {"a": "secret"}, kind="ticket")
    invoke("forget", "a", "--kind", "ticket")
    assert "secret" not in everything_stored(archive)
