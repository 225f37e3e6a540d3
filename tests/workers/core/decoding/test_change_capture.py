import json

import pytest

from subtone_schemas.errors import BadRecordError, Deletion
from tests.support.kinds import decoder_of

ROW = {"id": 7, "title": "Private words"}
FRAME = b"\0\0\0\0\1"


def decoder(unframe=None, **settings):
    return decoder_of("article", unframe, **settings)


def outcome(record, key=None, **settings):
    (from_bytes,) = decoder(**settings).decode_batch([json.dumps(record).encode()], [key])
    (from_mapping,) = decoder(**settings).decode_batch([record], [key])
    assert repr(from_bytes) == repr(from_mapping)
    return from_bytes


@pytest.mark.parametrize(
    ("key", "event_id"),
    [
        (b"a1", "a1"),
        (b'"a1"', "a1"),
        (b"7", 7),
        (b"1.10", "1.10"),
        (b"{not json", "{not json"),
        (b'{"id": 7}', 7),
        (b'{"tenant": 1, "id": 7}', 7),
        (b'{"article_id": 7}', 7),
        (b'{"id": {"long": 7}}', {"long": 7}),
        (b'{"schema": {"type": "struct"}, "payload": {"id": 7}}', 7),
        (b'{"schema": {"type": "string"}, "payload": "a1"}', "a1"),
        (b"Struct{id=7}", 7),
        (rb'{"id": "{\"$oid\" : \"5f\"}"}', {"$oid": "5f"}),
        (rb'{"id": "\"a1\""}', "a1"),
        (b'{"$oid":"5f"}', {"$oid": "5f"}),
        (b'{"site": 1, "page": 2}', {"site": 1, "page": 2}),
    ],
)
def test_a_key_names_the_id_that_its_event_gets(key, event_id):
    assert decoder().likeliest_id(key) == outcome({"id": event_id, "title": "A"})[0].id
    assert outcome(ROW, key, id_from_key=True)[0].id == decoder().likeliest_id(key)


def test_a_key_is_read_by_the_id_mapping_and_may_also_mean_its_own_text():
    assert decoder(fields={"id": "after.guid"}).ids_of_key(b'{"id":1,"guid":"g"}') == ("g", '{"id":1,"guid":"g"}')


@pytest.mark.parametrize("content", [{"id": 7}, 7, "7", b'{"id": 7}'])
def test_a_framed_key_is_read_through_the_registry(content):
    assert decoder(lambda framed: content).likeliest_id(FRAME + b"x") == "7"
    with pytest.raises(BadRecordError, match=r"registry\.url"):
        decoder().likeliest_id(FRAME + b"x")


@pytest.mark.parametrize("fields", [{}, {"id": "after.id", "title": "after.title"}])
@pytest.mark.parametrize(
    "record",
    [
        {"op": "d", "before": ROW, "after": None},
        {"op": "d", "before": {"db.articles.Value": ROW}},
        {"schema": {}, "payload": {"op": "d", "before": ROW, "after": None}},
        {"id": "7", "title": "Private words", "__deleted": "true"},
        {"schema": {}, "payload": ROW | {"__deleted": True}},
    ],
)
def test_a_delete_is_a_deletion_with_an_id_and_no_text(record, fields):
    deletion = outcome(record, fields=fields)
    assert isinstance(deletion, Deletion)
    assert deletion.id == "7"
    assert "Private" not in str(deletion)


def test_a_delete_without_its_row_takes_the_id_from_the_key():
    assert outcome({"op": "d", "before": None}, b'{"id": 7}').id == "7"
    assert outcome({"op": "d", "before": None}).id == ""


@pytest.mark.parametrize(
    "record",
    [
        {"op": "c", "before": None, "after": ROW},
        {"op": "u", "before": {"id": 7, "title": "Old"}, "after": json.dumps(ROW)},
        {"op": "r", "after": {"article_id": 7, "title": "Private words"}},
        {"schema": {}, "payload": {"op": "c", "after": ROW}},
        {"schema": {}, "payload": ROW},
        ROW | {"__deleted": "false"},
        ROW | {"op": "d"},
    ],
)
def test_a_row_is_read_out_of_its_envelope(record):
    event, _ = outcome(record, b'{"article_id": 7}')
    assert (event.id, event.title) == ("7", "Private words")


def test_any_sole_field_names_a_row_without_an_id_only_in_an_envelope():
    assert outcome({"op": "c", "after": {"title": "A"}}, b'{"pk":8}')[0].id == '{"pk":8}'
    assert outcome({"op": "d", "before": None}, b'{"pk":8}').id == '{"pk":8}'
    assert outcome({"__deleted": "true"}, b'{"pk":8}').id == '{"pk":8}'


def test_a_number_as_mongodb_writes_it_is_a_plain_id():
    assert outcome({"id": {"$numberLong": "1"}, "title": "A"})[0].id == "1"


@pytest.mark.parametrize(
    "record",
    [
        ROW | {"__op": "d"},
        {"id": "7", "body": "A b" * 500, "__op": "d"},
        {"id": "7", "body": "A b", "__op": "d"},
        {"schema": None, "payload": None},
    ],
)
def test_other_forms_of_a_delete(record):
    deletion = outcome(record, b'{"id": 7}')
    assert (type(deletion), deletion.id) == (Deletion, "7")


UNAVAILABLE = ROW | {"body": "__debezium_unavailable_value"}


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        ({"op": "u", "after": UNAVAILABLE}, {}),
        ({"op": "u", "after": UNAVAILABLE}, {"title": "after.title", "body": "after.body"}),
        ({"op": "u", "after": ROW | {"content": UNAVAILABLE["body"]}}, {}),
        ({"schema": {}, "payload": UNAVAILABLE | {"__op": "u"}}, {}),
        (UNAVAILABLE | {"__deleted": "false"}, {}),
    ],
)
def test_a_change_without_its_body_does_not_replace_the_record(record, fields):
    error = outcome(record, fields=fields)
    assert (error.reason, "REPLICA IDENTITY FULL" in str(error)) == ("unread_text", True)
    assert outcome(UNAVAILABLE)[0].body is None
