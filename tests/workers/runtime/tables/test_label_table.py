"""Tables of each library give what `label` gives for the same rows."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.labeled import Result
from subtone_schemas.manifest import AbstentionRules, Manifest
from subtone_schemas.settings import Settings
from subtone_workers import BadRecordError, Labeler
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.runtime.tables.results import ResultColumns
from tests.support.tables import expected_rows, row_of, rows_of
from tests.support.texts import records

ROUTER = "How do I reset my router?"
CATS = "Do you think cats secretly judge us?"
ESSAY = "I think that we should ban cars. They pollute the air, because they burn fuel. " * 4
QUESTIONS = [
    {"id": 1, "title": ROUTER, "body": "It will not start.", "answers": [{"text": "Hold the button", "best": True}]},
    {"id": None, "title": None, "body": None, "answers": None},
    {"id": 3, "title": CATS, "body": None, "answers": []},
    {"id": 4, "title": "?", "body": "NULL", "answers": None},
]
ARTICLES = [
    {"title": ROUTER, "body": ESSAY, "tags": ["a", "b"], "published_at": datetime(2024, 3, 1, 10, tzinfo=UTC)},
    {"title": None, "body": " ", "tags": None, "published_at": None},
]
POSTS = [
    {"body": ESSAY, "claims": [[0, 32]]},
    {"body": ESSAY, "claims": None},
    {"body": ESSAY, "claims": [[5, 9999]]},
    {"body": ESSAY, "claims": []},
]
NESTED = [
    {"key": b"\xff\x01", "post": {"head": ROUTER, "parts": [{"text": "Hello."}, {"text": CATS}]}, "day": date.max},
    {"key": None, "post": {"head": CATS, "parts": None}, "day": None},
    {"key": b"k", "post": None, "day": None},
]
NESTED_PATHS = {"id": "key", "title": "post.head", "body": "post.parts.1.text"}


@cache
def labeler_of(kind, **fields):
    return Labeler(kind, settings=Settings(model_store="models", input={kind: {"fields": fields}}))


def categorical(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))


def polars_categorical(table):
    return pl.from_arrow(table).with_columns(pl.col(pl.String).cast(pl.Categorical))


LIBRARIES = {
    "table": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "batch": lambda table: table.to_batches()[0],
    "pandas": pa.Table.to_pandas,
    "pandas of objects": lambda table: pd.DataFrame(table.to_pylist(), dtype=object),
    "pandas with NA": lambda table: table.to_pandas().convert_dtypes(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda table: categorical(table.to_pandas()),
    "polars": pl.from_arrow,
    "polars categories": polars_categorical,
}


@pytest.mark.parametrize(
    ("kind", "fields", "rows"),
    [
        ("question", {}, QUESTIONS),
        ("question", {}, [{"id": row["id"], "title": row["title"], "body": row["body"]} for row in QUESTIONS]),
        ("question", {}, [{"title": ROUTER, "story": ESSAY}, {"title": CATS, "story": None}]),
        ("question", NESTED_PATHS, NESTED),
        ("article", {}, ARTICLES),
        ("post", {}, POSTS),
        ("post", {"body": "post.body", "claims": "post.claims"}, [{"post": post} for post in POSTS]),
    ],
    ids=["questions", "plain", "unmapped body", "nested", "articles", "posts", "nested posts"],
)
def test_each_library_gives_what_dicts_and_parquet_give(kind, fields, rows):
    labeler = labeler_of(kind, **fields)
    expected = expected_rows(labeler, rows)
    assert {"error" in row for row in expected} == {True, False}
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, "rows.parquet")
    assert [row_of(outcome) for _, outcome in labeler.label_file("rows.parquet")] == expected

    for name, convert in LIBRARIES.items():
        given = convert(table)
        results = labeler.label_table(given, errors="mark")
        assert type(results) is type(given), name
        assert rows_of(results) == expected, name


@pytest.mark.parametrize("library", ["table", "batch", "pandas", "polars"])
def test_the_columns_do_not_depend_on_the_data(library):
    labeler = labeler_of("post")
    given = LIBRARIES[library](pa.table({"body": [None, ESSAY]}))
    none, bad, both = (labeler.label_table(given[:count], errors="mark") for count in range(3))
    assert (len(none), len(bad), len(both)) == (0, 1, 2)
    if library == "pandas":
        assert none.dtypes.to_dict() == bad.dtypes.to_dict() == both.dtypes.to_dict()
    else:
        assert none.schema == bad.schema == both.schema


@pytest.mark.parametrize("given", [pa.table({}), pd.DataFrame(), pl.DataFrame(), [], pa.chunked_array([], pa.string())])
def test_nothing_at_all_gives_no_rows(given):
    labeler = labeler_of("question")
    assert labeler.label_table(given).shape == (0, len(labeler.schema))


@pytest.mark.parametrize("make", [list, iter, pd.Series, pl.Series, pa.array, lambda values: np.array(values, object)])
@pytest.mark.parametrize(
    "values",
    [
        [ROUTER, None, CATS],
        [json.dumps({"title": ROUTER}), "{}", CATS],
        [json.dumps({"title": title}).encode() for title in (ROUTER, None, CATS)],
        [{"title": ROUTER}, {"title": None}, {"title": CATS}],
    ],
    ids=["texts", "JSON among texts", "bytes", "records"],
)
def test_a_lone_column_holds_texts_or_records(make, values):
    results = rows_of(labeler_of("question").label_table(make(values), errors="mark"))
    assert [row.get("intent_label") or row["error"] for row in results] == [
        "informational",
        "no_text",
        "conversational",
    ]


@pytest.mark.parametrize(("kind", "field"), [("question", "title"), ("article", "title"), ("post", "body")])
def test_a_plain_string_is_the_kinds_main_text(kind, field):
    labeler = labeler_of(kind)
    expected = expected_rows(labeler, [{field: ESSAY}])
    assert expected_rows(labeler, [ESSAY]) == rows_of(labeler.label_table([ESSAY])) == expected


def test_a_line_of_json_is_never_labeled_as_prose():
    lines = [f'\ufeff{{"title": "{ROUTER}", "n": NaN}}\n', '{"title": Why?}', '{"a": 1} is what I get. Why?', np.nan]
    results = labeler_of("question").label_table(lines, errors="mark")
    assert results["error"].to_pylist() == [None, "not_json", None, "no_text"]
    assert rows_of(results)[:1] == expected_rows(labeler_of("question"), [ROUTER])


def test_polars_keeps_types_that_arrow_lacks():
    frame = pl.DataFrame({"id": pl.Series([2**100], dtype=pl.Int128), "title": [ROUTER]})
    results = labeler_of("question").label_table(frame, keep=["id"])
    assert results.select("id", "intent_label").rows() == [(2**100, "informational")]


def test_maps_are_read_as_objects():
    posts = pa.array([{"head": ROUTER}], pa.map_(pa.string(), pa.string()))
    results = labeler_of("question", **NESTED_PATHS).label_table(pa.table({"post": posts}))
    assert results["intent_label"].to_pylist() == ["informational"]


@pytest.mark.parametrize(
    "options", [{"kinds": {"question": {"by": "site"}}}, {"input": {"question": {"envelope": "debezium"}}}]
)
def test_settings_for_the_stream_do_not_change_what_a_plain_string_is(options):
    labeler = Labeler("question", settings=Settings(model_store="models", **options))
    expected = expected_rows(labeler_of("question"), [ROUTER])
    assert expected_rows(labeler, [ROUTER]) == rows_of(labeler.label_table([ROUTER])) == expected


def test_another_librarys_table_comes_through_the_capsule():
    with duckdb.connect() as database:
        relation = database.sql(f"select 7 as id, '{ROUTER}' as \"Title\"")
        results = labeler_of("question").label_table(relation, keep=["id"])
    assert results.select(["id", "intent_label"]).to_pylist() == [{"id": 7, "intent_label": "informational"}]


def test_pandas_keeps_its_index_and_is_not_changed():
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 0)], names=["site", None])
    frame = pd.DataFrame({"title": [ROUTER, np.nan, CATS], 0: pd.Categorical(["x", "y", "x"])}, index, dtype=object)
    before = frame.copy()
    results = labeler_of("question").label_table(frame, keep=[0], errors="mark")
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_series_equal(results[0], frame[0])
    assert labeler_of("question").label_table(frame["title"], errors="mark").index.equals(index)


def test_a_named_index_is_read_as_a_column():
    frame = pd.DataFrame({"title": [ROUTER]}).set_index("title")
    assert labeler_of("question").label_table(frame).loc[ROUTER, "intent_label"] == "informational"


def test_values_that_arrow_refuses_are_read_as_in_dicts():
    rows = [{"title": title, "extra": object()} for title in (ROUTER, 12, f"{CATS} \ud83d", {"rendered": CATS}, pd.NA)]
    labeler = labeler_of("question")
    results = rows_of(labeler.label_table(pd.DataFrame(rows), errors="mark"))
    assert results[:-1] == expected_rows(labeler, rows[:-1])
    assert results[-1]["error"] == "no_text"


def test_a_value_that_python_cannot_hold_costs_only_its_row():
    titles = pa.array([ROUTER.encode(), b"caf\xe9", ROUTER.encode()]).view(pa.string())
    times = pa.array([0, 0, 2**62], pa.timestamp("us"))
    nanoseconds = pa.array([[{"at": 1}]] * 3, pa.list_(pa.struct({"at": pa.timestamp("ns")})))
    table = pa.table({"title": titles, "published_at": times, "tags": nanoseconds})
    results = labeler_of("article").label_table(table, errors="mark")
    assert results["error"].to_pylist() == [None, "not_utf8", "bad_value"]
    assert labeler_of("article").label_table(titles, errors="mark")["error"].to_pylist() == [None, "not_utf8", None]


def test_rows_keep_their_places_across_parts_and_failures(monkeypatch):
    read = ClassifierRunner.read

    def read_or_fail(runner, block):
        assert all(event.title != "Fail now" for event in block.events)
        return read(runner, block)

    labeler = labeler_of("question")
    monkeypatch.setattr(ClassifierRunner, "read", read_or_fail)
    monkeypatch.setattr("subtone_workers.runtime.tables.labeler.ROWS_AT_ONCE", 3)
    rows = [{"title": title} for title in (ROUTER, CATS, CATS, None, "Fail now", ROUTER, CATS)]
    batch = pa.RecordBatch.from_pylist(rows)
    results = labeler.label_table(batch, errors="mark")
    assert results.schema == labeler.schema
    assert rows_of(results) == expected_rows(labeler, rows)
    assert results["error"].to_pylist()[3:5] == ["no_text", "model_error"]
    with pytest.raises(BadRecordError, match="row 3: the text is blank"):
        labeler.label_table(batch)


def test_a_task_with_state_sees_the_whole_table(tagger, monkeypatch):
    monkeypatch.setattr("subtone_workers.runtime.tables.labeler.ROWS_AT_ONCE", 2)
    rows = [row | {"tags": ["food"], "published_at": date(2024, 3, 9 - day)} for day, row in enumerate(records(6))]
    labeler = Labeler("article", ["change"])
    expected = list(map(row_of, labeler.label(rows)))
    assert any("change_factors" in row for row in expected)
    assert rows_of(labeler.label_table(pd.DataFrame(rows))) == expected


def test_a_multi_label_task_tells_no_labels_from_a_bad_row():
    rules = AbstentionRules(min_further_label=0.5)
    manifest = Manifest(task="t", kind="text", labels=("é", "b"), runner="cascade", recipe="cascade", abstention=rules)
    results = [
        Result("é", {"é": 0.9, "b": 0.6}, model="v", labels=["é", "b"], tier="student"),
        Result(None, None, "too_short", "v", labels=[]),
    ]
    batch = ResultColumns([manifest]).batch({"t": results}, {1: BadRecordError("no_text", "")}, row_count=3)
    batch.validate(full=True)
    assert batch.select(["t_labels", "t_score", "t_tier"]).to_pydict() == {
        "t_labels": [["é", "b"], None, []],
        "t_score": [0.9, None, None],
        "t_tier": ["student", None, None],
    }


def test_mistakes_get_clear_errors():
    labeler = labeler_of("question")
    frame = pd.DataFrame({"title": [ROUTER], "error": [""]})
    for table in (frame, pl.DataFrame({"title": [ROUTER]}), pa.table({"title": [ROUTER]})):
        with pytest.raises(TypeError, match="call label_table"):
            labeler.label(table)
    for other in (ROUTER, {"title": [ROUTER]}, 3, pl.LazyFrame()):
        with pytest.raises(TypeError, match="label_table takes"):
            labeler.label_table(other)
    with pytest.raises(SubtoneError, match="cannot keep `id`: the table has no such column"):
        labeler.label_table(frame, keep="id")
    with pytest.raises(SubtoneError, match="cannot keep `error`: the result would have two"):
        labeler.label_table(frame, keep=["error"])
    with pytest.raises(SubtoneError, match="two columns are named `title`"):
        labeler.label_table(frame.assign(Title=CATS))
    with pytest.raises(ValueError, match="not 'ignore'"):
        labeler.label_table(frame, errors="ignore")


def test_neither_pandas_nor_polars_is_imported():
    program = f"""
import sys
import duckdb
from subtone_workers import Labeler

Labeler("post").label_table([{ESSAY!r}, None], errors="mark")
relation = duckdb.sql("select 1 as id, 'A title' as title, timestamptz '2024-03-01 10:00:00Z' as published_at")
Labeler("article", ["hyperpartisan"]).label_table(relation, keep=["id"])
print(sorted({{"pandas", "polars"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
