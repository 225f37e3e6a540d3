"""Columns give the events that their rows give, one by one, the lenient way."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtone_schemas.errors import BadRecordError
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.column_decoder import Cells, ColumnDecoder
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

TICKET = {"id": "key", "text": ["subject", "details.text", "steps"], "time": "created", "by": "product"}
SETTINGS = Settings(kinds={"ticket": TICKET})
TEXT_COLUMNS = {
    "question": ["title", "body"],
    "article": ["title", "body"],
    "post": ["title", "body"],
    "text": ["title", "subject", "text", "body"],
    "ticket": ["subject", "details", "steps"],
}
OTHER_COLUMNS = ["id", "key", "notes", "product", "content", "headline", "outlet", "claims", "__deleted"]
STRINGS = [
    None, "", " ", "It broke", " It works ", "word", "NULL", "\\N", UNAVAILABLE_VALUE, '{"rendered": "It is here"}',
    "[x] done", "SXQgaXMgc3RvcmVkIGluIGJhc2U2NCwgYXMgeW91IHNlZQ==", "true", "a long text " * 90,
]  # fmt: skip
ODD_VALUES = [7, 1.5, float("nan"), b"It is bytes", ["It is", "a list"], "half \ud83d"]
ROW_COUNT = 4


def columns_of(kind):
    strings = st.lists(st.sampled_from(STRINGS), min_size=ROW_COUNT, max_size=ROW_COUNT)
    anything = st.lists(st.sampled_from(STRINGS + ODD_VALUES), min_size=ROW_COUNT, max_size=ROW_COUNT)
    column = st.one_of(strings, strings, strings, anything)
    texts = st.dictionaries(st.sampled_from(TEXT_COLUMNS[kind]), column, min_size=1)
    others = st.dictionaries(st.sampled_from(OTHER_COLUMNS), column, max_size=1)
    return st.builds(dict.__or__, texts, others)


def comparable(outcome):
    if isinstance(outcome, BadRecordError):
        return outcome.reason
    if type(outcome) is tuple:
        outcome = outcome[0]
    fields = msgspec.structs.asdict(outcome)
    return {name: value or None for name, value in fields.items() if name not in ("id", "time", "by")}


@pytest.mark.parametrize("kind", TEXT_COLUMNS)
@settings(max_examples=80)
@given(data=st.data())
def test_columns_give_what_rows_give(kind, data):
    columns = data.draw(columns_of(kind))
    if "details" in columns:
        columns["details"] = [value and {"text": value} for value in columns["details"]]
    decoder = EventDecoder(SETTINGS.kind(kind))
    expected = map(decoder.decode_or_error, map(Cells(ROW_COUNT, columns).record, range(ROW_COUNT)))

    column_decoder = ColumnDecoder(decoder, needs_whole_events=False)
    wanted = column_decoder.columns_to_read(list(columns), names_with_text=list(columns))
    decoded = column_decoder.decode(Cells(ROW_COUNT, {name: columns[name] for name in columns if name in wanted}))
    assert list(map(comparable, decoded)) == list(map(comparable, expected))


def test_only_the_rows_in_doubt_become_dicts(monkeypatch):
    decoder = EventDecoder(SETTINGS.kind("ticket"))
    batches = []
    decode_batch = decoder.decode_batch
    monkeypatch.setattr(decoder, "decode_batch", lambda records: batches.append(records) or decode_batch(records))
    cells = Cells(2, {"key": [1, 2], "subject": ["Help", "NULL"], "steps": ["Press it", "It works"]})
    cells.columns["product"] = ["a", "b"]
    events = ColumnDecoder(decoder, needs_whole_events=False).decode(cells)
    assert [(event.title, event.body) for event in events] == [("Help", "Press it"), (None, "It works")]
    assert batches == [[cells.record(1)]]
