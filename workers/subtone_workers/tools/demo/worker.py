"""The demo's worker: a real one in a process of its own, which gets records and returns labels through the broker."""

import logging
import multiprocessing
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.process import BaseProcess

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Outgoing, Record
from subtone_workers.runtime.kafka.publisher import publisher
from subtone_workers.runtime.kafka.reading import Reader, reader

_WAITING_SECONDS = 60
_POLL_MILLISECONDS = 200
_STOPPING_SECONDS = 3
# The embedded broker drops old records, so little may be waiting at a time.
_MAX_BYTES_IN_FLIGHT = 2**20
_MAX_RECORDS_IN_FLIGHT = 1000


class DemoWorker:
    def __init__(self, settings: Settings, process: BaseProcess) -> None:
        self._settings = settings
        self._process = process
        self._sizes_in_flight: deque[int] = deque()

    def label(self, kind: Kind, records: Iterable[Outgoing]) -> Iterator[LabeledEvent]:
        """Publish the records, and yield the labeled events as they come back."""
        with reader(self._settings, kind.output, from_end=True) as outputs, publisher(self._settings) as sender:
            for record in records:
                sender.send(kind.topics[0], record)
                _, value, _ = record
                self._sizes_in_flight.append(len(value or b""))
                while self._is_too_much_in_flight():
                    yield from self._receive(outputs)
            sender.confirm()
            while self._sizes_in_flight:
                yield from self._receive(outputs)

    def _is_too_much_in_flight(self) -> bool:
        sizes = self._sizes_in_flight
        return len(sizes) > _MAX_RECORDS_IN_FLIGHT or sum(sizes) > _MAX_BYTES_IN_FLIGHT

    def _receive(self, outputs: Reader) -> Iterator[LabeledEvent]:
        records = self._wait_for_records(outputs)
        for record in records[: len(self._sizes_in_flight)]:
            self._sizes_in_flight.popleft()
            yield msgspec.json.decode(record.value or b"", type=LabeledEvent)

    def _wait_for_records(self, outputs: Reader) -> Sequence[Record]:
        deadline = time.monotonic() + _WAITING_SECONDS
        while True:
            records = outputs.poll(_POLL_MILLISECONDS)
            if records:
                return records
            if not self._process.is_alive() or time.monotonic() > deadline:
                raise SubtoneError("the demo's worker published no labels")


@contextmanager
def running_worker(settings: Settings, tasks: list[str]) -> Iterator[DemoWorker]:
    process = multiprocessing.get_context("spawn").Process(target=_run_worker, args=(settings, tasks), daemon=True)
    process.start()
    try:
        yield DemoWorker(settings, process)
    finally:
        process.terminate()
        process.join(_STOPPING_SECONDS)
        process.kill()


def _run_worker(settings: Settings, tasks: list[str]) -> None:
    # Only the worker's process needs Faust.
    from subtone_workers.roles.label.worker import make_worker
    from subtone_workers.runtime.process import run_role

    logging.basicConfig(level=logging.ERROR, format="worker: %(message)s")
    run_role(make_worker(settings, tasks), settings)
