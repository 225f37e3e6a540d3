import pytest

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.core.records.labeled import labeled_json
from subtone_workers.core.records.record import Record, replay_headers
from subtone_workers.roles.label.outputs import OutputEncoder

HEADERS = [
    [],
    [("Traceparent", b"1"), ("cookie", b"2"), ("tracestate", None)],
    [("traceparent", b"x" * 900_000)],
    replay_headers(Position(1, 0, 2)),
]


@pytest.mark.parametrize("headers", HEADERS)
@pytest.mark.parametrize("enrich", [None, "ml"])
def test_a_record_gives_the_same_output_in_a_plain_batch_as_beside_a_replayed_one(headers, enrich):
    outputs = OutputEncoder(Settings().carry_headers, enrich)
    records = [Record("raw", 0, 7, 5, b"key", b"", headers, "id"), Record("raw", 0, 8, 5, None, b"", [], "id")]
    replayed = Record("raw", 0, 9, 5, b"replayed", b"", HEADERS[3], "id")
    events = [LabeledEvent(name, "question", {}, title="Two\nlines?") for name in "abc"]
    originals = [b'{"n":%d}' % number for number in range(4)]
    plain = outputs.encode(records, originals[1:3], events[:2])
    mixed = outputs.encode([records[1], *records, replayed], originals, [BadRecordError("no_text", ""), *events])
    assert plain.outputs == mixed.outputs[:-1]
    assert len(plain.outputs) == (1 if headers is HEADERS[2] else 2)
    _, value, headers = mixed.outputs[-1]
    assert b'"offset":2,"timestamp":1}' in labeled_json(value, headers)


@pytest.mark.parametrize(
    ("patterns", "carried"),
    [
        ([], ["__key_schema_id"]),
        (["CE_*", "subtone.tenant"], ["ce_type", "subtone.tenant", "__key_schema_id"]),
        (["*", "subtone.labeled"], ["ce_type", "cookie", "__key_schema_id"]),
    ],
)
def test_headers_are_carried_by_name_or_prefix_but_never_those_about_the_inputs_value(patterns, carried):
    names = ["ce_type", "cookie", "subtone.tenant", "subtone.labeled", "__key_schema_id", "__value_schema_id"]
    record = Record("raw", 0, 7, 5, b"key", b"", [(name, b"1") for name in names])
    ((_, _, headers),) = OutputEncoder(patterns).encode([record], [b""], [LabeledEvent("a", "text", {})]).outputs
    assert [name for name, _ in headers] == carried
