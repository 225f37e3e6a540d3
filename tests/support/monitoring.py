"""Runs a drift tracker on made-up labeled events."""

from collections import deque
from typing import NamedTuple

import msgspec

from subtone_schemas.command_settings import DriftSettings
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.scored import scored_of
from subtone_workers.core.drift.tracker import Arrival, Tracker
from tests.support.labels import START

NOW = int(START.timestamp()) + 400 * 86_400
SETTINGS = DriftSettings()


class Run(NamedTuple):
    tracker: Tracker
    alerts: list

    @property
    def post(self):
        return self.tracker.outlets["post"]

    @property
    def tested(self):
        return self.post.watched["tone", "angry"].count


def arrival(event, second=0):
    outlet = event["outlet"]
    return Arrival(NOW + second, outlet.casefold(), outlet, scored_of(decode_labeled(event), NOW))


def run(arrivals, batch_ends, capacity=SETTINGS.max_outlets):
    """Apply the arrivals in batches that end at these seconds, saving and loading the state in between."""
    waiting = deque(arrivals)
    tracker = Tracker()
    alerts = []
    for end in batch_ends:
        batch = []
        while waiting and waiting[0].second < NOW + end:
            batch.append(waiting.popleft())
        alerts += tracker.update(batch, NOW + end, capacity, SETTINGS).alerts
        tracker = msgspec.msgpack.decode(msgspec.msgpack.encode(tracker), type=Tracker)
    return Run(tracker, alerts)
