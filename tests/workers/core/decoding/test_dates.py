import time

import pytest

from subtone_workers.core.decoding.dates import read_date

SAME_MOMENT = [
    "March 1, 2024 10:00 PM", "March 1st, 2024 at 10 p.m.", "Mar. 1, 2024, 10.00pm", "10:00 PM · Mar 1, 2024",
    "2024-03-01 10:00:00 PM", "2024-03-01 22:00:00 UTC", "2024/03/01 22:00", "2024.03.01 22:00:00",
    "20240301220000", 20240301220000, "202403012200", "20240301220000123", "20240301T220000Z", "20240301230000 +0100",
    "Sat, 02 Mar 2024 00:00:00 CEST", "2 March 2024 05:00 GMT+7", "1 March 2024 17:00 UTC−5",
    "2024-03-02 03:30 GMT+5:30", "2024-03-02 03:30:00 +0530 IST", "Fri Mar 01 22:00:00 +0000 2024",
    "Fri Mar  1 23:00:00 CET 2024", "Fri Mar 01 2024 23:00:00 GMT+0100 (Central European Standard Time)",
    "2024-03-01T23:00:00+01:00[Europe/Paris]", "2024-03-01 17:00 America/New_York", "March 1, 2024 5:00 PM ET",
    "March 1, 2024 5:00PM EST", "Fri, 01 Mar 24 16:00:00 CST", "01/Mar/2024:22:00:00 +0000", "2024-03-01T22:00:00z",
    "Friday, 01-Mar-24 22:00:00 GMT", "2024-03-01 23:00:00.123 +01", 1.7093304e18, b"2024-03-01T22:00:00Z",
    {"$date": {"$numberLong": "1709330400000"}}, {"long": 1709330400000},
]  # fmt: skip
UNCLEAR = [
    "01/02/2024", "01.02.2024 10:00", "1/2/24", "01-Mar-24", "March 2024", "March 1", "March 1 10:00", "2024-03",
    "2024-W09", "10:00 PM", "Friday", "2024-03-01 10:00 IST", "March 1, 2024 10:00 CST", "2024-03-01 10:00 XYZ",
    "2024-03-01 10:00 Mars/Olympus", "2024-03-01 10:00 CET+1", "2024-03-01 10:00 GMT+5.5", "2024-03-01+02:00",
    "2024-03-01 10.30", "March 1, 2024 13:00 AM", "March 1, 2024 10:00 Eastern", "March 1, 2024 EST", "30 Feb 2024",
    "2024/13/01", "20241301103000", "1.70933E+12", 45352, "March 1, 2024 10:00 to March 2, 2024 11:00",
]  # fmt: skip


@pytest.mark.parametrize("written", SAME_MOMENT, ids=str)
def test_a_date_keeps_its_time_of_day_and_its_zone(written):
    assert read_date(written) == "2024-03-01T22:00:00Z"


@pytest.mark.parametrize("written", UNCLEAR)
def test_half_a_date_or_one_with_two_meanings_is_not_read(written):
    assert read_date(written) is None


@pytest.mark.parametrize("written", ["13/02/2024", "02/13/2024", "13.2.2024", 20240213.0, "13 Feb 2024 GMT"])
def test_a_day_that_has_one_meaning_is_read(written):
    assert read_date(written) == "2024-02-13T00:00:00Z"


def test_midnight_and_noon_are_told_apart():
    assert [read_date(f"May 5, 2024 12:30 {half}")[11:16] for half in ("AM", "PM")] == ["00:30", "12:30"]


def test_the_machines_zone_plays_no_part(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        read = [read_date("June 2, 2023 10:00 IST"), read_date("June 2, 2023 10:00")]
    time.tzset()
    assert read == [None, "2023-06-02T10:00:00Z"]
