import pytest

from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import decode_records, tombstone_headers, tombstone_ids
from tests.support.kinds import decoder_of


def erased_by(key, value=None, **settings):
    """Return the ids that a worker erases, which the readers of its labels must agree with, and what it counted."""
    decoder = decoder_of("article", **settings)
    record = Record("raw", 0, 0, 0, key, value, [])
    (tombstone,) = decode_records(decoder, [record])
    passed_on = Record("labeled", 0, 0, 0, key, None, tombstone_headers(record, tombstone, key))
    assert set(tombstone_ids(passed_on)) == set(tombstone.ids)
    assert all("id_from_key" in why for why in decoder.fields.why_dropped.values())
    return tombstone.ids, decoder.dropped


@pytest.mark.parametrize(
    ("key", "fields"),
    [
        ('{"id":8}', {"id": "wp_id"}),
        ('{"post_id":8}', {"id": "after.id"}),
        ("Struct{id=8}", {"id": "wp_id"}),
        ('{"pk":8}', {}),
        ("Struct{pk=8}", {}),
        ('{"site_id":8,"page":1}', {}),
    ],
)
def test_a_key_with_another_field_erases_no_other_record_and_is_counted(key, fields):
    assert erased_by(key.encode(), fields=fields) == ((key,), {"id": 1})


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        (b'{"WP_ID":8,"id":1}', {"fields": {"id": "after.wp_id"}}),
        (b"Struct{wp_id=8}", {"fields": {"id": "wp_id"}}),
        (b'{"long":8}', {"fields": {"id": "wp_id"}}),
        (b'{"uuid":8}', {}),
        (b'{"_id":{"$numberLong":"8"}}', {}),
        (b'{"pk":8}', {"id_from_key": True}),
    ],
)
def test_a_key_with_the_field_of_the_id_erases_its_record(key, settings):
    ids, dropped = erased_by(key, **settings)
    assert (ids[0], dropped) == ("8", {})


def test_a_wrapped_tombstone_erases_no_other_record():
    value = b'{"schema":null,"payload":null}'
    assert erased_by(b'{"id":8}', value, fields={"id": "wp_id"}) == (('{"id":8}',), {"id": 1})
