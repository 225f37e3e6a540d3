"""Measures a peer, which runs in the peers' own environment."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import Record
from benchmarks.tagging.cases import Case, Texts, labels_of
from benchmarks.tagging.processes import run_measured
from benchmarks.tagging.results import Refusals, Result, Serving, Training, refused_at_common_threshold


def run_peer(python: Path, peer: str, case: Case, texts: Texts, folder: Path, options: Record) -> Result:
    """The peer is not told the test texts' labels. `options` are further fields of its `Job`."""
    job = {
        "examples": [(record["text"], labels_of(record)) for record in texts.training],
        "test_texts": [record["text"] for record in texts.test],
        "off_topic_texts": [record["text"] for record in texts.off_topic],
        "is_multi_label": case.is_multi_label,
        "is_english": case.is_english,
    }
    job_file = folder / "job.json"
    report_file = folder / "report.json"
    job_file.write_text(json.dumps(job | options))
    run_measured([python, "-m", f"benchmarks.peers.tagging.with_{peer}", job_file, report_file], folder)
    report = json.loads(report_file.read_text())

    refusals = None
    if texts.off_topic:
        refusals = Refusals(refused_at_common_threshold(report["off_topic_scores"], report["test_scores"]))
    serving = Serving(micro_f1(report["predictions"], texts.test), report["cpu_seconds_per_text"], refusals)
    return Result(Training(**report["training"]), {peer: serving}, report["note"])


def micro_f1(predictions: Sequence[Sequence[str]], records: Sequence[Record]) -> float:
    """This is the accuracy where each text has one label and one prediction."""
    hits = 0
    total = 0
    for predicted, record in zip(predictions, records, strict=True):
        wanted = set(labels_of(record))
        hits += len(wanted.intersection(predicted))
        total += len(wanted) + len(predicted)
    return 2 * hits / total
