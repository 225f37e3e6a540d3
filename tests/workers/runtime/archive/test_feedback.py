from subtone_schemas.events import Feedback
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.feedback import read_feedback
from tests.support.archives import NOW, add, add_tombstone, everything_stored, note_files_read
from tests.support.positions import HOUR

TASK_KINDS = {"intent": "question", "hyperpartisan": "article", "tags": "ticket"}


def add_feedback(archive, record_id, task, at):
    rows = tables.struct_rows(tables.FEEDBACK, [Feedback(record_id, task, f"on {record_id}")], [Position(at, 0, at)])
    archive.append(tables.FEEDBACK, rows)


def visible_feedback(archive):
    (rows,) = read_feedback(archive, TASK_KINDS)
    return sorted((row["id"], row["task"]) for row in rows.to_pylist())


def test_feedback_goes_with_its_record_and_with_no_other(archive):
    add(archive, dict.fromkeys(["forgotten", "deleted", "anew", "anew and judged", "kept"], "text"))
    for name in ("forgotten", "deleted", "anew", "kept"):
        add_feedback(archive, name, "intent", NOW + 1)
    add_feedback(archive, "deleted", "a task without a model", NOW + 1)
    add_feedback(archive, "forgotten", "hyperpartisan", NOW + 1)
    add_tombstone(archive, "deleted", at=NOW - 2 * HOUR, offset=10)
    add_tombstone(archive, "anew", at=NOW + 2, offset=10)
    add_tombstone(archive, "anew and judged", at=NOW + 2, offset=10)
    add(archive, {"anew": "text", "anew and judged": "text"}, at=NOW + 3, offset=20)
    add_feedback(archive, "anew and judged", "intent", NOW + 4)

    expected = [("anew and judged", "intent"), ("forgotten", "hyperpartisan"), ("kept", "intent")]
    assert visible_feedback(archive) == sorted([*expected, ("forgotten", "intent")])
    upkeep.forget(archive, "question", ["forgotten"], TASK_KINDS)
    assert everything_stored(archive).count("'on ") == 3
    add_feedback(archive, "forgotten", "intent", NOW + 9)
    assert visible_feedback(archive) == expected


def test_feedback_on_an_unknown_task_stays_while_any_kind_holds_its_record(archive):
    add(archive, {"shared": "text", "only": "text"}, kind="ticket")
    add(archive, {"shared": "text"})
    for record_id in ("shared", "only"):
        add_feedback(archive, record_id, "tags", NOW)
        add_feedback(archive, record_id, "unknown", NOW)
    upkeep.forget(archive, "ticket", ["shared", "only"], TASK_KINDS)
    assert visible_feedback(archive) == [("shared", "unknown")]
    assert everything_stored(archive).count("'on ") == 1


def test_upkeep_reads_a_raw_file_once_for_the_purge_and_the_feedback(archive, monkeypatch):
    add_tombstone(archive, "anew", at=NOW - 1, offset=0)
    (raw_file,) = add(archive, {"anew": "text"}, offset=1)
    (other_kinds_file,) = add(archive, {"anew": "text"}, kind="ticket")
    add_feedback(archive, "anew", "intent", NOW)
    files_read = note_files_read(monkeypatch)
    upkeep.tidy(archive, None, task_kinds=TASK_KINDS)
    assert files_read.count(raw_file) == 1
    assert other_kinds_file not in files_read
    assert visible_feedback(archive) == [("anew", "intent")]
