"""The drift test beside river's ADWIN and Page-Hinkley, at an equal rate of false alarms."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from river.drift import ADWIN, PageHinkley

from subtone_workers import Labeler
from subtone_workers.core.drift.detector import Detector
from subtone_workers.core.drift.moments import Floats

# Each of these is a number of articles.
_BEFORE_THE_SHIFT = 500
_AFTER_THE_SHIFT = 600
_DELAY_GOAL = 200
_STABLE_RUN = 25_000
_BUSY_DAY = 300
_AFTER_THE_BUSY_DAY = 20
_FALSE_ALARMS_PER = 50_000

_BISECTIONS = 7
random = np.random.default_rng(0)

DrawDay = Callable[[], Floats]
"""Draws a day's scores."""
Test = Callable[[Floats], bool]
"""Takes a day's scores, and says whether it fired."""
NewTest = Callable[[], Test]


class Trial(NamedTuple):
    """The days before a change, and those after it."""

    before: list[Floats]
    after: list[Floats]


@dataclass(frozen=True)
class Workload:
    """What each test is run on, for one kind of stream."""

    stable_runs: list[list[Floats]]
    shifts: list[Trial]
    busy_days: list[Trial]
    spread: float


@dataclass(frozen=True)
class Peer:
    """One of river's detectors, with the range of the one setting that trades speed for false alarms."""

    name: str
    build: Callable[[float], ADWIN | PageHinkley]
    most_sensitive: float
    least_sensitive: float


_PEERS = [
    Peer("Page-Hinkley", lambda setting: PageHinkley(delta=0.25, alpha=1, threshold=np.exp(setting)), 2.5, 4.5),
    Peer("ADWIN", lambda setting: ADWIN(delta=np.exp(-setting), clock=8), -1, 24),
]


def subtone_test() -> Test:
    detector = Detector()
    day_numbers = count(1)

    def test(scores: Floats) -> bool:
        times = np.full(len(scores), next(day_numbers))
        return detector.update(times, scores) is not None

    return test


def peer_test(peer: Peer, setting: float, spread: float) -> Test:
    """A peer is told the true spread."""
    detector = peer.build(setting)

    def test(scores: Floats) -> bool:
        fired = False
        for score in (scores / spread).tolist():
            detector.update(score)
            fired |= detector.drift_detected
        return fired

    return test


def tune(peer: Peer, workload: Workload, allowed_alarms: int) -> NewTest:
    """Find the peer's most sensitive setting that raises no more false alarms than allowed."""
    too_sensitive = peer.most_sensitive
    acceptable = peer.least_sensitive
    for _ in range(_BISECTIONS):
        middle = (too_sensitive + acceptable) / 2
        if false_alarms(partial(peer_test, peer, middle, workload.spread), workload) > allowed_alarms:
            too_sensitive = middle
        else:
            acceptable = middle
    return partial(peer_test, peer, acceptable, workload.spread)


def false_alarms(new_test: NewTest, workload: Workload) -> int:
    alarms = 0
    for days in workload.stable_runs:
        alarms += sum(map(new_test(), days))
    return alarms


def delay(test: Test, trial: Trial) -> float:
    """Count every article after the change, up to the end of the day on which the test fires."""
    for scores in trial.before:
        test(scores)
    articles = 0
    for scores in trial.after:
        articles += len(scores)
        if test(scores):
            return articles
    return np.inf


def draw_days(draw_day: DrawDay, articles: int) -> list[Floats]:
    """Draw whole days until they hold this many articles."""
    days = []
    while articles > 0:
        scores = draw_day()
        days.append(scores)
        articles -= len(scores)
    return days


def multiply_odds(scores: Floats, factor: float) -> Floats:
    return scores * factor / (scores * factor + 1 - scores)


def half_deviation_factor(sample: Floats, sign: int) -> float:
    """Return the factor on the odds that moves the mean up or down by half a standard deviation."""
    factors = np.exp(sign * np.linspace(0, 4, 400))
    moves = [abs(multiply_odds(sample, factor).mean() - sample.mean()) for factor in factors]
    return float(factors[np.searchsorted(moves, sample.std() / 2)])


def draw_workload(draw_day: DrawDay, stable_articles: int, trials: int) -> Workload:
    stable_runs = [draw_days(draw_day, _STABLE_RUN) for _ in range(stable_articles // _STABLE_RUN)]
    sample = np.concatenate(stable_runs[0])
    up = half_deviation_factor(sample, 1)
    down = half_deviation_factor(sample, -1)

    shifts = []
    for number in range(trials):
        factor = down if number % 2 else up
        before = draw_days(draw_day, _BEFORE_THE_SHIFT)
        after = [multiply_odds(scores, factor) for scores in draw_days(draw_day, _AFTER_THE_SHIFT)]
        shifts.append(Trial(before, after))

    shifted_once = multiply_odds(random.choice(sample, _BUSY_DAY), up)
    busy_day = multiply_odds(shifted_once, up)
    busy_days = []
    for trial in shifts:
        busy_days.append(Trial(trial.before, [busy_day, *draw_days(draw_day, _AFTER_THE_BUSY_DAY)]))
    return Workload(stable_runs, shifts, busy_days, float(sample.std()))


def print_row(stream: str, method: str, new_test: NewTest, workload: Workload, alarm_rate: float) -> None:
    delays = np.array([delay(new_test(), trial) for trial in workload.shifts])
    within_goal = np.mean(delays <= _DELAY_GOAL)
    fires_when_busy = np.mean([delay(new_test(), trial) < np.inf for trial in workload.busy_days])
    figures = f"{alarm_rate:.2f} | {np.median(delays):.0f} | {within_goal:.0%} | {fires_when_busy:.0%}"
    print(f"| {stream} | {method} | {figures} |", flush=True)


def compare(stream: str, draw_day: DrawDay, stable_articles: int, trials: int, with_peers: bool) -> None:
    workload = draw_workload(draw_day, stable_articles, trials)
    our_alarms = false_alarms(subtone_test, workload)
    print_row(stream, "Subtone", subtone_test, workload, our_alarms * _FALSE_ALARMS_PER / stable_articles)
    if not with_peers:
        return
    for peer in _PEERS:
        new_test = tune(peer, workload, our_alarms)
        alarms = false_alarms(new_test, workload)
        print_row(stream, peer.name, new_test, workload, alarms * _FALSE_ALARMS_PER / stable_articles)


def real_days(data: Path) -> dict[str, list[Floats]]:
    """Return each outlet's `hyperpartisan` scores by day, and those of all outlets as if they were one."""
    by_outlet_and_day: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    labeler = Labeler("article", ["hyperpartisan"])
    for path in sorted(data.glob("news_20*")):
        for _, event in labeler.label_file(path):
            if isinstance(event, Exception) or not event.published_at:
                continue
            scores = event.labels["hyperpartisan"].scores
            if scores:
                for outlet in ("All outlets", event.outlet or ""):
                    by_outlet_and_day[outlet][event.published_at].append(scores["hyperpartisan"])

    days_by_outlet = {}
    for outlet, by_day in by_outlet_and_day.items():
        days_by_outlet[outlet] = [np.array(day) for day in by_day.values()]
    return days_by_outlet


def draw_real_day(days: list[Floats], days_in_one: int) -> Floats:
    # Whole days in random order keep the bursts, and lose the true drift of four years.
    chosen = random.integers(len(days), size=days_in_one)
    return np.concatenate([days[index] for index in chosen])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stable", type=int, default=500_000, help="Stable articles for each stream.")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    real = real_days(options.data)
    streams: dict[str, DrawDay] = {
        "Bell-shaped, 10 a day": lambda: random.beta(5, 5, 10),
        "Two-humped, 40 a day": lambda: random.beta(0.5, 0.5, 40),
        "Skewed, 10 a day": lambda: random.beta(1, 6, 10),
        "Shared daily news, 100 a day": lambda: random.normal(random.normal(0.5, 0.02), 0.12, 100).clip(0, 1),
        "Real: all outlets as one": partial(draw_real_day, real["All outlets"], 1),
        "Real: The Hill, five days in one": partial(draw_real_day, real["The Hill"], 5),
        "Real: Reuters, five days in one": partial(draw_real_day, real["Reuters"], 5),
    }
    print("| Scores | Test | False alarms per 50,000 | Median delay | Within 200 | Fires on a busy day |")
    print("|---" * 6 + "|")
    for stream, draw_day in streams.items():
        compare(stream, draw_day, options.stable, options.trials, with_peers=not options.no_peers)


if __name__ == "__main__":
    main()
