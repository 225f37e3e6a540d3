import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.records.enrichment import Enricher

RESULTS = b'{"tags":{"label":"new"}}'
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text('ml"\\{},: é'),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(["ml", "tags", "}"]), values),
    max_leaves=6,
)


@pytest.mark.parametrize(
    "members",
    [
        b'"z":123456789012345678901234567890,"a":1.10,"e":1e400,"n":-0.0,"x":1E+2',
        b'"huge":' + b"9" * 5000 + b',"nan":NaN',
        b'"a":1,"a":2',
        rb'"s":"caf\u00e9 \/ \ud83d", "t":"\"ml\":"',
        b'\r\n  "nested": {"ml": 1},\n  "list": [{"ml": 2}, "ml"]\n',
        b'"nan":NaN,"low":-Infinity,"tab":"a\tb","latin":"caf\xe9","inner":{"ml":1}',
    ],
    ids=["numbers", "huge", "repeated", "escapes", "indented", "lenient"],
)
def test_every_byte_of_the_event_stays(members):
    enriched = Enricher("ml").add(b" {" + members + b"}\n", RESULTS)
    assert enriched == b" {" + members + b',"ml":' + RESULTS + b"}"


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (b'{"ml": null, "n": 1.10}', b'{"ml": OURS, "n": 1.10}'),
        (b'{"n":NaN,"ml":{ }}', b'{"n":NaN,"ml":OURS}'),
        (rb'{"\u006dl":{"tags":"forged"},"n":1.10}', rb'{"\u006dl":OURS,"n":1.10}'),
        (b'{"ml":{"tags":1},"ml":null}', b'{"ml":OURS,"ml":OURS}'),
        (b'{"ml":{"tags":1, "risk": 1.10}}', b'{"ml":{"risk": 1.10,"tags":{"label":"new"}}}'),
        (b'\xef\xbb\xbf{"a":"\xe9"}', b'{"a":"\xe9","ml":OURS}'),
    ],
)
def test_a_field_that_is_there_gains_our_tasks_and_keeps_the_others(event, expected):
    assert Enricher("ml").add(event, RESULTS) == expected.replace(b"OURS", RESULTS)


@pytest.mark.parametrize("value", [b"250", b"0", b'""', b"[]", b"false"])
def test_a_value_of_the_users_own_is_never_overwritten(value):
    with pytest.raises(BadRecordError, match="a value of its own in `ml`") as raised:
        Enricher("ml").add(b'{"text":"milk","ml":%b}' % value, RESULTS)
    assert raised.value.reason == "field_taken"


@given(JSON_VALUES, st.dictionaries(st.sampled_from(["ml", "tags", "é"]), JSON_VALUES), st.sampled_from([None, 2]))
def test_merging_bytes_agrees_with_merging_values(other, earlier, indent):
    event = {"before": other, "é": earlier, "after": other}
    enriched = Enricher("é").add(json.dumps(event, indent=indent, ensure_ascii=bool(indent)).encode(), RESULTS)
    assert json.loads(enriched) == event | {"é": earlier | json.loads(RESULTS)}


def test_no_depth_is_too_great_for_an_event_that_was_read():
    deep = b"[" * 5000 + b"]" * 5000
    assert Enricher("ml").add(b'{"a":%b,"ml":{}}' % deep, RESULTS) == b'{"a":%b,"ml":%b}' % (deep, RESULTS)
