"""What an archiver that runs for long reads again, and that it misses no erasure for what it remembers."""

import random

import pytest

from subtone_schemas.events import Feedback
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.purging import purge_new
from subtone_workers.runtime.archive.search import IdSearch
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import NOW, QUESTIONS, add, add_tombstone, everything_stored, note_files_read, titles

TASK_KINDS = {"intent": "question"}
NEVER_MERGE = 100


@pytest.fixture
def files_read(monkeypatch):
    return note_files_read(monkeypatch)


@pytest.fixture
def other_process(archive):
    return Archive(archive.folder.root)


def add_feedback(archive, record_id, at):
    feedback = Feedback(record_id, "intent", f"on {record_id}")
    return archive.append(tables.FEEDBACK, tables.struct_rows(tables.FEEDBACK, [feedback], [Position(at, 0, at)]))


def tidy(search, min_files=NEVER_MERGE):
    return upkeep.tidy(search.archive, None, min_files, TASK_KINDS, search)


def test_upkeep_reads_old_files_only_for_a_newly_erased_id_of_their_kind(archive, other_process, files_read):
    add_tombstone(archive, "anew", at=NOW - 1, offset=0)
    add(archive, {"anew": "public"}, offset=1)
    add_feedback(archive, "anew", NOW)
    add_tombstone(archive, "gone", offset=0, kind="ticket")
    add(archive, {"a": "secret"}, offset=1, kind="ticket")
    search = IdSearch(archive)
    tidy(search)

    files_read.clear()
    tidy(search)
    assert files_read == []
    new_files = add(other_process, {"b": "public"}, offset=2) + add_feedback(other_process, "b", NOW)
    tidy(search)
    assert files_read == new_files

    files_read.clear()
    add_tombstone(other_process, "a", offset=2, kind="ticket")
    assert tidy(search).endswith("erased 1 rows")
    assert not [name for name in files_read if "/question/" in name]
    assert "secret" not in everything_stored(archive)


def test_a_flush_reads_only_the_ledgers_new_files(archive, other_process, files_read):
    add_tombstone(other_process, "a", offset=10)
    purge_new(archive, QUESTIONS, add(archive, {"x": "public"}))
    old_ledger = set(archive.files(tables.erasures("question")))

    files_read.clear()
    add_tombstone(other_process, "b", offset=11)
    purge_new(archive, QUESTIONS, add(archive, {"a": "secret", "b": "secret"}, offset=1))
    assert old_ledger.isdisjoint(files_read)
    assert "secret" not in everything_stored(archive)


def test_a_second_tombstone_erases_the_record_that_was_published_again(archive, other_process):
    add_tombstone(archive, "a", at=NOW - 1, offset=0)
    add(archive, {"a": "secret"}, offset=1)
    add_feedback(archive, "a", NOW)
    search = IdSearch(archive)
    assert tidy(search).endswith("erased 0 rows")
    add_tombstone(other_process, "a", at=NOW + 1, offset=2)
    assert tidy(search).endswith("erased 2 rows")


def test_upkeep_that_remembers_leaves_nothing_for_one_that_reads_all(archive, other_process):
    rng = random.Random(3)
    search = IdSearch(archive)
    for offset in range(48):
        record_id = rng.choice("abcdef")
        at = NOW + offset + rng.randint(-5, 5)
        step = rng.random()
        if step < 0.55:
            add(other_process, {record_id: f"version {offset}"}, at=at, offset=offset, partition=rng.randint(0, 1))
        elif step < 0.75:
            add_feedback(other_process, record_id, at)
        else:
            add_tombstone(other_process, record_id, at=at, offset=offset)
        if offset % 8 == 7:
            expected = titles(other_process)
            tidy(search, min_files=4)
            assert tidy(IdSearch(Archive(archive.folder.root))).endswith("erased 0 rows")
            assert titles(archive) == expected
