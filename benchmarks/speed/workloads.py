"""The events and tasks on which speed is measured."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import Record, read_gzipped_lines

TURNS = 3
"""A shared machine's speed wanders, so Subtone and fastText take turns, and each shows its middle run."""


@dataclass(frozen=True)
class Workload:
    kind: str
    task: str
    second_task: str
    file: str
    events: int
    paper_size: int
    """The width and the cutoff of the paper's LSTM."""
    paper_events: int
    steady_rate: int
    """The events a second at which latency is measured."""

    def records(self, data: Path, *, with_answers: bool) -> list[Record]:
        records = read_gzipped_lines(data / f"{self.file}.jsonl.gz")
        for record in records:
            record.pop("label", None)
            if not with_answers:
                record.pop("answers", None)
        return records


WORKLOADS = (
    Workload(
        kind="question",
        task="intent",
        second_task="subjectivity",
        file="questions_intent",
        events=500_000,
        paper_size=200,
        paper_events=3000,
        steady_rate=1000,
    ),
    Workload(
        kind="article",
        task="hyperpartisan",
        second_task="perspective",
        file="news_2019",
        events=30_000,
        paper_size=800,
        paper_events=100,
        steady_rate=200,
    ),
)
