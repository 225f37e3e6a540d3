import random

import msgspec
import pytest

from subtone_schemas.features import DriftSettings
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.points import scored_of
from subtone_workers.core.drift.tracker import Outlet, Tracker
from subtone_workers.roles.monitor.role import Monitor
from subtone_workers.runtime.state.merge import Marks, Merge, Routed
from tests.support.labels import START, labeled, stream

NOW = int(START.timestamp()) + 400 * 86_400
DRIFT = DriftSettings()


def routed(event, second):
    item = msgspec.msgpack.encode((event["outlet"], scored_of(decode_labeled(event), NOW)))
    return Routed(0, (0, 0), 1000 * (NOW + second), event["outlet"].casefold(), item)


def run(items, ticks, **drift):
    """Apply items in the batches that these seconds cut, saving and loading the state in between."""
    monitor, tracker, alerts = Monitor(Settings(drift=drift)), Tracker(), []
    for start, end in zip([0, *ticks], ticks, strict=False):
        batch = [each for each in items if NOW + start <= each.arrival // 1000 < NOW + end]
        alerts += [msgspec.json.decode(value) for _, value, _ in monitor.apply(tracker, batch, NOW + end)[0]]
        tracker = msgspec.msgpack.decode(msgspec.msgpack.encode(tracker), type=Tracker)
    return tracker, alerts


def add(outlet, event, second=0):
    return outlet.add(scored_of(decode_labeled(event), NOW)[0], NOW + second, DRIFT)


def test_a_bucket_closes_once_the_watermark_has_passed_it_and_it_has_settled():
    outlet = Outlet("Post")
    assert [add(outlet, labeled(name, 0.5, day=day)) for name, day in (("a", 0.5), ("b", 1.2))] == ["counted"] * 2
    outlet.close(NOW + 100, DRIFT)
    assert add(outlet, labeled("c", 0.5, day=1.3), 100) == add(outlet, labeled("d", 0.5, day=0.1), 110) == "counted"
    outlet.close(NOW + 129, DRIFT)
    assert not outlet.watched
    outlet.close(NOW + 130, DRIFT)
    assert outlet.watched["tone", "angry"].count == 2
    assert add(outlet, labeled("e", 0.5, day=0.9), 131) == "late"


@pytest.mark.parametrize("day", [None, 402, 9000, -18_262])
def test_a_missing_future_or_placeholder_date_moves_nothing(day):
    outlet = Outlet("Post")
    assert add(outlet, labeled("a", 0.5, day=day)) == "undated"
    assert not outlet.open and not outlet.newest


def test_the_latest_version_of_an_article_counts_once():
    outlet = Outlet("Post")
    versions = [labeled("a", 0.2, offset=1), labeled("a", 0.9, day=1, offset=5), labeled("a", 0.2, offset=1)]
    assert [add(outlet, each) for each in versions] == ["counted", "repeat", "repeat"]
    assert [each.scores for each in outlet.open.values()] == [{"angry": 0.9}]
    assert add(outlet, labeled("a", None, offset=6)) == "unscored"
    assert not outlet.open


def test_results_do_not_depend_on_batches_even_with_late_articles():
    draw, events = random.Random(0), stream("Post", range(100), shift_on=60)
    seconds = [number + (draw.random() < 0.03) * draw.randrange(200) for number in range(len(events))]
    items = sorted(map(routed, events, seconds), key=lambda each: each.arrival)
    whole, alerts = run(items, [2000])
    assert [alert["direction"] for alert in alerts] == ["up"]
    assert 850 < whole.outlets["post"].watched["tone", "angry"].count < 990
    for _ in range(5):
        tracker, again = run(items, [*sorted(draw.sample(range(2000), 150)), 2000])
        assert again == alerts
        assert tracker.outlets["post"].open == whole.outlets["post"].open


def test_a_history_that_comes_in_any_order_is_not_late():
    events = stream("Post", range(100), shift_on=60)
    expected = run([routed(event, 0) for event in events], [100])[1]
    random.Random(0).shuffle(events)
    assert run([routed(event, number // 5) for number, event in enumerate(events)], range(1, 300))[1] == expected != []


def test_junk_names_cannot_grow_the_state_or_push_a_real_outlet_out():
    junk = [labeled(number, 0.5, f"junk {number}") for number in range(3000)]
    tracker, _ = run([routed(event, 0) for event in (*stream("Post", range(3)), *junk)], [1], max_outlets=100)
    assert len(tracker.outlets) <= 100
    assert tracker.outlets["post"].articles == 30


def test_merge_waits_for_every_partition_drops_repeats_and_restores_the_order():
    merge = Merge()
    for partition, offset, arrival in [(1, 0, 2000), (1, 1, 4000), (0, 7, 1000), (1, 0, 2000), (1, 1, 4000)]:
        merge.add(Routed(partition, (offset, 0), arrival, "key", b""))
    merge.mark(Marks(2, {1: 9000}))
    assert merge.release() == []
    merge.mark(Marks(2, {0: 3000, 1: 0}))
    assert [each.arrival for each in merge.release()] == [1000, 2000]
    merge.add(Routed(1, (0, 0), 5000, "from a topic that was made anew", b""))
    merge.mark(Marks(2, {0: 9000}))
    assert [each.arrival for each in merge.release()] == [4000, 5000]


@pytest.mark.parametrize("live_days", [[400], [399.9, 400], [396, 398, 399, 400]])
@pytest.mark.parametrize("pause", [0, 60])
def test_live_articles_before_an_import_make_none_of_it_late(live_days, pause):
    history = stream("Post", range(190), shift_on=120)
    expected = run([routed(event, 0) for event in history], [100])[1]
    items = [routed(labeled(f"live {day}", 0.4, day=day), 0) for day in live_days]
    # The import comes in runs that end in the middle of a day.
    items += [routed(event, 100 + pause * (number // 255)) for number, event in enumerate(history)]
    tracker, alerts = run(items, range(1, 1000, 7))
    outlet = tracker.outlets["post"]
    assert outlet.watched["tone", "angry"].count + len(outlet.open) == 1900 + len(live_days)
    assert len(outlet.open) <= 20 + len(live_days)
    assert alerts == expected != []


def test_an_article_dated_today_in_the_middle_of_an_import_closes_no_day_still_to_come():
    history = stream("Post", range(190), shift_on=120)
    items = [routed(event, 60 * (number // 250)) for number, event in enumerate(history)]
    items.insert(100, routed(labeled("live", 0.4, day=400), 0))
    outlet = run(items, range(1, 1000, 7))[0].outlets["post"]
    assert outlet.watched["tone", "angry"].count + len(outlet.open) == 1901


def test_one_article_far_ahead_closes_all_that_came_before_it():
    items = [routed(event, 0) for event in stream("Post", range(30))]
    outlet = run([*items, routed(labeled("live", 0.4, day=400), 50)], [200])[0].outlets["post"]
    assert outlet.watched["tone", "angry"].count == 300
