import pytest

from subtone_schemas.errors import BadRecordError
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.labeling import label_events

SETTINGS = Settings(
    kinds={"ticket": {"text": "note", "time": "meta.at", "by": "meta.team"}, "post": {"by": "forum"}},
    input={"ticket": {"carry": ["meta.at", "meta.tpyo"]}},
)


def labeled(kind, record):
    (event,) = label_events([], [EventDecoder(SETTINGS.kind(kind)).decode(record)], "now")
    return event


@pytest.mark.parametrize(
    ("team", "group"), [(" Pay  TV", "Pay TV"), (0, "0"), (False, "false"), ({"name": "Web"}, "Web"), ("NULL", None)]
)
def test_the_output_has_the_time_in_utc_and_the_group_as_text(team, group):
    event = labeled("ticket", {"note": "It broke", "meta": {"at": "2024-03-01T10:00:00+02:00", "team": team}})
    assert (event.time, event.by) == ("2024-03-01T08:00:00Z", group)


def test_equal_texts_without_ids_stay_apart_by_their_time_and_group():
    details = [{"at": "2024-03-01", "team": "a"}, {"at": "2024-03-02", "team": "a"}, {"at": "2024-03-01", "team": "b"}]
    assert len({labeled("ticket", {"note": "Thanks", "meta": meta}).id for meta in details}) == 3


def test_an_unclear_time_and_paths_that_no_record_has_are_told():
    decoder = EventDecoder(SETTINGS.kind("ticket"))
    decoder.decode({"note": "It broke", "meta": {"at": "2024-03-01"}})
    decoder.decode({"note": "It broke", "meta": {"at": "01/02/2024"}})
    assert "unclear `meta.at`" in decoder.fields.why_dropped["time"]
    assert decoder.fields.paths_never_found() == ["meta.team", "meta.tpyo"]


def test_a_post_with_a_group_is_still_a_post_and_reads_no_time():
    event = labeled("post", {"body": "I say so", "forum": "chess", "time": "2024-03-01"})
    assert (event.kind, event.time, event.by) == ("post", None, "chess")
    with pytest.raises(BadRecordError, match="each claim"):
        labeled("post", {"body": "I say so", "claims": [[0, 99]]})
