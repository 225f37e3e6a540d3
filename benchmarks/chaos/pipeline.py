"""Every role of one deployment, with its topics and its index."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from benchmarks.chaos.fleet import Fleet
from benchmarks.chaos.script import TASKS
from benchmarks.programs import ask
from benchmarks.rig import Rig, wait_for

T = TypeVar("T")
_PATIENCE_SECONDS = 300
_SETTLE_SECONDS = 45
"""The stream plays months in seconds, so after an outage that outlasts `settle_seconds`, whole weeks would be late.
On a busy machine a broker's restart and the rebalance after it can take as long as the default."""
_MARK_SECONDS = 12
"""Twice what a watermark may lag on an idle machine: two seconds until a monitor learns that it has caught up, one
until it says so, two for clocks that differ, and one for rounding."""


class Pipeline:
    def __init__(self, rig: Rig, opensearch: str, partitions: int) -> None:
        self.rig = rig
        rig.environment["SUBTONE_DRIFT__SETTLE_SECONDS"] = str(_SETTLE_SECONDS)
        self.index_url = f"{opensearch}/{rig.group}"
        self.replayed_alerts = f"{rig.topics.alerts}.replayed"
        self._replayed_by_outlet = f"{rig.topics.by_outlet}.replayed"
        rig.run("topics", "--create", "--partitions", str(partitions)).check_returncode()
        rig.create(self.replayed_alerts, self._replayed_by_outlet, partitions=partitions)
        ask(self.index_url, "PUT", {"settings": {"number_of_shards": 2, "number_of_replicas": 0}})
        topics = rig.topics
        raw = [topics.articles_raw, topics.questions_raw]
        labeled = [topics.articles_labeled, topics.questions_labeled]
        tasks = [f"--task={task}" for task in TASKS.values()]
        fleets = [
            Fleet(rig, "worker", ["worker", *tasks], raw),
            Fleet(rig, "archive", ["archive"], [*raw, *labeled, topics.feedback]),
            Fleet(rig, "monitor", ["monitor"], [topics.articles_labeled]),
            Fleet(rig, "index", ["index", "--url", opensearch, "--index", rig.group], [topics.articles_labeled]),
        ]
        self.fleets = {fleet.name: fleet for fleet in fleets}

    def start_replay(self) -> None:
        """Start a monitor that no fault strikes, on the same labeled topic."""
        topics = {"SUBTONE_TOPICS__ALERTS": self.replayed_alerts, "SUBTONE_TOPICS__BY_OUTLET": self._replayed_by_outlet}
        inputs = [self.rig.topics.articles_labeled]
        self.fleets["replay"] = Fleet(self.rig, "replay", ["monitor"], inputs, size=1, environment=topics)
        self.fleets["replay"].supervise()

    def wait(self, condition: Callable[[], T | None], seconds: float = _PATIENCE_SECONDS, pause: float = 0.25) -> T:
        """Wait, and meanwhile replace the processes that have ended."""

        def supervised() -> T | None:
            for fleet in self.fleets.values():
                fleet.supervise()
            return condition()

        return wait_for(supervised, seconds, pause)

    def allow(self, condition: Callable[[], bool], seconds: float) -> None:
        """Give what the roles do in their own time a while to come true."""
        with suppress(TimeoutError):
            self.wait(condition, seconds, pause=2)

    def is_ready(self) -> bool:
        return all(fleet.is_ready() for fleet in self.fleets.values())

    def wait_for_last_alerts(self, labeled_until: float) -> None:
        """The last buckets close some seconds after the last label, whose monotonic time is given."""
        by_outlet = {"monitor": self.rig.topics.by_outlet, "replay": self._replayed_by_outlet}
        for name in by_outlet:
            self.wait(self.fleets[name].is_drained)
        self.wait(lambda: time.monotonic() > labeled_until + _SETTLE_SECONDS + _MARK_SECONDS)
        # These topics never rest, so a monitor is done once it has passed where they end now.
        ends = {name: self.rig.end(topic) for name, topic in by_outlet.items()}

        def have_passed() -> bool:
            for name, topic in by_outlet.items():
                if self.rig.committed(topic, self.fleets[name].group) < ends[name]:
                    return False
            return True

        self.wait(have_passed)
