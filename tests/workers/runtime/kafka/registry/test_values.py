"""All of a record's value comes out as JSON, and none of it is altered."""

import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from subtone_workers.core.decoding.framing import as_json
from tests.support.registry import parse_proto, proto_file

AMOUNT = Decimal("12345678901234567890123456789.10")
MOMENT = datetime(2024, 3, 1, 0, 0, 0, 1, UTC)


def parsed(content):
    return json.loads(as_json(content), parse_float=Decimal)


def test_avro(registry, read):
    def logical(name, base, **more):
        return {"type": base, "logicalType": name, **more}

    cases = {
        "long": ("long", 2**63 - 1, 2**63 - 1),
        "double": ("double", 0.1, Decimal("0.1")),
        "odd": ({"type": "array", "items": "double"}, [math.nan, -math.inf], ["NaN", "-Infinity"]),
        "amount": (logical("decimal", "bytes", precision=38, scale=2), AMOUNT, AMOUNT),
        "bytes": ("bytes", b"\xff\0", "/wA="),
        "nothing": (["null", "string"], None, None),
        "day": (logical("date", "int"), date(2024, 3, 1), "2024-03-01"),
        "at": (
            logical("timestamp-micros", "long"),
            MOMENT,
            "2024-03-01T00:00:00.000001Z",
        ),
        "uuid": (logical("uuid", "string"), UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        "state": ({"type": "enum", "name": "State", "symbols": ["OPEN"]}, "OPEN", "OPEN"),
        "map": ({"type": "map", "values": "long"}, {"é": 1}, {"é": 1}),
    }
    fields = [{"name": name, "type": type} for name, (type, _, _) in cases.items()]
    fields.append({"name": "unsent", "type": "int", "default": 5})
    schema = registry.avro({"type": "record", "name": "All", "fields": fields})
    content = read(schema.framed({name: sent for name, (_, sent, _) in cases.items()}))
    assert parsed(content) == {name: expected for name, (_, _, expected) in cases.items()} | {"unsent": 5}
    assert str(AMOUNT).encode() in as_json(content)


def test_protobuf_scalars_and_their_defaults(registry, read):
    types = {"a_long": "int64", "unsigned": "uint64", "raw": "bytes", "text": "string", "flag": "bool"}
    schema = registry.protobuf(proto_file("All", **types, scores="repeated double"))
    sent = {"a_long": -(2**63), "unsigned": 2**64 - 1, "raw": b"\xff\0", "text": "é", "flag": True}
    content = read(schema.framed(sent | {"scores": [0.1, math.inf]}))
    assert parsed(content) == sent | {"raw": "/wA=", "scores": [Decimal("0.1"), "Infinity"]}
    defaults = {"a_long": 0, "unsigned": 0, "raw": "", "text": "", "flag": False, "scores": []}
    assert parsed(read(schema.framed({}))) == defaults


SHOP = """
name: "shop.proto" package: "shop" syntax: "proto3"
dependency: ["Customer.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
             "google/type/date.proto", "confluent/type/decimal.proto"]
enum_type { name: "State" value { name: "NEW" number: 0 } value { name: "OPEN" number: 1 } }
message_type { name: "First" }
message_type { name: "Support"
  nested_type { name: "Other" }
  nested_type { name: "Ticket"
    field { name: "customer" number: 1 type_name: ".Customer" }
    field { name: "created_at" number: 2 type_name: ".google.protobuf.Timestamp" }
    field { name: "parent" number: 3 type_name: ".google.protobuf.Int64Value" }
    field { name: "due" number: 4 type_name: ".google.type.Date" }
    field { name: "amount" number: 5 type_name: ".confluent.type.Decimal" }
    field { name: "states" number: 6 type_name: ".shop.State" label: LABEL_REPEATED }
    field { name: "links" number: 7 type_name: ".shop.Support.Ticket.LinksEntry" label: LABEL_REPEATED }
    field { name: "phone" number: 8 type: TYPE_STRING oneof_index: 0 }
    field { name: "mail" number: 9 type: TYPE_STRING oneof_index: 0 }
    oneof_decl { name: "contact" }
    nested_type { name: "LinksEntry" options { map_entry: true }
      field { name: "key" number: 1 type: TYPE_INT64 }
      field { name: "value" number: 2 type_name: ".shop.Support.Ticket" }
    }
  }
}
"""


@pytest.mark.parametrize("is_in_header", [False, True])
def test_a_nested_protobuf_message_with_imports(registry, read, is_in_header):
    customer = registry.protobuf(proto_file("Customer", id="int64"))
    schema = registry.protobuf(parse_proto(SHOP), [customer], "shop.Support.Ticket", [1, 1])
    sent = {
        "customer": {"id": 7},
        "created_at": {"seconds": 1709251200, "nanos": 1},
        "parent": {"value": 2**62 + 1},
        "due": {"year": 2024, "month": 3, "day": 1},
        "amount": {"value": (1234567890123456789012345678910).to_bytes(16), "scale": 2},
        "states": [0, 1, 9],
        "links": {4: {}},
        "mail": "",
    }
    content = read(*schema.with_header(sent)) if is_in_header else read(schema.framed(sent))
    assert parsed(content) == {
        "customer": {"id": 7},
        "created_at": "2024-03-01T00:00:00.000000001Z",
        "parent": 2**62 + 1,
        "due": "2024-03-01",
        "amount": AMOUNT,
        "states": ["NEW", "OPEN", 9],
        "links": {"4": {"states": [], "links": {}}},
        "mail": "",
    }


def test_proto2_defaults_and_extensions(registry, read):
    file = parse_proto("""
        name: "old.proto"
        message_type { name: "Old" extension_range { start: 100 end: 200 }
          field { name: "priority" number: 1 type: TYPE_INT32 default_value: "3" }
          field { name: "unset" number: 2 type: TYPE_INT32 }
        }
        extension { name: "added" number: 100 type: TYPE_INT32 extendee: ".Old" }
    """)
    field_100_is_9 = b"\xa0\x06\x09"
    assert read(registry.protobuf(file).framed({}) + field_100_is_9) == {"priority": 3, "[added]": 9}
