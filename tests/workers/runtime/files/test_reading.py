import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Article
from subtone_workers.runtime.files.reading import read_events
from tests.support.kinds import decoder_of

CLEAN = [
    Article(id="007", title='Tea, "café"; cake', body="One\nTwo", published_at="2024-03-01T00:00:00Z"),
    Article(id="2", title="Plain"),
]
RECORDS = [
    {"id": "007", "title": CLEAN[0].title, "body": "One\nTwo", "published_at": "2024-03-01"},
    {"id": 2, "title": "Plain"},
]
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)
CSV = 'id|title|body|published_at\n007|"Tea, ""café""; cake"|"One\nTwo"|2024-03-01\n2|Plain||\n'


def read(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    outcomes = []
    for position, outcome in read_events(Path(name), decoder_of("article")):
        if isinstance(outcome, BadRecordError):
            outcomes.append((position, outcome.reason))
        else:
            outcomes.append(outcome[0])
    return outcomes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n")),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.csv", CSV.replace("|", ",")),
        ("a.CSV", "\ufeff" + CSV.replace("|", ";").replace("\n2", "\r\n;;;\r\n\r\n2")),
        (
            "a.csv",
            "Export of 1 March, by title\n\n"
            + CSV.replace("|", ",").replace("published_at", " Published At ").replace("title", '"TITLE"'),
        ),
        ("a.csv", "sep=;\n" + CSV.replace("|", "; ")),
        (
            "a.csv",
            "Title;My export\n" + CSV.replace("|", ";").replace("_at", '_at;"Notes, other"').replace("id", '"id" '),
        ),
        ("a.tsv", CSV.replace("|", "\t")),
        ("a.csv.gz", gzip.compress(CSV.replace("|", ",").encode(), mtime=0)),
    ],
)
def test_files_as_people_save_them_give_the_clean_events(name, content):
    assert read(name, content) == CLEAN


def test_parquet_with_typed_columns_gives_the_clean_events():
    columns = {"ID": ["007", "2"], "Title": [event.title for event in CLEAN], "body": ["One\nTwo", None]}
    pq.write_table(
        pa.table(columns | {"published_at": pa.array([1709251200_000_000_001, None], pa.timestamp("ns"))}), "a.parquet"
    )
    assert read("a.parquet", Path("a.parquet").read_bytes()) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("a.csv", f"title,body,story\nA,,{'word ' * 50}\n", "line 2 has no `body`; if `story` holds it"),
        ("a.jsonl", '{"ID": 1, "title": "A"}', "has no `id`; if `ID` holds it"),
        ("a.csv", "title,published_at\nA,01/02/2024\n", "unclear `published_at`"),
        ("a.jsonl", LINES, ""),
    ],
)
def test_a_field_that_seems_meant_for_us_and_is_not_read_gets_a_warning(caplog, name, content, warning):
    read(name, content)
    assert warning in caplog.text
    assert len(caplog.records) == bool(warning)


def test_a_single_column_may_hold_commas_without_quotes():
    assert [event.title for event in read("a.csv", "title\nWell, why?\nHow\n")] == ["Well, why?", "How"]


def test_bad_rows_are_named_by_line_and_the_rest_are_read():
    found = read("a.csv", b'id,title\n1,a,b\n2,caf\xe9\n2,Plain\n3,\n4,"open\n5,x\n')
    assert found == [
        ("line 2", "bad_row"),
        ("line 3", "not_utf8"),
        CLEAN[1],
        ("line 5", "no_text"),
        ("line 6", "bad_row"),
    ]
    assert read("a.jsonl", "[1]\n" + LINES) == [("line 1", "not_an_object"), *CLEAN]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,headline\n1,x\n", "no header names a `title` or `body` column"),
        ("a.csv", "title,Title\nx,y\n", "two columns are named `title`"),
        ("a.csv", CSV.encode("utf-16"), "UTF-8"),
        ("a.jsonl", LINES.encode("utf-16"), "UTF-8"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-12], "ended before"),
        ("a.parquet", "not parquet", "a.parquet"),
        ("a.xlsx", "PK", "save the sheet as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(name, content, cause):
    with pytest.raises(SubtoneError, match=cause):
        read(name, content)


def test_escapes_are_read_only_in_a_table_that_a_database_copied_out():
    table = "id\ttitle\tbody\n1\tA\tOne\\nTwo\\tC:\\\\new\n"
    assert read("a.tsv", table)[0].body == r"One\nTwo\tC:\\new"
    first, second, third = read("a.tsv", table + "\\N\tB\t\\N\n\\N\tC\t\\N\n")
    assert (first.body, second.body) == ("One\nTwo\tC:\\new", None)
    assert second.id != third.id


@pytest.mark.parametrize("name", ["articles", "news"])
def test_an_export_with_a_title_of_its_own_is_read_as_its_records(name):
    articles = [{"id": digit, "title": "A", "body": "B"} for digit in "123"]
    export = {"title": "Weekly export", "count": 3, name: articles}
    assert read("a.json", json.dumps(export)) == [Article(**article) for article in articles]


@pytest.mark.parametrize("more", [{"related": [{"title": "B"}]}, {"body": "Text", "items": [{"title": "B"}]}])
def test_a_record_with_a_list_of_its_own_stays_one(more):
    assert [event.title for event in read("a.json", json.dumps({"title": "A"} | more))] == ["A"]


@pytest.mark.parametrize(
    ("content", "fields", "claim"),
    [
        ('body,claims\n  It broke. Why?,"[[2, 11]]"\n', {}, "It broke."),
        ('body,spans\n"  It broke. Why?","[[2, 11]]"\n', {"claims": "spans"}, "It broke."),
        ('id, body, claims\n1, It broke. Why?, "[[10, 14]]"\n', {}, "Why?"),
    ],
)
def test_the_claims_of_a_post_in_a_table_count_its_leading_spaces(content, fields, claim):
    Path("a.csv").write_text(content)
    ((_, (post, _)),) = read_events(Path("a.csv"), decoder_of("post", fields=fields))
    ((start, end),) = post.claims
    assert post.body[start:end] == claim


def test_a_wordpress_table_is_read():
    table = "ID,post_date,post_content,post_title\n1,2024-03-01 10:00:00,Some text,Hello\n"
    assert (
        read("a.csv", table * 2)
        == [Article(id="1", title="Hello", body="Some text", published_at="2024-03-01T10:00:00Z")] * 2
    )
