"""Streams events through workers and a broker that keep failing, and compares what went in with what came out."""

import argparse
import random
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.rig import Process, Rig, wait_for
from deploy.kafka.broker import LocalKafka
from subtone_schemas.labeled import LabeledEvent

_WORDS = "how why do you think what is the best way to fix my car cat movie love tax visa should would like".split()
_BAD_ONE_IN = 997
_KEYS = 5000
_CODECS = ("none", "gzip", "lz4", "snappy", "zstd")
FAULTS = ("kill_worker", "stop_worker", "restart_broker", "add_worker", "freeze_worker", "kill_broker", "freeze_broker")


@dataclass(frozen=True)
class Outcome:
    events: int
    faults: int
    lost: int
    duplicates: int
    duplicates_that_differ: int
    out_of_order: int
    dead_letters: int

    @property
    def kept_promise(self) -> bool:
        return not (self.lost or self.duplicates_that_differ or self.out_of_order)


class Faults:
    def __init__(self, rig: Rig, kafka: LocalKafka) -> None:
        self._rig, self._kafka = rig, kafka
        self._workers = [self._start() for _ in range(2)]

    def _start(self) -> Process:
        return self._rig.start("worker", "--task", "intent")

    def supervise(self) -> None:
        """Restart workers that ended, as an orchestrator would."""
        self._workers = [each if each.popen.poll() is None else self._start() for each in self._workers]
        wait_for(lambda: all(each.popen.poll() is not None or each.get("/readyz")[0] == 200 for each in self._workers))

    def kill_worker(self) -> None:
        self._workers[0].stop(kill=True)
        self._workers.reverse()

    def stop_worker(self) -> None:
        self._workers.pop(0).stop()
        self._workers = self._workers or [self._start()]

    def add_worker(self) -> None:
        self._workers.append(self._start())

    def freeze_worker(self) -> None:
        # Past its session, so that it wakes up holding partitions that are no longer its own.
        self._workers[-1].popen.send_signal(signal.SIGSTOP)
        time.sleep(10)
        self._workers[-1].popen.send_signal(signal.SIGCONT)

    def restart_broker(self, *, kill: bool = False) -> None:
        self._kafka.stop(kill=kill)
        self._kafka.start()

    def kill_broker(self) -> None:
        self.restart_broker(kill=True)

    def freeze_broker(self) -> None:
        self._kafka.send_signal(signal.SIGSTOP)
        time.sleep(4)
        self._kafka.send_signal(signal.SIGCONT)


def questions(numbers: range) -> Iterator[tuple[str, Any]]:
    draw = random.Random(numbers.start)
    for number in numbers:
        event = {"id": str(number), "title": " ".join(draw.choices(_WORDS, k=draw.randint(4, 40)))}
        yield f"key{number % _KEYS}", event if number % _BAD_ONE_IN else f"broken {number}".encode()


def run(kafka: LocalKafka, rig: Rig, events: int, fault_count: int) -> Outcome:
    topics = rig.topics
    rig.create(topics.questions_raw, topics.questions_labeled, topics.dead_letter, partitions=6)
    faults = Faults(rig, kafka)
    for turn in range(fault_count):
        faults.supervise()
        # Each fault strikes while a burst is being labeled.
        burst = questions(range(events * turn // fault_count, events * (turn + 1) // fault_count))
        labeled = rig.end(topics.questions_labeled)
        options = {"compression_type": _CODECS[turn % len(_CODECS)]}
        sender = threading.Thread(target=rig.send, args=(topics.questions_raw, burst), kwargs=options)
        sender.start()
        wait_for(lambda: rig.end(topics.questions_labeled) > labeled, pause=0.01)  # noqa: B023
        fault = FAULTS[turn % len(FAULTS)]
        print(f"Fault {turn + 1} of {fault_count}: {fault.replace('_', ' ')}", flush=True)
        getattr(faults, fault)()
        sender.join()
    faults.supervise()
    rig.drain(topics.questions_raw, seconds=180)
    return _compare(rig, events, fault_count)


def _compare(rig: Rig, events: int, faults: int) -> Outcome:
    first: dict[int, object] = {}
    newest: dict[object, int] = {}
    duplicates = differing = out_of_order = 0
    for message in rig.read(rig.topics.questions_labeled):
        event = msgspec.json.decode(message.value() or b"", type=LabeledEvent)
        number, content = int(event.id), hash((message.key(), msgspec.json.encode(event.labels)))
        if number in first:
            duplicates, differing = duplicates + 1, differing + (first[number] != content)
        else:
            out_of_order += number < newest.get(message.key(), 0)
            first[number], newest[message.key()] = content, number
    dead = {int((message.value() or b"").split()[1]) for message in rig.read(rig.topics.dead_letter)}
    return Outcome(
        events, faults, len(set(range(events)) - first.keys() - dead), duplicates, differing, out_of_order, len(dead)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=21)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalKafka(Path(folder)) as kafka,
        Rig(kafka.address, Path(folder)) as rig,
    ):
        outcome = run(kafka, rig, options.events, options.faults)
    print(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(outcome).items()))
    sys.exit(not outcome.kept_promise)


if __name__ == "__main__":
    main()
