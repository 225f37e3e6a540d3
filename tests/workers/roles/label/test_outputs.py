import pytest

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Record, replay_headers
from subtone_workers.roles.label.outputs import OutputEncoder

HEADERS = [
    [],
    [("Traceparent", b"1"), ("cookie", b"2"), ("tracestate", None)],
    [("traceparent", b"x" * 900_000)],
    replay_headers(Position(1, 0, 2)),
]


@pytest.mark.parametrize("headers", HEADERS)
def test_a_record_gives_the_same_output_in_a_plain_batch_as_beside_a_replayed_one(headers):
    outputs = OutputEncoder(Settings().carry_headers)
    records = [Record("raw", 0, 7, 5, b"key", b"", headers, "id"), Record("raw", 0, 8, 5, None, b"", [], "id")]
    replayed = Record("raw", 0, 9, 5, b"replayed", b"", HEADERS[3], "id")
    events = [LabeledEvent(name, "question", {}, title="Two\nlines?") for name in "abc"]
    plain = outputs.encode(records, events[:2])
    mixed = outputs.encode([records[1], *records, replayed], [BadRecordError("no_text", ""), *events])
    assert plain.outputs == mixed.outputs[:-1]
    assert len(plain.outputs) == (1 if headers is HEADERS[2] else 2)
    assert b'"offset":2,"timestamp":1}' in mixed.outputs[-1][1]
