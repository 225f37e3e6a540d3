import random

import pytest

from subtone_workers.core.drift.tracker import partition_capacity
from tests.support.labels import labeled, stream
from tests.support.monitoring import arrival, run

HISTORY = stream("Post", range(190), shift_on=120)


def alerts_in_one_batch(events):
    alerts = run(map(arrival, events), [100]).alerts
    assert alerts
    return alerts


def test_results_do_not_depend_on_batches_even_with_late_articles():
    draw = random.Random(0)
    arrivals = []
    for number, event in enumerate(stream("Post", range(100), shift_on=60)):
        is_delayed = draw.random() < 0.03
        delay = is_delayed * draw.randrange(200)
        arrivals.append(arrival(event, number + delay))
    arrivals.sort(key=lambda article: article.second)

    whole = run(arrivals, [2000])
    assert [alert.direction for alert in whole.alerts] == ["up"]
    assert 850 < whole.tested < 990
    for _ in range(5):
        cuts = sorted(draw.sample(range(2000), 150))
        batched = run(arrivals, [*cuts, 2000])
        assert batched.alerts == whole.alerts
        assert batched.post.open == whole.post.open


def test_a_history_that_comes_in_any_order_is_not_late():
    events = stream("Post", range(100), shift_on=60)
    expected = alerts_in_one_batch(events)
    random.Random(0).shuffle(events)
    arrivals = [arrival(event, number // 5) for number, event in enumerate(events)]
    assert run(arrivals, range(1, 300)).alerts == expected


def test_junk_names_cannot_grow_the_state_or_push_a_real_outlet_out():
    junk = [labeled(number, 0.5, f"junk {number}") for number in range(3000)]
    result = run(map(arrival, stream("Post", range(3)) + junk), [1], capacity=100)
    assert len(result.tracker.outlets) <= 100
    assert result.post.articles == 30


@pytest.mark.parametrize(("partitions", "capacity"), [(0, 10_000), (1, 10_000), (4, 2750)])
def test_a_partition_has_room_for_more_than_the_average_but_not_for_more_than_all(partitions, capacity):
    assert partition_capacity(10_000, partitions) == capacity


@pytest.mark.parametrize("live_days", [[400], [399.9, 400], [396, 398, 399, 400]])
@pytest.mark.parametrize("pause", [0, 60])
def test_live_articles_before_an_import_make_none_of_it_late(live_days, pause):
    live = [arrival(labeled(f"live {day}", 0.4, day=day)) for day in live_days]
    # The import comes in runs that end in the middle of a day.
    imported = [arrival(event, 100 + pause * (number // 255)) for number, event in enumerate(HISTORY)]
    result = run(live + imported, range(1, 1000, 7))
    assert result.tested + len(result.post.open) == len(HISTORY) + len(live)
    assert len(result.post.open) <= 20 + len(live)
    assert result.alerts == alerts_in_one_batch(HISTORY)


def test_an_article_dated_today_in_the_middle_of_an_import_closes_no_day_still_to_come():
    arrivals = [arrival(event, 60 * (number // 250)) for number, event in enumerate(HISTORY)]
    arrivals.insert(100, arrival(labeled("live", 0.4, day=400)))
    result = run(arrivals, range(1, 1000, 7))
    assert result.tested + len(result.post.open) == len(arrivals)


def test_one_article_far_ahead_closes_all_that_came_before_it():
    earlier = [arrival(event) for event in stream("Post", range(30))]
    far_ahead = arrival(labeled("live", 0.4, day=400), second=50)
    assert run([*earlier, far_ahead], [200]).tested == 300
