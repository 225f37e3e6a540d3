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


def test_the_text_kind_reads_id_and_text_and_has_no_title():
    event, _ = outcome(text_decoder(), {"id": 7, "text": "It broke", "title": "Help", "headline": "Help me at once"})
    assert (event.kind, event.id, event.title, event.body) == ("text", "7", None, "It broke")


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


@pytest.mark.parametrize("value", [None, {"chunk": "Words in an unknown shape"}])
def test_a_record_without_readable_text_names_a_real_setting(value):
    assert "set `text` under [kinds.ticket]" in str(outcome(ticket_decoder(), {"subject": value}))
    assert "set `body` under [input.text.fields]" in str(outcome(text_decoder(), {"text": value}))


def test_a_key_without_the_id_names_the_table_of_id_from_key():
    decoder = ticket_decoder()
    decoder.ids_of_key(b'{"pk": 7}')
    assert "id_from_key = true under [input.ticket]" in decoder.fields.why_dropped["id"]
