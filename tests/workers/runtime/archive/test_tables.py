import pytest

from subtone_schemas.events import Feedback, Question
from subtone_schemas.labeled import LabeledEvent, Result
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.examples import examples_table, keep_examples, kept_examples
from subtone_workers.tools.archive_export import TableExport
from tests.support.archives import NOW, everything_stored

LABELED = tables.labeled("question")
SINGLE = Result("a", {"a": 0.9, "b": 0.1}, model="v1")
SEVERAL = Result("a", {"a": 0.9, "b": 0.8}, model="v2", labels=["a", "b"], tier="encoder")
NONE_APPLIES = Result(None, {"a": 0.1, "b": 0.1}, "uncertain", "v2", labels=[], tier="student")


def positions(count):
    return [Position(NOW, 0, offset) for offset in range(count)]


def add_results(archive, results):
    events = [LabeledEvent(record_id, "question", {"tags": result}) for record_id, result in results.items()]
    archive.append(LABELED, tables.labeled_rows("question", events, positions(len(events))))


def add_feedback(archive, feedback):
    archive.append(tables.FEEDBACK, tables.struct_rows(tables.FEEDBACK, feedback, positions(len(feedback))))


def rewrite_in_format_1(archive, table):
    for rows, name in zip(list(archive.read(table)), archive.files(table), strict=True):
        old_rows = rows.select([column for column in rows.column_names if column not in tables.ADDED_COLUMNS])
        archive.write(name.rpartition("/")[0], old_rows.replace_schema_metadata({tables.FORMAT_KEY: "1"}))
        archive.folder.delete(name)


def exported(archive, name):
    settings = Settings(archive=archive.folder.root)
    return {row["id"]: row for row in TableExport(settings, name, "question").rows()}


@pytest.fixture
def mixed_archive(archive):
    """Each table has a file of format 1, and a current one."""
    add_results(archive, {"old": SINGLE, "secret": SINGLE})
    add_feedback(archive, [Feedback("old", "tags", "b"), Feedback("secret", "tags", "b")])
    keep_examples(archive, "tags", "v1", [(Question(id="old", title="T"), "a"), (Question(id="secret"), "a")])
    for table in (LABELED, tables.FEEDBACK, examples_table("question")):
        rewrite_in_format_1(archive, table)
    add_results(archive, {"several": SEVERAL, "none": NONE_APPLIES})
    add_feedback(archive, [Feedback("several", "tags", labels=["a", "b"]), Feedback("none", "tags", labels=[])])
    return archive


def test_lists_and_tiers_come_back_beside_rows_without_them_through_a_purge_and_a_compaction(mixed_archive):
    def results():
        events = []
        for rows in mixed_archive.read(LABELED):
            events += tables.labeled_events_of("question", rows)
        return {event.id: event.labels["tags"] for event in events}

    assert results() == {"old": SINGLE, "secret": SINGLE, "several": SEVERAL, "none": NONE_APPLIES}
    assert upkeep.forget(mixed_archive, "question", ["secret"]) == 3
    assert upkeep.compact(mixed_archive) == 4
    assert "secret" not in str(exported(mixed_archive, "feedback"))
    assert everything_stored(mixed_archive).count("secret") == 1
    assert results() == {"old": SINGLE, "several": SEVERAL, "none": NONE_APPLIES}
    assert list(kept_examples(mixed_archive, "question", "tags", "v1")) == [(Question(id="old", title="T"), "a")]


def test_an_export_has_labels_and_tier_only_in_the_rows_that_have_them(mixed_archive):
    for _ in ("apart", "merged"):
        labeled = exported(mixed_archive, "labeled")
        feedback = exported(mixed_archive, "feedback")
        assert not {*labeled["old"], *feedback["old"]} & {"labels", "tier"}
        assert labeled["several"].items() >= {"labels": ["a", "b"], "tier": "encoder"}.items()
        assert feedback["several"]["labels"] == ["a", "b"]
        assert labeled["none"]["labels"] == feedback["none"]["labels"] == []
        upkeep.compact(mixed_archive)
