import numpy as np
import pytest

from subtone_workers.core.drift.detector import Detector


def shifts(days):
    detector = Detector()
    found = (detector.update(86_400 * day + np.arange(len(scores)), scores) for day, scores in enumerate(days, 1))
    return [shift for shift in found if shift]


@pytest.mark.parametrize("shape", [(5, 5), (0.5, 0.5), (1, 8)])
def test_stable_scores_of_any_shape_raise_at_most_one_alarm_in_50_000(shape):
    assert len(shifts(np.random.default_rng(0).beta(*shape, (5000, 20)))) <= 2


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("each_day", [1, 10, 600])
def test_half_a_deviation_is_caught_with_its_direction_and_onset(sign, each_day):
    random, delays, misses = np.random.default_rng(0), [], []
    for _ in range(20):
        scores = random.normal(0.5, 0.1, 1200) + sign * 0.05 * (np.arange(1200) >= 600)
        shift = shifts(scores.reshape(-1, each_day))[0]
        at, onset = (each_day * (time // 86_400 - 1) + time % 86_400 for time in (shift.at, shift.onset))
        assert np.sign(shift.size) == np.sign(shift.after - shift.before) == sign
        delays.append(at - 600)
        misses.append(abs(onset - 600))
    assert np.median(delays) < 100
    assert np.mean(np.array(delays) <= 200) >= 0.9
    assert np.median(misses) < 25


@pytest.mark.parametrize("each_day", [2, 20, 80])
def test_one_busy_and_extreme_day_is_no_drift(each_day):
    random = np.random.default_rng(1)
    usual = list(random.normal(0.4, 0.1, (200, each_day)))
    assert not shifts([*usual[:150], random.normal(0.9, 0.03, 1000), *usual[150:]])


def test_a_lasting_surge_is_drift():
    random = np.random.default_rng(1)
    found = shifts([*random.normal(0.4, 0.1, (100, 5)), *random.normal(0.6, 0.1, (10, 100))])
    assert 101 < found[0].at // 86_400 <= 105


def test_days_that_share_their_news_are_not_drift():
    random = np.random.default_rng(2)
    days = random.normal(random.normal(0.5, 0.025, (1000, 1)), 0.1, (1000, 100))
    assert len(shifts(days)) <= 2


def test_a_shift_is_reported_once_and_so_is_its_end():
    random = np.random.default_rng(3)
    levels = np.repeat([0.4, 0.55, 0.4], 60)[:, None]
    assert [shift.size > 0 for shift in shifts(random.normal(levels, 0.1, (180, 10)))] == [True, False]


@pytest.mark.parametrize("score", [0.0, 0.37, 1.0])
def test_scores_that_never_vary_are_no_drift(score):
    assert not shifts(np.full((300, 10), score))


def test_a_first_day_that_began_late_does_not_make_the_next_one_busy():
    scores = np.random.default_rng(4).normal(0.5, 0.1, 1500) + 0.05 * (np.arange(1500) >= 800)
    assert 700 < shifts([scores[:100], scores[100:]])[0].at % 86_400 < 900


def test_a_difference_between_night_and_day_is_no_drift_and_hides_none():
    days = np.random.default_rng(5).normal(0.5, 0.1, (310, 300)) + 0.05 * (np.arange(300) < 75)
    days[300:] += 0.05
    *false, last = (shift.at // 86_400 for shift in shifts(days) if shift.at > 3 * 86_400)
    assert len(false) <= 2 and last in (301, 302)


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0.05, 0.9)])
def test_a_huge_shift_is_caught_within_days(before, after):
    days = np.random.default_rng(6).normal(np.repeat([before, after], [90, 10])[:, None], 0.005, (100, 10)).clip(0, 1)
    assert 91 < shifts(days)[0].at // 86_400 <= 95
