import csv
import gzip
import json
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_workers.runtime.files.reading import read_events
from subtone_workers.tools.publish import records_of
from tests.support.cli import write_lines
from tests.support.kinds import decoder_of

ROWS = [{"id": "a", "title": "First one", "body": "Café"}, {"id": "b", "title": "Second one", "body": None}]
EVENTS = [Article(**row) for row in ROWS]


def read(name, content=None, **settings):
    if content is not None:
        Path(name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    return [decoded for _, decoded in read_events(Path(name), decoder_of("article", **settings))]


def events(*arguments):
    return [event for event, _ in read(*arguments)]


def published(name):
    return [(key.decode(), value) for _, (key, value, _) in records_of(Path(name), decoder_of("article"))]


@pytest.mark.parametrize("name", ["a.tsv", "a.tsv.gz"])
@pytest.mark.parametrize(
    "titles",
    [['"Never again" he says'], ['"Open quote', "Two", "Three", 'Closing quote"'], ['"All of it"', "Plain"]],
)
def test_quotes_in_unquoted_tsv_are_text(name, titles):
    lines = "".join(f"{number}\t{title}\tText\n" for number, title in enumerate(titles))
    assert [event.title for event in events(name, "\ufeffid\ttitle\tbody\n" + lines)] == titles


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("body", ['"Never" he says', "Two\nlines", "A\ttab"])
def test_quoted_tsv_is_still_read_when_its_first_quote_comes_late(quoting, body):
    with Path("a.tsv").open("w", newline="") as file:
        rows = [["title", "body"], *[["Plain", "Text"]] * 100, ["Last", body]]
        csv.writer(file, delimiter="\t", quoting=quoting).writerows(rows)
    assert [event.body for event in events("a.tsv")] == ["Text"] * 100 + [body]


FRAMES = {
    "lists": {name: [row[name] for row in ROWS] for name in ROWS[0]},
    "columns": {name.title(): {"0": ROWS[0][name], "1": ROWS[1][name]} for name in ROWS[0]},
    "columns by id": {name: {row["id"]: row[name] for row in ROWS} for name in ("title", "body")},
    "index": {"0": ROWS[0], "1": ROWS[1]},
    "split": {"columns": list(ROWS[0]), "index": [0, 1], "data": [list(row.values()) for row in ROWS]},
    "table": {"schema": {"fields": [{"name": "title"}]}, "data": ROWS},
    "page": {"status": "ok", "articles": ROWS},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_data_frame_in_any_layout_gives_its_rows(frame, indent):
    assert events("a.json", json.dumps(frame, indent=indent)) == EVENTS


@pytest.mark.parametrize(
    "record",
    [
        {"body": ["One", "Two"], "tags": ["x", "y"]},
        {"title": {"rendered": "A"}, "body": {"rendered": "One\nTwo"}},
        {"title": {"en": "A", "de": "B"}, "body": {"en": "One\nTwo", "de": "Eins"}},
        {"payload": {"body": "One\nTwo"}},
        {"title": "A", "body": "One\nTwo", "related": ROWS},
    ],
)
def test_one_record_is_not_taken_for_a_frame(record):
    assert [event.body for event in events("a.json", json.dumps(record))] == ["One\nTwo"]


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(SubtoneError, match="differ in length"):
        read("a.json", json.dumps({"id": [1, 2], "title": ["A"]}))


def test_a_workbook_gives_the_rows_of_its_visible_sheets(caplog):
    with xlsxwriter.Workbook("a.xlsx", {"default_date_format": "dd/mm/yyyy"}) as workbook:
        notes, first, hidden, second = (workbook.add_worksheet() for _ in range(4))
        notes.write(0, 0, "About this export")
        first.write_row("B3", ["ID", "Title", "Published At", "Label"])
        first.write_row("B5", [7, " First one ", datetime(2024, 3, 1, 22), 1])
        for sheet in (hidden, second):
            sheet.write_column("A1", ["title", 1984])
        hidden.hide()
    (event, carried), (other, _) = read("a.xlsx", carry=["label"])
    assert event == Article(id="7", title="First one", published_at="2024-03-01T22:00:00Z")
    assert (json.dumps(carried), other.title) == ('{"label": 1}', "1984")
    assert "sheet 1 has no text column" in caplog.text


def test_fasttext_lines_give_a_body_and_labels():
    content = "No label\n__label__food Is it ripe?\n\n__label__a __label__b , Both\nAt the end __label__food\n"
    assert [(event.body, carried) for event, carried in read("a.train", content, carry=["label", "labels"])] == [
        ("No label", None),
        ("Is it ripe?", {"label": "food"}),
        ("Both", {"labels": ["a", "b"]}),
        ("At the end", {"label": "food"}),
    ]


def test_binary_parquet_columns_are_text_also_when_published():
    pq.write_table(pa.Table.from_pylist(ROWS, pa.schema(dict.fromkeys(ROWS[0], pa.binary()))), "a.parquet")
    assert events("a.parquet") == EVENTS
    assert [json.loads(value) for _, value in published("a.parquet")] == ROWS


def test_a_text_column_that_is_blank_in_the_first_row_is_read_in_the_others():
    found = events("a.csv", "title,content\nFirst,\nSecond,The council met today.\n,It passed the budget.\n")
    assert [event.body for event in found] == [None, "The council met today.", "It passed the budget."]


def test_a_cell_may_hold_a_wrapper():
    (event,) = events("a.csv", "title,body,outlet\n[Serious] A,{'rendered': 'Text'},{'name': 'Post'}\n")
    assert (event.title, event.body, event.outlet) == ("[Serious] A", "Text", "Post")


def test_a_field_that_is_dropped_in_later_rows_is_counted(caplog):
    dates = ["2024-03-01", "", "01/02/2024", "02/03/2024"]
    read(write_lines("a.jsonl", [{"id": day or "x", "title": "A", "published_at": day} for day in dates]))
    (warning,) = caplog.messages
    assert "line 3 has an unclear `published_at`" in warning and "2 records" in warning


def test_deletions_are_skipped_and_counted(caplog):
    changes = [{"op": "c", "after": ROWS[0]}, {"op": "d", "before": ROWS[1]}, ROWS[1] | {"__deleted": "true"}]
    assert events(write_lines("a.jsonl", changes)) == EVENTS[:1]
    assert "skipped 2 records" in caplog.text


def test_records_whose_ids_were_rounded_stay_apart_through_kafka(caplog):
    found = events("a.csv", "id,title\n1.2316E+18,One\n1.2316E+18,Two\n7,Three\n")
    ids = [event.id for event in found]
    assert len(set(ids)) == 3 and ids[2] == "7"
    assert "2 records had an id that was rounded" in caplog.text
    for event_id, (key, value) in zip(ids, published("a.csv"), strict=True):
        event, _ = decoder_of("article").decode(value)
        assert key == event.id == event_id


def test_different_records_with_one_id_are_counted_and_copies_are_not(caplog):
    assert len(events("a.csv", "id,title\n1,One\n1,Two\n1,Three\n2,Same\n2,Same\n")) == 5
    assert "2 records had the same id" in caplog.text
