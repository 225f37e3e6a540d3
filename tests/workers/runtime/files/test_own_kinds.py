"""Kinds without a title, and with several body paths, in each format."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.runtime.files.reading import read_events

SETTINGS = Settings(
    kinds={
        "note": {"id": "key", "text": "message"},
        "ticket": {"id": "key", "text": ["subject", "details.description", "steps"]},
        "mail": {"text": ["subject", "body"]},
        "page": {"text": ["title", "body"]},
    },
)
ROWS = {
    "text": [{"id": "a", "text": "It broke"}, {"id": "b", "text": "It works"}],
    "note": [{"key": "a", "message": "It broke"}, {"key": "b", "message": "It works"}],
    "ticket": [
        {"key": "a", "subject": "Help", "details.description": "It broke", "steps": "Press it"},
        {"key": "b", "subject": "Thanks", "details.description": None, "steps": "It works"},
    ],
}
UNTITLED = [("a", None, "It broke"), ("b", None, "It works")]
EXPECTED = {
    "text": UNTITLED,
    "note": UNTITLED,
    "ticket": [("a", "Help", "It broke\n\nPress it"), ("b", "Thanks", "It works")],
}


def read(path, kind):
    events = []
    for _, (event, _) in read_events(path, EventDecoder(SETTINGS.kind(kind))):
        events.append((event.id, event.title, event.body))
    return events


def write(name, content):
    Path(name).write_text(content)
    return Path(name)


def as_table(rows):
    header = [name.title() for name in rows[0]]
    return [header, *(list(row.values()) for row in rows)]


def json_lines(rows):
    return write("a.jsonl", "\n".join(map(json.dumps, rows)))


def json_page(rows):
    return write("a.json", json.dumps({"count": len(rows), "results": rows}))


def json_columns(rows):
    return write("a.json", json.dumps(pa.Table.from_pylist(rows).to_pydict()))


def change_events(rows):
    return json_lines([{"op": "c", "after": row} for row in rows])


def csv_file(rows):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(as_table(rows))
    return Path("a.csv")


def workbook(rows):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(as_table(rows)):
            sheet.write_row(number, 0, cells)
    return Path("a.xlsx")


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    return Path("a.parquet")


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("save", [json_lines, json_page, json_columns, change_events, csv_file, workbook, parquet])
def test_each_format_gives_the_same_events_and_no_warning(save, kind, caplog):
    assert read(save(ROWS[kind]), kind) == EXPECTED[kind]
    assert not caplog.messages


@pytest.mark.parametrize("save", [json_lines, json_page, change_events, parquet])
def test_a_path_reaches_into_a_nested_object(save):
    row = {"key": "a", "subject": "Help", "details": {"description": "It broke"}, "steps": "Press it"}
    assert read(save([row]), "ticket") == EXPECTED["ticket"][:1]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("kind", ROWS)
def test_a_file_of_one_record_is_read(kind, indent):
    path = write("a.json", json.dumps(ROWS[kind][0], indent=indent))
    assert read(path, kind) == EXPECTED[kind][:1]


@pytest.mark.parametrize("kind", ROWS)
def test_a_fasttext_line_is_the_body(kind):
    ((_, title, body),) = read(write("a.train", "__label__bug It broke\n"), kind)
    assert (title, body) == (None, "It broke")


@pytest.mark.parametrize(
    ("kind", "row", "path"),
    [
        ("ticket", {"key": "a", "subject": "Help", "details": {"description": "It broke"}}, "steps"),
        ("ticket", {"key": "a", "subject": "Help", "steps": "Press it"}, "details.description"),
        ("mail", {"id": "a", "subject": "Help"}, "body"),
    ],
)
def test_a_text_path_that_no_record_has_gets_a_warning(kind, row, path, caplog):
    read(json_lines([row]), kind)
    assert caplog.messages == [f"a.jsonl has no `{path}` in any record"]


def test_records_that_take_the_shortcut_do_not_count_as_lacking_their_text(caplog):
    row = {"id": "a", "title": "Help me", "body": "It broke"}
    assert read(json_lines([row]), "page") == [("a", "Help me", "It broke")]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("kind", "advice"), [("note", "set `text` under [kinds.note]"), ("text", "set `body` under [input.text.fields]")]
)
def test_a_table_without_the_text_column_names_the_setting(kind, advice):
    with pytest.raises(SubtoneError) as refusal:
        read(csv_file([{"id": "a", "words": "It broke"}]), kind)
    assert advice in str(refusal.value)


def test_columns_of_different_lengths_are_refused_whatever_the_id_is_called():
    path = write("a.json", json.dumps({"key": ["a", "b"], "message": ["It broke"]}))
    with pytest.raises(SubtoneError, match="differ in length"):
        read(path, "note")
