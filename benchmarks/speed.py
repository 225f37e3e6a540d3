"""Subtone beside its peers, end to end on Apache Kafka. Each gets one core, and the broker has the rest."""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from benchmarks.peer_models import PEERS, run_fasttext, train_fasttext, write_lines, write_paper_lstm
from benchmarks.rig import SUBTONE, Process, Rig, wait_for
from deploy.kafka.broker import LocalKafka
from subtone_training.release.starters import public_dataset
from subtone_workers import Labeler

_LATENCY_SECONDS = 6
*_OTHER_CORES, _WORKER_CORE = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Workload:
    kind: str
    task: str
    second_task: str
    file: str
    events: int
    paper_size: int
    paper_events: int
    steady_rate: int


WORKLOADS = (
    Workload("question", "intent", "subjectivity", "questions_intent", 500_000, 200, 3000, 1000),
    Workload("article", "hyperpartisan", "perspective", "news_2019", 30_000, 800, 100, 200),
)


@dataclass(frozen=True)
class Figures:
    per_cpu_second: float
    per_second: float
    steady_rate: int
    p50: float
    p99: float
    megabytes: float


def _numbered(records: list[dict[str, Any]], numbers: range) -> Iterator[tuple[str, bytes]]:
    for number, record in zip(numbers, cycle(records)):
        yield str(number), msgspec.json.encode(record | {"id": str(number)})


def measure(
    rig: Rig, work: Workload, records: list[dict[str, Any]], count: int, start: Callable[[Rig], object]
) -> Figures:
    source, sink = rig.topics.raw(work.kind), rig.topics.labeled(work.kind)
    rig.create(source, sink, rig.topics.dead_letter)
    rig.send(source, _numbered(records, range(count)))
    os.sched_setaffinity(0, [_WORKER_CORE])
    start(rig)
    workers = rig.processes
    os.sched_setaffinity(0, _OTHER_CORES or [_WORKER_CORE])

    def sample(wanted: int) -> tuple[int, float, float]:
        done = wait_for(
            lambda: end if all(map(Process.running, workers)) and (end := rig.end(sink)) >= wanted else None, 120, 0.02
        )
        return done, sum(each.cpu_seconds() for each in workers), time.monotonic()

    if len(workers) > 1:
        # On one core they would evict each other's caches, so the second joins the broker.
        for thread in Path(f"/proc/{workers[1].popen.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), _OTHER_CORES or [_WORKER_CORE])
        wait_for(lambda: all(sum(each.running().metric("subtone_events_total")) for each in workers))
    # The first tenth pays for start-up.
    events, cpu, wall = -np.subtract(sample(count // 10), sample(count))
    rate = int(min(work.steady_rate, events / wall / 2))
    p50, p99 = np.quantile(
        _latencies(rig, source, sink, _numbered(records, range(rate * _LATENCY_SECONDS)), rate), [0.5, 0.99]
    )
    figures = Figures(events / cpu, events / wall, rate, p50, p99, max(each.megabytes() for each in workers))
    rig.admin.delete_topics([source, sink])[sink].result()
    return figures


def _latencies(rig: Rig, source: str, sink: str, records: Iterator[tuple[str, bytes]], rate: int) -> list[float]:
    """Return the milliseconds from when each event was due to be sent until a reader had its label."""
    producer, waiting = rig.producer(linger_ms=0), list(records)
    latencies: list[float] = []
    producer.list_topics(source, 10)
    start = time.monotonic() + 1.5

    def send() -> None:
        for number, (key, value) in enumerate(waiting):
            time.sleep(max(0, start + number / rate - time.monotonic()))
            producer.produce(source, value, key)
        producer.flush()

    with closing(rig.consumer()) as consumer:
        consumer.assign(rig.partitions(sink, -1))
        threading.Thread(target=send).start()
        while len(latencies) < len(waiting):
            if (message := consumer.poll(60)) is None:
                raise TimeoutError("labels stopped coming")
            latencies.append(1000 * (time.monotonic() - start - int(message.key() or 0) / rate))
    return latencies


def compare(address: str, folder: Path, data: Path, python: str, work: Workload, only_text: bool, quick: bool) -> None:
    with gzip.open(data / f"{work.file}.jsonl.gz") as lines:
        dropped = ("label", "answers") if only_text else ("label",)
        records = [{name: value for name, value in json.loads(line).items() if name not in dropped} for line in lines]
    examples = public_dataset(data, work.task)
    fasttext = train_fasttext(python, examples, folder)
    write_paper_lstm(examples, work.paper_size, folder)

    def peer(script: str, *arguments: object) -> Callable[[Rig], Process]:
        def start(rig: Rig) -> Process:
            kafka = (address, rig.group, rig.topics.raw(work.kind), rig.topics.labeled(work.kind))
            return rig.start(*map(str, arguments), *kafka, program=(python, str(PEERS / script)))

        return start

    contenders: dict[str, tuple[int, Callable[[Rig], object]]] = {
        "Quix Streams + fastText": (work.events, peer("quix_fasttext.py", "serve", fasttext)),
        "Subtone": (work.events, lambda rig: rig.start("worker", "--task", work.task)),
        "Subtone, two tasks": (
            work.events,
            lambda rig: rig.start("worker", "--task", work.task, "--task", work.second_task),
        ),
        "Subtone, two workers": (3 * work.events, lambda rig: [rig.start("worker", "--task", work.task) for _ in "ab"]),
        "Plain Faust + NLTK + the paper's LSTM": (work.paper_events, peer("plain_faust.py", folder, work.paper_size)),
    }
    contenders = dict(list(contenders.items())[: 2 if quick else None])
    print(f"\n| {work.kind.title()}s | Per CPU-second | Ratio | Per second | Latency at | p50 ms | p99 ms | Peak MB |")
    print("|---" * 8 + "|")
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    # A shared machine's speed wanders, so the two that matter most take turns, and each shows its middle run.
    for name in (*list(contenders)[:2] * (0 if quick else 2), *contenders):
        with Rig(address, folder) as rig:
            runs[name].append(measure(rig, work, records, *contenders[name]))
    reference = None
    for name, figures in runs.items():
        got = sorted(figures, key=lambda each: each.per_cpu_second)[len(figures) // 2]
        reference = reference or got.per_cpu_second
        rates = f"{got.per_cpu_second:,.0f} | {got.per_cpu_second / reference:.3g} | {got.per_second:,.0f}"
        print(
            f"| {name} | {rates} | {got.steady_rate:,}/s | {got.p50:.0f} | {got.p99:.0f} | {got.megabytes:.0f} |",
            flush=True,
        )
    turns = zip(*list(runs.values())[:2], strict=True)
    print("\nThe ratio in each turn:", *(f"{ours.per_cpu_second / peer.per_cpu_second:.2f}" for peer, ours in turns))
    _compare_without_kafka(python, fasttext, work, records * (work.events // len(records)), folder)


def _compare_without_kafka(
    python: str, fasttext: Path, work: Workload, records: list[dict[str, Any]], folder: Path
) -> None:
    theirs = float(run_fasttext(python, "time", fasttext, write_lines(folder / "events.jsonl", records)))
    labeler, start = Labeler(work.kind, [work.task]), time.process_time()
    labeler.label(records)
    ours = len(records) / (time.process_time() - start)
    label = ("label", "--kind", work.kind, "--task", work.task)
    command = len(records) / _run(*label, folder / "events.jsonl")[0]
    print(f"fastText's batch predict: {theirs:,.0f} per CPU-second")
    for name, rate in {"Python API": ours, "`subtone label`, with start-up and JSON": command}.items():
        print(f"{name}: {rate:,.0f}, or {rate / theirs:.2f} times as many")
    one = write_lines(folder / "one.jsonl", records[:1])
    for name, arguments in {"One text": (*label[:3], one), "--help": ("--help",)}.items():
        print(f"{name}: {np.median([_run(*arguments)[1] for _ in range(5)]):.2f} s")


def _run(*arguments: object) -> tuple[float, float]:
    """Return a command's CPU-seconds, and its seconds."""
    before, start = os.times(), time.monotonic()
    subprocess.run([*SUBTONE, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--kind", choices=[work.kind for work in WORKLOADS])
    parser.add_argument("--with-answers", action="store_true", help="Leave the answers in the questions.")
    parser.add_argument("--quick", action="store_true", help="Only the fastest peer, and one task.")
    options = parser.parse_args()
    os.sched_setaffinity(0, _OTHER_CORES or [_WORKER_CORE])
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder)) as kafka:
        os.environ["SUBTONE_HOME"] = folder
        for work in (work for work in WORKLOADS if options.kind in (None, work.kind)):
            compare(
                kafka.address,
                Path(folder),
                options.data,
                options.peer_python,
                work,
                not options.with_answers,
                options.quick,
            )


if __name__ == "__main__":
    main()
