"""The faults, and the order in which they strike."""

import math
import os
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from benchmarks.chaos.fleet import Fleet, stop
from benchmarks.rig import Process, wait_for
from deploy.kafka.broker import LocalKafka

ROLES = ("worker", "archive", "monitor", "index")
_ROLE_FAULTS = ("add", "stop", "kill", "freeze")
_SERVER_FREEZE_SECONDS = (2, 10, 17)
"""Brief, past a session, and past the time that the indexer gives a request."""
_TAKEOVER_SECONDS = 2
_DUPLICATES_A_FAULT = 2 * 8192
"""A full batch for each of two workers. The mean in a good run is about a ninth of that."""


class Fault(NamedTuple):
    action: str
    target: str

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


_SERVER_FAULTS = (
    Fault("kill", "broker"),
    Fault("freeze", "opensearch"),
    Fault("restart", "broker"),
    Fault("freeze", "broker"),
)
FAULTS_A_ROUND = len(ROLES) + 1


def duplicate_limit(rounds: Sequence[Sequence[Fault]]) -> int:
    """Return how many duplicate outputs these faults may cause. Only those of a worker or the broker cause any."""
    limit = 0
    for faults in rounds:
        for fault in faults:
            if fault.target in ("worker", "broker"):
                limit += _DUPLICATES_A_FAULT
    return limit


def schedule(count: int) -> list[list[Fault]]:
    """Return rounds of faults that overlap: one for each role, and one for a server. Any kind comes in four rounds."""
    rounds = []
    for turn in range(math.ceil(count / FAULTS_A_ROUND)):
        faults = []
        for place, role in enumerate(ROLES):
            faults.append(Fault(_ROLE_FAULTS[(turn + place) % len(_ROLE_FAULTS)], role))
        # The extra step makes each fault of a role meet each fault of a server.
        faults.append(_SERVER_FAULTS[(turn + turn // len(_ROLE_FAULTS)) % len(_SERVER_FAULTS)])
        rounds.append(faults[: count - turn * FAULTS_A_ROUND])
    return rounds


class Striker:
    """Each fault begins at once, and runs its course in the background."""

    def __init__(self, kafka: LocalKafka, opensearch_pid: int, background: Executor, seed: int) -> None:
        self._kafka = kafka
        self._opensearch_pid = opensearch_pid
        self._background = background
        self._rng = random.Random(seed)
        self._under_way: list[Future[Any]] = []

    def strike_role(self, fault: Fault, fleet: Fleet, victim: Process) -> None:
        if fault.action == "add":
            fleet.add()
        elif fault.action == "freeze":
            fleet.frozen = victim
            self._begin(partial(_freeze_past_session, fleet, victim))
        elif fault.action == "kill":
            fleet.members.remove(victim)
            self._begin(partial(victim.stop, kill=True))
        else:
            fleet.members.remove(victim)
            self._begin(partial(stop, victim))

    def strike_server(self, fault: Fault) -> None:
        if fault.action != "freeze":
            self._begin(partial(self._restart_broker, kill=fault.action == "kill"))
            return
        seconds = self._rng.choice(_SERVER_FREEZE_SECONDS)
        if fault.target == "broker":
            self._begin(partial(_freeze_for, self._kafka.send_signal, seconds))
        else:
            self._begin(partial(_freeze_for, partial(os.kill, self._opensearch_pid), seconds))

    def is_done(self) -> bool:
        while self._under_way and self._under_way[-1].done():
            self._under_way.pop().result()
        return not self._under_way

    def _begin(self, fault: Callable[[], object]) -> None:
        self._under_way.append(self._background.submit(fault))

    def _restart_broker(self, *, kill: bool) -> None:
        self._kafka.stop(kill=kill)
        self._kafka.start()


def _freeze_past_session(fleet: Fleet, victim: Process) -> None:
    """It wakes up holding partitions that another process has worked on since."""
    with _frozen(victim.popen.send_signal):
        wait_for(fleet.has_taken_over, seconds=120, pause=0.5)
        time.sleep(_TAKEOVER_SECONDS)
    fleet.frozen = None


def _freeze_for(send_signal: Callable[[int], None], seconds: float) -> None:
    with _frozen(send_signal):
        time.sleep(seconds)


@contextmanager
def _frozen(send_signal: Callable[[int], None]) -> Iterator[None]:
    send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        send_signal(signal.SIGCONT)
