"""Kinds without a title, and with several body paths."""

import json

import pytest

from subtone_schemas.errors import Deletion
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

TICKET_PATHS = ["subject", "details.description", "steps"]
TICKET = {"key": 7, "subject": "Help", "details": {"description": "It broke"}, "steps": ["Press it", "Wait"]}
TICKET_BODY = "It broke\n\nPress it\nWait"


def ticket_decoder(text=TICKET_PATHS, prefix=""):
    entry = {"id": prefix + "key", "text": [prefix + path for path in text]}
    return EventDecoder(Settings(kinds={"ticket": entry}).kind("ticket"))


def text_decoder():
    return EventDecoder(Settings().kind("text"))


def outcome(decoder, record):
    (decoded,) = decoder.decode_batch([json.dumps(record).encode()])
    return decoded


@pytest.mark.parametrize(
    ("record", "title"),
    [
        ({"text": "It broke", "headline": "Help me at once"}, None),
        ({"title": "Help", "text": "It broke"}, "Help"),
        ({"title": "Help", "body": "It broke"}, "Help"),
        ({"subject": "Help", "body": "It broke"}, "Help"),
        ({"title": "Help", "subject": "Other", "text": "It broke", "body": "Other words"}, "Help"),
        ({"title": "NULL", "subject": "Help", "text": " ", "body": "It broke"}, "Help"),
    ],
)
def test_the_text_kind_reads_a_title_and_a_body_under_either_name(record, title):
    for shape in ({"id": 7} | record, {"op": "c", "after": {"id": 7} | record}):
        decoder = text_decoder()
        event, _ = outcome(decoder, shape)
        assert (event.kind, event.id, event.title, event.body) == ("text", "7", title, "It broke")
        assert decoder.fields.paths_never_found() == []


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"kinds": {"text": {"text": "text"}}}, (None, None)),
        ({"input": {"text": {"fields": {"body": "story"}}}}, ("Help", None)),
        ({"input": {"text": {"fields": {"id": "subject"}}}}, (None, "It broke")),
    ],
)
def test_the_users_paths_leave_no_room_for_a_second_name(settings, expected):
    decoded = outcome(EventDecoder(Settings(**settings).kind("text")), {"subject": "Help", "body": "It broke"})
    if expected == (None, None):
        assert decoded.reason == "no_text"
    else:
        assert (decoded[0].title, decoded[0].body) == expected


@pytest.mark.parametrize("description", [None, "", " ", "NULL"])
def test_a_further_path_is_the_whole_body_where_the_first_is_blank(description):
    event, _ = outcome(ticket_decoder(), {"details": {"description": description}, "steps": "Press it"})
    assert event.body == "Press it"


@pytest.mark.parametrize(
    ("prefix", "record"),
    [
        ("", TICKET),
        ("", TICKET | {"__deleted": "false"}),
        ("", {"op": "c", "after": TICKET}),
        ("", {"schema": {}, "payload": TICKET}),
        ("after.", {"op": "c", "after": TICKET}),
        ("after.", {"op": "u", "after": json.dumps(TICKET)}),
        ("after.", {"schema": {}, "payload": {"op": "c", "after": TICKET}}),
        ("after.", {"schema": {}, "payload": TICKET}),
        ("payload.", {"schema": {}, "payload": TICKET}),
        ("payload.after.", {"schema": {}, "payload": {"op": "c", "after": TICKET}}),
    ],
)
def test_further_paths_are_appended_to_the_body_in_any_envelope(prefix, record):
    decoder = ticket_decoder(prefix=prefix)
    event, _ = outcome(decoder, record)
    assert (event.id, event.title, event.body) == ("7", "Help", TICKET_BODY)
    assert decoder.fields.paths_never_found() == []


@pytest.mark.parametrize("text", [TICKET_PATHS, ["subject"]])
def test_a_delete_names_its_record(text):
    deletion = outcome(ticket_decoder(text), {"op": "d", "before": TICKET, "after": None})
    assert isinstance(deletion, Deletion)
    assert deletion.id == "7"


def test_a_change_that_lacks_a_further_text_does_not_replace_the_record():
    error = outcome(ticket_decoder(), {"op": "u", "after": TICKET | {"steps": UNAVAILABLE_VALUE}})
    assert error.reason == "unread_text"
    assert "`steps`" in str(error)


def test_an_unreadable_further_text_is_reported_under_its_own_path():
    decoder = ticket_decoder()
    outcome(decoder, TICKET | {"steps": {"count": 3}})
    assert decoder.fields.why_dropped == {"body": "has an unreadable `steps`"}


def test_text_that_the_user_listed_is_not_looked_for_elsewhere():
    record = {"subject": "Help", "content": "Some other words", "history": "A long story. " * 30}
    event, _ = outcome(ticket_decoder(["subject", "body"]), record)
    assert event.body is None


def test_columns_of_many_records_are_refused_without_a_title_too():
    error = outcome(text_decoder(), {"id": [1, 2], "text": ["It broke", "It works"]})
    assert "`id` and `text` are columns" in str(error)


@pytest.mark.parametrize(
    "record",
    [
        {"words": "It broke"},
        {"subject": {"chunk": "Words in an unknown shape"}},
        {"subject": "", "history": "A long story. " * 30},
    ],
)
def test_a_record_without_readable_text_names_a_real_setting(record):
    assert "set `text` under [kinds.ticket]" in str(outcome(ticket_decoder(), record))
    assert "set `body` under [input.text.fields]" in str(outcome(text_decoder(), record))


@pytest.mark.parametrize("value", [None, "", " ", "NULL"])
def test_a_blank_text_gets_no_advice_on_settings(value):
    error = outcome(text_decoder(), {"id": 7, "text": value})
    assert (error.reason, str(error)) == ("no_text", "the text is blank in `text`")


def test_a_key_without_the_id_names_the_table_of_id_from_key():
    decoder = ticket_decoder()
    decoder.ids_of_key(b'{"pk": 7}')
    assert "id_from_key = true under [input.ticket]" in decoder.fields.why_dropped["id"]
