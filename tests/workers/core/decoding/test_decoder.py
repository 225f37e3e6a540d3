import json

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Answer, Article, event_type
from subtone_workers.core.decoding.shortcut import MAX_RECORD_BYTES
from tests.support.kinds import decoder_of

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "best", "name"]), inner),
    max_leaves=6,
)


def article(record, key=None, **settings):
    raw = record if isinstance(record, bytes) else json.dumps(record).encode()
    return decoder_of("article", **settings).decode(raw, key)[0]


@pytest.mark.parametrize(
    "date",
    ["2024-03-01T12:00:00Z", "2024-03-01 14:00:00+02:00", "2024-03-01T12:00:00.250", "Fri, 01 Mar 2024 07:00:00 -0500",
     1709294400, 1709294400.5, "1709294400", 1709294400000, 1709294400000000],
)  # fmt: skip
def test_dates_in_every_usual_form_are_the_same(date):
    assert article({"title": "A", "published_at": date}).published_at == "2024-03-01T12:00:00Z"


@pytest.mark.parametrize("date", ["01/02/2024", "yesterday", 2024, True, {"day": 1}, "0001-01-01T00:00:00+10:00"])
def test_an_unclear_date_is_dropped_and_not_guessed(date):
    assert article({"title": "A", "published_at": date}).published_at is None


def test_numbers_single_strings_and_paragraph_lists_are_read():
    record = {"id": 12.0, "title": 1984, "body": ["One", "Two"], "authors": "A Writer", "tags": ["x", None, 3]}
    assert article(record) == Article(id="12", title="1984", body="One\nTwo", authors=("A Writer",), tags=("x", "3"))


@pytest.mark.parametrize("date", ["2024/03/01", "March 1, 2024", "1 Mar 2024", "01-Mar-2024"])
def test_typed_dates_that_can_mean_only_one_day_are_read(date):
    assert article({"title": "A", "published_at": date}).published_at == "2024-03-01T00:00:00Z"


@pytest.mark.parametrize(("written", "read"), [({"$oid": "a"}, '{"$oid":"a"}'), (np.int64(3), "3"), (b"\1", "01")])
def test_unusual_ids_still_tell_records_apart(written, read):
    event, _ = decoder_of("article").decode({"id": written, "title": "A"})
    assert event.id == read


def test_answers_may_be_plain_strings():
    event, _ = decoder_of("question").decode({"title": "Why?", "answers": ["So", {"text": "Thus", "best": True}, {}]})
    assert event.answers == (Answer("So"), Answer("Thus", best=True))


@given(st.sampled_from(["article", "question", "post"]), st.data())
def test_no_optional_field_costs_an_event_its_text_and_both_paths_agree(kind, data):
    names = [name for name in event_type(kind).__struct_fields__ if name not in ("body", "claims")]
    record = data.draw(st.dictionaries(st.sampled_from([*names, "other"]), values)) | {"body": "Some text"}
    event, carried = decoder_of(kind, carry=["other"]).decode(json.dumps(record).encode())
    assert event.body == "Some text"
    assert msgspec.json.encode([event, carried])
    assert decoder_of(kind).decode(json.dumps(record).encode())[0].id == event.id


@given(st.binary(max_size=40) | values.map(lambda value: json.dumps(value).encode()))
def test_any_bytes_give_an_event_or_a_bad_record(raw):
    assert isinstance(decoder_of("article").decode_or_error(raw), tuple | BadRecordError)


def test_a_missing_id_is_a_hash_of_the_content_and_the_key_counts_only_when_asked():
    hashed_id = article({"title": "A", "url": ""}, b"key").id
    assert hashed_id == article(b'{"extra": NaN, "title": "A"}').id
    assert hashed_id != article({"title": "B"}).id
    assert article({"id": "1", "title": "A"}, b"key", id_from_key=True).id == "key"


def test_half_an_emoji_a_bom_and_a_stray_byte_in_another_field_are_read():
    assert article(b'\xef\xbb\xbf{"title": "Hi \\ud83d"}').title == "Hi \ufffd"
    assert article(b'{"title": "Hi", "outlet": "caf\xe9"}').title == "Hi"


def test_paths_reach_into_objects_and_lists():
    record = {"head": {"line": "T"}, "blocks": [{"text": "a"}, {"image": 1}, {"text": "b"}], "by": [{"name": "N"}]}
    event = article(record, fields={"title": "head.line", "body": "blocks.text", "authors": "by", "url": "blocks.9.x"})
    assert (event.title, event.body, event.authors, event.url) == ("T", "a\nb", ("N",), None)


def nested(depth):
    return b'{"title": "A", "extra": ' + b"[" * depth + b"]" * depth + b"}"


def test_the_stated_limits_hold():
    assert article(nested(200)).title == "A"
    long_id = json.dumps({"id": "x" * 1025, "title": "A"}).encode()
    decoder = decoder_of("article")
    assert decoder.decode_or_error(nested(100_000)).reason == "too_deep"
    assert decoder.decode_or_error(b" " * (MAX_RECORD_BYTES + 1)).reason == "too_large"
    assert decoder.decode_or_error(b'{"title": " "}').reason == "no_text"
    assert decoder.decode_or_error(long_id).reason == "too_large"


@pytest.mark.parametrize("tags", ["a, b", "a|b", "['a', 'b']", '["a", "b"]', {"b", "a"}, [np.str_("a"), "b"]])
def test_tags_as_people_and_data_frames_write_them(tags):
    ((event, _),) = decoder_of("article").decode_batch([{"id": "x", "title": np.str_("Hi"), "tags": tags}])
    assert msgspec.json.decode(msgspec.json.encode(event)) == {"id": "x", "title": "Hi", "tags": ["a", "b"]}


def test_the_short_way_gives_what_the_long_way_gives():
    records = [{"id": 7, "title": "a"}, {"id": "x", "title": " ", "body": "b"}, {"title": "a"}, {"id": "x"}, [], None]
    records += [
        {"id": "x", "title": "\ud83d"},
        {"id": "x" * 2000, "title": "a"},
        {"id": "x", "title": "a", "published_at": "2024/3/1"},
    ]
    records += [json.dumps(record).encode() for record in records]
    decoder = decoder_of("article")
    assert list(map(repr, decoder.decode_batch(records))) == [
        repr(decoder.decode_or_error(record)) for record in records
    ]


def test_half_an_emoji_as_claims_is_a_bad_record():
    assert decoder_of("post").decode_or_error(rb'{"body": "Text", "claims": "\ud83d"}').reason == "bad_claims"


@pytest.mark.parametrize(("value", "name"), [(None, "null"), ("text", "a string"), (1.5, "a number"), ([], "a list")])
def test_a_record_that_is_no_object_is_named_in_the_words_of_json(value, name):
    with pytest.raises(BadRecordError, match=f"the record is {name}, not a JSON object"):
        article(value)
