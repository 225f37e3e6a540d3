"""Times labeling, archiving and rebuilding real questions on Apache Kafka, at two sizes."""

import argparse
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.common import print_header, print_row, read_gzipped_lines
from benchmarks.rig import Process, Rig, wait_for
from deploy.kafka.broker import LocalKafka

_TASK = "opinion"
_TIMEOUT_SECONDS = 600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--recipe", default="distill", help="Of the rebuild; `cascade` is that of a new task.")
    options = parser.parse_args()
    print_header("Events", "Command", "Seconds", "CPU-seconds", "Peak MB", "Outcome")
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder)) as kafka:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as home, Rig(kafka.address, Path(home)) as rig:
                measure(rig, options.data, size, options.recipe)


def measure(rig: Rig, data: Path, size: int, recipe: str) -> None:
    feedback_count = _send_backlog(rig, data, size)
    worker = rig.start("worker")
    print_row(f"{size:,}", "`worker`", *_time_backlog(worker, size), "")
    # The archiver reads each event twice: raw, and labeled.
    archiver = rig.start("archive", SUBTONE_GROUP=f"{rig.group}-archive")
    print_row(f"{size:,}", "`archive`", *_time_backlog(archiver, 2 * size + feedback_count), "")
    print_row(f"{size:,}", "`rebuild`", *_time_rebuild(rig, recipe))


def _send_backlog(rig: Rig, data: Path, size: int) -> int:
    """Send `size` questions, and the labels of the first ones as feedback. Return how many have feedback."""
    topics = rig.topics
    rig.create(topics.questions_raw, topics.questions_labeled, topics.feedback, topics.dead_letter)
    labeled = read_gzipped_lines(data / "questions_subjectivity.jsonl.gz")
    unlabeled = read_gzipped_lines(data / "questions_unlabelled_reddit.jsonl.gz")
    padding = islice(cycle(unlabeled), size - len(labeled))
    questions = []
    for number, question in enumerate([*labeled, *padding]):
        questions.append((str(number), question | {"id": number, "label": None}))
    rig.send(topics.questions_raw, questions)
    feedback = []
    for number, question in enumerate(labeled):
        feedback.append((None, {"id": number, "task": _TASK, "label": question["label"]}))
    rig.send(topics.feedback, feedback)
    return len(feedback)


def _time_backlog(process: Process, records: int) -> list[str]:
    """Return the seconds, CPU-seconds and memory that a role takes for a backlog, with its start-up left out."""
    process.ready()
    started = time.monotonic()
    cpu_at_start = process.cpu_seconds()
    wait_for(lambda: sum(process.metric("subtone_events_total")) >= records, _TIMEOUT_SECONDS)
    seconds = time.monotonic() - started
    cpu_seconds = process.cpu_seconds() - cpu_at_start
    megabytes = process.megabytes()
    process.stop()
    return [f"{seconds:.1f}", f"{cpu_seconds:.1f}", f"{megabytes:.0f}"]


def _time_rebuild(rig: Rig, recipe: str) -> list[str]:
    """Return a rebuild's seconds, CPU-seconds, memory and outcome."""
    started = time.monotonic()
    rebuild = rig.start("rebuild", "--task", _TASK, "--kind", "question", "--set", f"recipe={recipe}")
    _, _, usage = os.wait4(rebuild.popen.pid, 0)
    seconds = time.monotonic() - started
    cpu_seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / 1024
    return [f"{seconds:.0f}", f"{cpu_seconds:.0f}", f"{megabytes:.0f}", rebuild.log.splitlines()[-1]]


if __name__ == "__main__":
    main()
