import numpy as np
import pytest

from subtone_workers.core.drift.detector import Detector

DAY = 86_400


def find_shifts(days):
    """Feed a detector these days' scores. Days are numbered from 1, and their articles are a second apart."""
    detector = Detector()
    shifts = []
    for day, scores in enumerate(days, 1):
        shift = detector.update(DAY * day + np.arange(len(scores)), scores)
        if shift:
            shifts.append(shift)
    return shifts


def article_number(time, articles_a_day):
    day, second = divmod(time, DAY)
    return articles_a_day * (day - 1) + second


@pytest.mark.parametrize("shape", [(5, 5), (0.5, 0.5), (1, 8)])
def test_stable_scores_of_any_shape_raise_at_most_one_alarm_in_50_000(shape):
    days = np.random.default_rng(0).beta(*shape, (5000, 20))
    assert len(find_shifts(days)) <= 2


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("articles_a_day", [1, 10, 600])
def test_half_a_deviation_is_caught_with_its_direction_and_onset(sign, articles_a_day):
    random = np.random.default_rng(0)
    true_onset = 600
    delays = []
    onset_errors = []
    for _ in range(20):
        scores = random.normal(0.5, 0.1, 1200)
        scores[true_onset:] += sign * 0.05
        shift = find_shifts(scores.reshape(-1, articles_a_day))[0]
        assert np.sign(shift.size) == np.sign(shift.after - shift.before) == sign
        delays.append(article_number(shift.at, articles_a_day) - true_onset)
        onset_errors.append(abs(article_number(shift.onset, articles_a_day) - true_onset))
    assert np.median(delays) < 100
    assert np.mean(np.array(delays) <= 200) >= 0.9
    assert np.median(onset_errors) < 25


@pytest.mark.parametrize("articles_a_day", [2, 20, 80])
def test_one_busy_and_extreme_day_is_no_drift(articles_a_day):
    random = np.random.default_rng(1)
    usual_days = random.normal(0.4, 0.1, (200, articles_a_day))
    busy_day = random.normal(0.9, 0.03, 1000)
    assert not find_shifts([*usual_days[:150], busy_day, *usual_days[150:]])


def test_a_lasting_surge_is_drift():
    random = np.random.default_rng(1)
    usual_days = random.normal(0.4, 0.1, (100, 5))
    surge = random.normal(0.6, 0.1, (10, 100))
    shift = find_shifts([*usual_days, *surge])[0]
    assert 101 < shift.at // DAY <= 105


def test_days_that_share_their_news_are_not_drift():
    random = np.random.default_rng(2)
    day_means = random.normal(0.5, 0.025, (1000, 1))
    days = random.normal(day_means, 0.1, (1000, 100))
    assert len(find_shifts(days)) <= 2


def test_a_shift_is_reported_once_and_so_is_its_end():
    day_means = np.repeat([0.4, 0.55, 0.4], 60)[:, None]
    start, end = find_shifts(np.random.default_rng(3).normal(day_means, 0.1, (180, 10)))
    assert start.size > 0 > end.size


@pytest.mark.parametrize("score", [0.0, 0.37, 1.0])
def test_scores_that_never_vary_are_no_drift(score):
    assert not find_shifts(np.full((300, 10), score))


def test_a_first_day_that_began_late_does_not_make_the_next_one_busy():
    scores = np.random.default_rng(4).normal(0.5, 0.1, 1500)
    scores[800:] += 0.05
    shift = find_shifts([scores[:100], scores[100:]])[0]
    assert 700 < shift.at % DAY < 900


def test_a_difference_between_night_and_day_is_no_drift_and_hides_none():
    days = np.random.default_rng(5).normal(0.5, 0.1, (310, 300))
    days[:, :75] += 0.05
    days[300:] += 0.05
    *false_alarm_days, last_day = [shift.at // DAY for shift in find_shifts(days) if shift.at > 3 * DAY]
    assert len(false_alarm_days) <= 2
    assert last_day in (301, 302)


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0.05, 0.9)])
def test_a_huge_shift_is_caught_within_days(before, after):
    day_means = np.repeat([before, after], [90, 10])[:, None]
    days = np.random.default_rng(6).normal(day_means, 0.005, (100, 10)).clip(0, 1)
    assert 91 < find_shifts(days)[0].at // DAY <= 95
