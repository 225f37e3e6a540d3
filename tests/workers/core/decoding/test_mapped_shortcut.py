import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

KINDS = Settings(
    kinds={
        "review": {"text": ["subject", "text"]},
        "ticket": {"id": "key", "text": ["subject", "text", "steps"]},
        "note": {"text": "body"},
        "call": {"text": "text", "time": "at", "by": "team"},
    }
)
KIND_NAMES = ["text", "review", "ticket", "note", "call"]
USUAL_TEXTS = ["It broke", "word", "你好", "[urgent] It broke"]
ODD_VALUES = [
    None, "", " ", "NULL", "\\N", UNAVAILABLE_VALUE, 0, 7, 2**70, 7.0, True, "\ufffd", "half \ud83d", "x" * 1025,
    "SXQgYnJva2Ugd2hlbiBJIHByZXNzZWQgdGhlIGJ1dHRvbg==", '{"rendered": "It broke"}', ["One two", "Three four"],
    {"string": "It broke"}, "A long text that might be the body. " * 9, "d", "true", {"__deleted": "true", "id": 1},
    "2024-03-01 10:00", 1709251260000,
]  # fmt: skip
OUR_NAMES = ["id", "key", "subject", "text", "steps", "body", "at", "team"]
OTHER_NAMES = ["label", "ID", "title", "content", "op", "before", "after", "payload", "__op", "__deleted"]


@st.composite
def records(draw):
    """A usual record with up to two odd fields, since one with more would hardly ever take the shortcut."""
    record = draw(st.dictionaries(st.sampled_from(OUR_NAMES), st.sampled_from(USUAL_TEXTS), min_size=2))
    record |= draw(st.dictionaries(st.sampled_from(OUR_NAMES + OTHER_NAMES), st.sampled_from(ODD_VALUES), max_size=2))
    if draw(st.booleans()):
        return record
    return json.dumps(record).encode()


def assert_both_ways_agree(kind_name, batch):
    short = EventDecoder(KINDS.kind(kind_name))
    lenient = short.copy_without_counts()
    assert repr(short.decode_batch(batch)) == repr([lenient.decode_or_error(record) for record in batch])
    assert short.fields.why_dropped == lenient.fields.why_dropped
    assert short.dropped == lenient.dropped
    assert short.fields.paths_never_found() == lenient.fields.paths_never_found()


@settings(max_examples=200)
@given(st.lists(records(), min_size=1, max_size=4))
def test_the_shortcut_gives_the_lenient_ways_events_errors_and_warnings(batch):
    for kind_name in KIND_NAMES:
        assert_both_ways_agree(kind_name, batch)


@pytest.mark.parametrize("kind_name", KIND_NAMES)
def test_each_odd_value_in_each_field_is_read_as_the_lenient_way_reads_it(kind_name):
    usual = {"subject": "Help", "text": "It broke", "body": "It broke"}
    for name in OUR_NAMES + OTHER_NAMES:
        for value in ODD_VALUES:
            record = usual | {name: value}
            assert_both_ways_agree(kind_name, [record, json.dumps(record).encode()])


@pytest.mark.parametrize(
    "record",
    [
        {"text": "It broke", "op": "d", "before": {"id": 1, "__deleted": "true"}},
        {"id": np.int64(3), "text": np.str_("It broke")},
        {"text": "It broke", 3: "a key that is no string"},
        '{"id": 1, "text": "It \ufffd broke", "label": "caf'.encode() + b'\xe9"}',
        b'{"text": "It broke", "caf\xe9": 1}',
        b'\xef\xbb\xbf{"text": "It broke"}',
        None,
    ],
)
def test_records_that_only_look_plain(record):
    assert_both_ways_agree("text", [record])


@pytest.mark.parametrize("kind_name", KIND_NAMES)
@pytest.mark.parametrize(
    "extra", [{}, {"id": 7, "key": 7}, {"label": "a", "at": "2024-03-01", "team": 7}, {"id": "x", "labels": ["a", "b"]}]
)
def test_usual_records_take_the_shortcut_with_or_without_an_id_and_gold_columns(kind_name, extra):
    decoder = EventDecoder(KINDS.kind(kind_name))
    decoder.decode_or_error = lambda record, key: pytest.fail("it went the lenient way")
    record = {decoder.kind.paths["body"]: "It broke", "subject": "Help"} | extra
    assert [event.body for event, _ in decoder.decode_batch([record, json.dumps(record).encode()])] == ["It broke"] * 2
