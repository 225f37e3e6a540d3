"""Plays one round: a burst of events, and the faults that strike while it is worked on."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import partial

from benchmarks.chaos.faults import ROLES, Fault, Striker
from benchmarks.chaos.feed import Feed
from benchmarks.chaos.pipeline import Pipeline
from benchmarks.chaos.script import Script
from benchmarks.rig import Process

_LATE_DOCUMENT_ONE_IN = 50


class Stage:
    """A fault strikes while its target is taking records: a role in a burst's first half, a server in the second."""

    def __init__(self, script: Script, pipeline: Pipeline, striker: Striker, background: Executor) -> None:
        self._script = script
        self._pipeline = pipeline
        self._striker = striker
        self._background = background
        self._feed = Feed(pipeline.rig, script, pipeline.index_url)

    def play(self, numbers: range, faults: Sequence[Fault]) -> None:
        articles = self._script.articles(numbers)
        late = articles[::_LATE_DOCUMENT_ONE_IN]
        self._feed.add_documents(sorted(set(articles) - set(late)))
        half = len(numbers) // 2
        role_faults = [fault for fault in faults if fault.target in ROLES]
        server_faults = [fault for fault in faults if fault.target not in ROLES]
        self._finish(self._strike_roles(numbers[:half], role_faults))
        self._finish(self._strike_server(numbers[half:], server_faults))
        self._pipeline.wait(self._striker.is_done)
        self._feed.add_documents(late)
        self._pipeline.wait(self._pipeline.fleets["worker"].is_drained)

    def _strike_roles(self, numbers: range, faults: Sequence[Fault]) -> Future[None]:
        fleets = self._pipeline.fleets
        pending = {fault: fleets[fault.target].watch() for fault in faults}
        sending = self._begin_sending(numbers)

        def have_all_struck() -> bool:
            for fault, busy_process in list(pending.items()):
                victim = busy_process()
                if victim:
                    self._striker.strike_role(fault, fleets[fault.target], victim)
                    del pending[fault]
            return not pending

        self._pipeline.wait(have_all_struck, pause=0.05)
        return sending

    def _strike_server(self, numbers: range, faults: Sequence[Fault]) -> Future[None]:
        watches = {role: self._pipeline.fleets[role].watch() for role in ROLES}
        sending = self._begin_sending(numbers)
        for fault in faults:
            if fault.target == "opensearch":
                clients = [watches["index"]]
            else:
                clients = list(watches.values())
            self._pipeline.wait(partial(_is_any_busy, clients), pause=0.05)
            self._striker.strike_server(fault)
        return sending

    def _begin_sending(self, numbers: range) -> Future[None]:
        """Return in mid-flow, when the roles hold more than their first few records."""
        sending = self._background.submit(self._feed.send, numbers)
        midway = numbers.start + len(numbers) // 2
        self._pipeline.wait(lambda: self._feed.sent > midway or sending.done(), pause=0.02)
        return sending

    def _finish(self, sending: Future[None]) -> None:
        self._pipeline.wait(sending.done, pause=0.05)
        sending.result()


def _is_any_busy(watches: Sequence[Callable[[], Process | None]]) -> bool:
    return any(busy_process() for busy_process in watches)
