"""The drift test beside river's ADWIN and Page-Hinkley, at an equal rate of false alarms."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
from river.drift import ADWIN, PageHinkley

from subtone_workers import Labeler
from subtone_workers.core.drift.detector import THRESHOLD, Detector, Floats

_BEFORE, _AFTER, _GOAL = 500, 600, 200
_STABLE_RUN = 25_000
random = np.random.default_rng(0)

Days = Callable[[], Floats]
"""Draws a day's scores."""
Watch = Callable[[Floats], bool]
"""Takes a day's scores, and says whether it fired."""


def ours(threshold: float) -> Watch:
    detector, days = Detector(), count(1)
    return lambda scores: bool(detector.update(np.full(len(scores), next(days)), scores, threshold))


def _river(detector: ADWIN | PageHinkley, spread: float) -> Watch:
    def watch(scores: Floats) -> bool:
        fired = False
        for score in (scores / spread).tolist():
            detector.update(score)
            fired |= detector.drift_detected
        return fired

    return watch


def _until(days: Days, articles: int) -> Iterator[Floats]:
    while articles > 0:
        yield (scores := days())
        articles -= len(scores)


def false_alarms(start: Callable[[], Watch], runs: list[list[Floats]]) -> int:
    return sum(sum(map(start(), run)) for run in runs)


def delay(watch: Watch, before: Iterable[Floats], after: Iterable[Floats]) -> float:
    """Count every article up to the end of the day on which the test fires."""
    for scores in before:
        watch(scores)
    seen = 0
    for scores in after:
        seen += len(scores)
        if watch(scores):
            return seen
    return np.inf


def shifter(sample: Floats, sign: int) -> Callable[[Floats], Floats]:
    """Return a function that adds to the log-odds what moves the mean by half a standard deviation."""

    def move(scores: Floats, factor: float) -> Floats:
        return scores * factor / (scores * factor + 1 - scores)

    factors = np.exp(sign * np.linspace(0, 4, 400))
    moved = [abs(move(sample, factor).mean() - sample.mean()) for factor in factors]
    factor = float(factors[np.searchsorted(moved, sample.std() / 2)])
    return lambda scores: move(scores, factor)


def compare(name: str, days: Days, stable: int, trials: int, peers: bool) -> None:
    runs = [list(_until(days, _STABLE_RUN)) for _ in range(stable // _STABLE_RUN)]
    sample = np.concatenate(runs[0])
    spread, shifts = float(sample.std()), [shifter(sample, sign) for sign in (1, -1)]
    cases = [
        (list(_until(days, _BEFORE)), list(map(shifts[trial % 2], _until(days, _AFTER)))) for trial in range(trials)
    ]
    busy_day = [shifts[0](shifts[0](random.choice(sample, 300)))]
    bursts = [(before, [*busy_day, *_until(days, 20)]) for before, _ in cases]
    allowed = false_alarms(lambda: ours(THRESHOLD), runs)
    # Each peer is told the true spread, and gets its keenest setting that raises no more false alarms than ours.
    methods: dict[str, tuple[Callable[[float], Watch], float, float]] = {
        "Page-Hinkley": (lambda x: _river(PageHinkley(delta=0.25, alpha=1, threshold=np.exp(x)), spread), 2.5, 4.5),
        "ADWIN": (lambda x: _river(ADWIN(delta=np.exp(-x), clock=8), spread), -1, 24),
    }
    starts: dict[str, Callable[[], Watch]] = {"Subtone": lambda: ours(THRESHOLD)}
    for method, (make, keen, dull) in islice(methods.items(), None if peers else 0):
        for _ in range(7):
            middle = (keen + dull) / 2
            too_keen = false_alarms(partial(make, middle), runs) > allowed
            keen, dull = (middle, dull) if too_keen else (keen, middle)
        starts[method] = partial(make, dull)
    for method, start in starts.items():
        delays = np.array([delay(start(), *case) for case in cases])
        alarms = (allowed if method == "Subtone" else false_alarms(start, runs)) * 50_000 / stable
        busy = np.mean([delay(start(), *burst) < np.inf for burst in bursts])
        figures = f"{alarms:.2f} | {np.median(delays):.0f} | {np.mean(delays <= _GOAL):.0%} | {busy:.0%}"
        print(f"| {name} | {method} | {figures} |", flush=True)


def real_days(data: Path) -> dict[str, list[Floats]]:
    """Return each outlet's `hyperpartisan` scores by day, and those of all outlets as if they were one."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    labeler = Labeler("article", ["hyperpartisan"])
    for path in sorted(data.glob("news_20*")):
        for _, event in labeler.label_file(path):
            if not isinstance(event, Exception) and event.published_at and (by := event.labels["hyperpartisan"].scores):
                for outlet in ("All outlets", event.outlet or ""):
                    scores[outlet][event.published_at].append(by["hyperpartisan"])
    return {outlet: [np.array(day) for day in days.values()] for outlet, days in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stable", type=int, default=500_000, help="Stable articles for each stream.")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    real = real_days(options.data)

    def drawn(outlet: str, together: int = 1) -> Days:
        # Whole days in random order keep the bursts, and lose the true drift of four years.
        days = real[outlet]
        return lambda: np.concatenate([days[index] for index in random.integers(len(days), size=together)])

    streams: dict[str, Days] = {
        "Bell-shaped, 10 a day": lambda: random.beta(5, 5, 10),
        "Two-humped, 40 a day": lambda: random.beta(0.5, 0.5, 40),
        "Skewed, 10 a day": lambda: random.beta(1, 6, 10),
        "Shared daily news, 100 a day": lambda: random.normal(random.normal(0.5, 0.02), 0.12, 100).clip(0, 1),
        "Real: all outlets as one": drawn("All outlets"),
        "Real: The Hill, five days in one": drawn("The Hill", 5),
        "Real: Reuters, five days in one": drawn("Reuters", 5),
    }
    print("| Scores | Test | False alarms per 50,000 | Median delay | Within 200 | Fires on a busy day |")
    print("|---" * 6 + "|")
    for name, days in streams.items():
        compare(name, days, options.stable, options.trials, not options.no_peers)


if __name__ == "__main__":
    main()
