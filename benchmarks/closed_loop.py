"""Times labeling, archiving and rebuilding real questions on Apache Kafka, at two sizes."""

import argparse
import gzip
import json
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.rig import Process, Rig, wait_for
from deploy.kafka.broker import LocalKafka


def _read(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def _catch_up(process: Process, records: int) -> str:
    """Return the time and memory that a role takes for a backlog, with its start-up left out."""
    process.ready()
    started, cpu = time.monotonic(), process.cpu_seconds()
    wait_for(lambda: sum(process.metric("subtone_events_total")) >= records, 600)
    figures = f"{time.monotonic() - started:.1f} | {process.cpu_seconds() - cpu:.1f} | {process.megabytes():.0f}"
    process.stop()
    return figures


def measure(rig: Rig, data: Path, size: int) -> None:
    topics = rig.topics
    rig.create(topics.questions_raw, topics.questions_labeled, topics.feedback, topics.dead_letter)
    labeled, others = (
        _read(data / "questions_subjectivity.jsonl.gz"),
        _read(data / "questions_unlabelled_reddit.jsonl.gz"),
    )
    events = [*labeled, *islice(cycle(others), size - len(labeled))]
    rig.send(
        topics.questions_raw,
        ((str(number), each | {"id": number, "label": None}) for number, each in enumerate(events)),
    )
    rig.send(
        topics.feedback,
        ((None, {"id": number, "task": "opinion", "label": each["label"]}) for number, each in enumerate(labeled)),
    )
    print(f"| {size:,} | `worker` | {_catch_up(rig.start('worker'), size)} | |")
    archiver = rig.start("archive", SUBTONE_GROUP=f"{rig.group}-archive")
    print(f"| {size:,} | `archive` | {_catch_up(archiver, 2 * size + len(labeled))} | |", flush=True)
    started = time.monotonic()
    rebuild = rig.start("rebuild", "--task", "opinion", "--kind", "question")
    usage = os.wait4(rebuild.popen.pid, 0)[2]
    figures = f"{time.monotonic() - started:.0f} | {usage.ru_utime + usage.ru_stime:.0f} | {usage.ru_maxrss / 1024:.0f}"
    print(f"| {size:,} | `rebuild` | {figures} | {rebuild.log.splitlines()[-1]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 200_000])
    options = parser.parse_args()
    print("| Events | Command | Seconds | CPU-seconds | Peak MB | Outcome |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder)) as kafka:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as home, Rig(kafka.address, Path(home)) as rig:
                measure(rig, options.data, size)


if __name__ == "__main__":
    main()
