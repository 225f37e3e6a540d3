import base64
import json

import pytest

from subtone_schemas.errors import BadRecordError
from subtone_workers import Labeler
from tests.support.kinds import decoder_of

ONE = "The council met today."
TWO = "It passed the budget."
TEXT = f"{ONE}\n{TWO}"
LONG = "The council met today and passed the budget. " * 6


def outcome(record, kind="article"):
    """Every way into the decoder must agree."""
    record = {"id": "a", "title": "A title"} | record
    found = [decoder_of(kind).decode_or_error(record), *decoder_of(kind).decode_batch([record])]
    if not any(isinstance(value, bytes) for value in record.values()):
        found += decoder_of(kind).decode_batch([json.dumps(record).encode()] * 2)
    assert len(set(map(repr, found))) == 1
    if isinstance(found[0], BadRecordError):
        return found[0]
    event, _ = found[0]
    return event


def paragraph(*runs, key="content"):
    return {"type": "paragraph", key: [{"type": "text", "text": run} for run in runs]}


BODIES = {
    "wordpress": {"raw": "Another form of it", "rendered": TEXT, "protected": False},
    "avro": {"string": TEXT},
    "avro array": {"array": [ONE, TWO]},
    "drupal": {"value": TEXT, "format": "basic_html", "summary": "A summary of the text"},
    "blocks": [{"type": "p", "text": ONE}, {"type": "image", "caption": "A view of the hall"}, TWO],
    "editor.js": {"time": 1, "blocks": [{"type": "paragraph", "data": {"text": line}} for line in (ONE, TWO)]},
    "draft.js": {"blocks": [{"key": "k", "text": line, "type": "unstyled"} for line in (ONE, TWO)], "entityMap": {}},
    "prosemirror": {"type": "doc", "content": [paragraph(ONE[:6], ONE[6:]), paragraph(TWO)]},
    "lexical": {"root": {"type": "root", "children": [paragraph(line, key="children") for line in (ONE, TWO)]}},
    "slate": [{"children": [{"text": ONE[:6]}, {"text": ONE[6:], "bold": True}]}, {"children": [{"text": TWO}]}],
    "quill": {"ops": [{"insert": TEXT[:6]}, {"insert": TEXT[6:], "attributes": {"bold": True}}]},
    "notion": [{"type": "quote", "quote": {"rich_text": [{"type": "text", "plain_text": TEXT}]}}],
    "languages": {"de": "Der Rat tagte heute.", "en-US": TEXT},
    "bytes": TEXT.encode(),
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_wrapped_text_is_read_whole(body):
    assert outcome({"body": body}).body == TEXT


@pytest.mark.parametrize("body", [{"rendered": "", "protected": False}, {}, [], [{"type": "image", "src": "a.png"}]])
def test_an_empty_wrapper_leaves_the_title(body):
    assert outcome({"body": body}).body is None


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"body": {"chunk": {"words": TEXT}}}, "body"),
        ({"body": [{"text": ONE}, {"type": "fact", "fact_box": {"lead": TWO}}]}, "body"),
        ({"body": {"de": "Der Rat tagte heute.", "fr": "Le conseil a siégé."}}, "body"),
        ({"body": {"$binary": {"base64": "VGhlIGNvdW5jaWwgbWV0"}}}, "body"),
        ({"title": {"lead": ONE}, "body": TWO}, "title"),
        ({"story": LONG}, "story"),
        ({"id": ["a", "b"], "title": [ONE, TWO]}, "title"),
    ],
)
def test_text_that_is_there_and_unread_is_a_bad_record_that_names_the_field(record, field):
    error = outcome(record)
    assert (error.reason, f"`{field}`" in str(error), "council" in str(error)) == ("unread_text", True, False)


def test_bytes_that_are_no_text_are_a_bad_record():
    assert outcome({"body": b"\x1f\x8b\x08"}).reason == "not_utf8"


@pytest.mark.parametrize("record", [{"text": TEXT}, {"Body": TEXT}, {"body": "", "content": {"rendered": TEXT}}])
@pytest.mark.parametrize("kind", ["article", "question"])
def test_a_body_under_a_usual_name_is_read(record, kind):
    assert outcome(record, kind).body == TEXT


def test_other_fields_stay_ignored():
    assert outcome({"content": "video", "token": "x" * 500}).body is None
    assert outcome({"body": ONE, "text": TWO, "story": LONG}).body == ONE


@pytest.mark.parametrize("outlet", [{"id": 3, "name": "Post"}, {"string": "Post"}, ["Post"], b"Post", "Post"])
def test_wrapped_names_are_read(outlet):
    event = outcome({"outlet": outlet, "authors": [{"given": "Ada", "family": "Quill"}], "url": {"href": "/a"}})
    assert (event.outlet, event.authors, event.url) == ("Post", ("Ada Quill",), "/a")


def test_dropped_fields_are_counted_and_blank_ones_are_not(caplog):
    records = [
        {"published_at": "01/02/2024", "outlet": "Post"},
        {"published_at": "soon", "outlet": {"rank": 3}},
        {"body": "__debezium_unavailable_value"},
        {"published_at": "", "outlet": {"name": None}, "authors": [], "url": float("nan")},
    ]
    labeler = Labeler("article", ["hyperpartisan"])
    labeler.label([{"id": "a", "title": ONE} | record for record in records])
    assert labeler.dropped == {"published_at": 2, "outlet": 1, "body": 1}
    assert len(caplog.records) == 3


@pytest.mark.parametrize("marker", ["NULL", "\\N", "#N/A"])
def test_a_null_marker_is_a_missing_field(marker):
    for name in ("id", "title", "outlet", "url", "published_at", "authors", "tags"):
        assert outcome({"body": TEXT, name: marker}) == outcome({"body": TEXT, name: None})
    assert outcome({"body": marker}).body is None
    assert outcome({"body": marker, "Body": marker, "content": TEXT}).body == TEXT


def test_words_that_only_resemble_a_null_marker_stay():
    event = outcome({"id": "NA", "title": "None", "body": "NULL or not", "outlet": "null", "tags": ["NULL"]})
    assert (event.id, event.title, event.body, event.outlet) == ("NA", "None", "NULL or not", "null")
    assert event.tags == ("NULL",)


@pytest.mark.parametrize("kind", ["article", "question"])
@pytest.mark.parametrize(
    "body",
    [
        *(json.dumps(BODIES[name]) for name in ("wordpress", "editor.js", "prosemirror", "lexical", "slate", "quill")),
        "\\x" + TEXT.encode().hex(),
        base64.b64encode(TEXT.encode()).decode(),
    ],
)
def test_a_body_that_is_stored_in_another_form_is_read(body, kind):
    assert outcome({"body": body}, kind).body == TEXT


def test_base64_may_be_broken_into_lines():
    assert outcome({"body": base64.encodebytes(LONG.encode()).decode()}).body == LONG


@pytest.mark.parametrize(
    "body", [json.dumps({"chunk": TEXT}), "\\x1f8b08000000", base64.b64encode(bytes(range(256))).decode()]
)
def test_a_stored_body_that_cannot_be_read_is_a_bad_record(body):
    error = outcome({"body": body})
    assert (error.reason, "`body`" in str(error)) == ("unread_text", True)


@pytest.mark.parametrize(
    "body",
    [
        '{"code": 401, "text": "You may not do that here"}',
        '{"error": "Something went wrong here"}',
        '{"rendered": "Some words"} is what I get. Why?',
        "\\x41 is which letter?",
        "AbstractSingletonProxyFactoryBean",
        "N" + "o" * 20 + "!",
        "x" * 300,
    ],
)
def test_a_question_that_quotes_json_or_code_stays_as_it_is(body):
    assert outcome({"body": body}, "question").body == body
