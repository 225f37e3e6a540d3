"""Measures one contender on Kafka: its throughput on a backlog, and then its latency at a steady rate."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from confluent_kafka import OFFSET_END

from benchmarks.common import Record
from benchmarks.rig import Process, Rig, wait_for
from benchmarks.speed.workloads import Workload

_ALL_CORES = sorted(os.sched_getaffinity(0))
_WORKER_CORES = _ALL_CORES[-1:]
BROKER_CORES = _ALL_CORES[:-1] or _WORKER_CORES
_LATENCY_SECONDS = 6
_READER_START_SECONDS = 1.5


@dataclass(frozen=True)
class Contender:
    name: str
    events: int
    arguments: Sequence[str]
    peer_program: Sequence[str] = ()
    """What runs in place of `subtone`. It is also given the broker, the group and the topics as arguments."""
    processes: int = 1
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Figures:
    per_cpu_second: float
    per_second: float
    steady_rate: int
    p50_ms: float
    p99_ms: float
    megabytes: float


class _Progress(NamedTuple):
    events: int
    cpu_seconds: float
    seconds: float


def measure(rig: Rig, workload: Workload, records: Sequence[Record], contender: Contender) -> Figures:
    source = rig.topics.raw(workload.kind)
    sink = rig.topics.labeled(workload.kind)
    rig.create(source, sink, rig.topics.dead_letter)
    rig.send(source, _numbered(records, contender.events))
    workers = _start_on_own_core(rig, contender, source, sink)

    # The first tenth pays for start-up.
    start = _wait_for_output(rig, sink, workers, contender.events // 10)
    end = _wait_for_output(rig, sink, workers, contender.events)
    events = end.events - start.events
    per_second = events / (end.seconds - start.seconds)

    steady_rate = int(min(workload.steady_rate, per_second / 2))
    latencies = _latencies(rig, source, sink, records, steady_rate)
    p50_ms, p99_ms = np.quantile(latencies, [0.5, 0.99])
    megabytes = max(worker.megabytes() for worker in workers)
    rig.admin.delete_topics([source, sink])[sink].result()
    return Figures(
        per_cpu_second=events / (end.cpu_seconds - start.cpu_seconds),
        per_second=per_second,
        steady_rate=steady_rate,
        p50_ms=p50_ms,
        p99_ms=p99_ms,
        megabytes=megabytes,
    )


def _numbered(records: Sequence[Record], count: int) -> Iterator[tuple[str, bytes]]:
    """Yield keys and values, going round the records. An event's number is its key and its id."""
    for number, record in zip(range(count), cycle(records)):
        yield str(number), msgspec.json.encode(record | {"id": str(number)})


def _start_on_own_core(rig: Rig, contender: Contender, source: str, sink: str) -> list[Process]:
    # A child inherits the cores of this process.
    os.sched_setaffinity(0, _WORKER_CORES)
    workers = [_start(rig, contender, source, sink) for _ in range(contender.processes)]
    os.sched_setaffinity(0, BROKER_CORES)
    if len(workers) > 1:
        # On one core they would evict each other's caches, so the second joins the broker.
        for thread in Path(f"/proc/{workers[1].popen.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), BROKER_CORES)
        wait_for(lambda: all(map(_has_taken_events, workers)))
    return workers


def _start(rig: Rig, contender: Contender, source: str, sink: str) -> Process:
    if not contender.peer_program:
        return rig.start(*contender.arguments, **contender.environment)
    broker = rig.environment["SUBTONE_BROKER"]
    return rig.start(*contender.arguments, broker, rig.group, source, sink, program=contender.peer_program)


def _has_taken_events(worker: Process) -> bool:
    return sum(worker.running().metric("subtone_events_total")) > 0


def _wait_for_output(rig: Rig, sink: str, workers: Sequence[Process], wanted: int) -> _Progress:
    def count_if_enough() -> int | None:
        for worker in workers:
            worker.running()
        count = rig.end(sink)
        return count if count >= wanted else None

    events = wait_for(count_if_enough, 120, 0.02)
    cpu_seconds = sum(worker.cpu_seconds() for worker in workers)
    return _Progress(events, cpu_seconds, time.monotonic())


def _latencies(rig: Rig, source: str, sink: str, records: Sequence[Record], rate: int) -> list[float]:
    """Return the milliseconds from when each event was due to be sent until a reader had its label."""
    events = list(_numbered(records, rate * _LATENCY_SECONDS))
    producer = rig.producer(linger_ms=0)
    producer.list_topics(source, 10)
    first_due_at = time.monotonic() + _READER_START_SECONDS

    def due_at(number: int) -> float:
        return first_due_at + number / rate

    def send() -> None:
        for number, (key, value) in enumerate(events):
            time.sleep(max(0, due_at(number) - time.monotonic()))
            producer.produce(source, value, key)
        producer.flush()

    latencies: list[float] = []
    with closing(rig.consumer()) as consumer:
        consumer.assign(rig.partitions(sink, OFFSET_END))
        threading.Thread(target=send).start()
        while len(latencies) < len(events):
            message = consumer.poll(60)
            if message is None:
                raise TimeoutError("labels stopped coming")
            number = int(message.key() or 0)
            latencies.append(1000 * (time.monotonic() - due_at(number)))
    return latencies
