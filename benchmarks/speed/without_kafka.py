"""Compares the Python API and `subtone label` with fastText's batch predict, and times the command's start-up."""

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.common import Record, write_lines
from benchmarks.peer_models import run_fasttext
from benchmarks.rig import SUBTONE
from benchmarks.speed.workloads import TURNS, Workload
from subtone_workers import Labeler

_START_UP_RUNS = 5


class _Duration(NamedTuple):
    cpu_seconds: float
    seconds: float


def compare_throughput(
    workload: Workload, records: Sequence[Record], peer_python: str, fasttext_model: Path, folder: Path
) -> None:
    events = list(records) * (workload.events // len(records))
    events_file = write_lines(folder / "events.jsonl", events)
    fasttext_rates = []
    api_rates = []
    command_rates = []
    for _ in range(TURNS):
        fasttext_rates.append(float(run_fasttext(peer_python, "time", fasttext_model, events_file)))
        api_rates.append(_api_rate(workload, events))
        command = _time_command("label", "--kind", workload.kind, "--task", workload.task, events_file)
        command_rates.append(len(events) / command.cpu_seconds)

    fasttext_rate = median(fasttext_rates)
    print(f"fastText's batch predict: {fasttext_rate:,.0f} per CPU-second")
    our_rates = {"Python API": median(api_rates), "`subtone label`, with start-up and JSON": median(command_rates)}
    for name, rate in our_rates.items():
        print(f"{name}: {rate:,.0f}, or {rate / fasttext_rate:.2f} times as many")


def time_start_up(workload: Workload, record: Record, folder: Path) -> None:
    one_event = write_lines(folder / "one.jsonl", [record])
    print(f"One text: {_median_seconds('label', '--kind', workload.kind, one_event):.2f} s")
    print(f"--help: {_median_seconds('--help'):.2f} s")


def _api_rate(workload: Workload, events: Sequence[Record]) -> float:
    """Return events per CPU-second. Like fastText's, each run has a newly loaded model."""
    labeler = Labeler(workload.kind, [workload.task])
    started = time.process_time()
    labeler.label(events)
    return len(events) / (time.process_time() - started)


def _median_seconds(*arguments: object) -> float:
    return median(_time_command(*arguments).seconds for _ in range(_START_UP_RUNS))


def _time_command(*arguments: object) -> _Duration:
    cpu_at_start = _children_cpu_seconds()
    started = time.monotonic()
    subprocess.run([*SUBTONE, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return _Duration(_children_cpu_seconds() - cpu_at_start, time.monotonic() - started)


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
