"""Subtone beside its peers, end to end on Apache Kafka. Each gets one core, and the broker has the rest."""

import argparse
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import print_header, print_row
from benchmarks.peer_models import PEERS, train_fasttext, write_paper_lstm
from benchmarks.rig import Rig
from benchmarks.speed import without_kafka
from benchmarks.speed.on_kafka import BROKER_CORES, Contender, Figures, measure
from benchmarks.speed.workloads import TURNS, WORKLOADS, Workload
from deploy.kafka.broker import LocalKafka
from subtone_training.release.starters import public_dataset

_FASTEST_PEER = "Quix Streams + fastText"
_SUBTONE = "Subtone"
_ENRICHING = "Subtone, enriching"


@dataclass(frozen=True)
class Options:
    data: Path
    peer_python: str
    kind: str | None
    with_answers: bool
    quick: bool


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--kind", choices=[workload.kind for workload in WORKLOADS])
    parser.add_argument("--with-answers", action="store_true", help="Leave the answers in the questions.")
    parser.add_argument("--quick", action="store_true", help="One turn of the fastest peer, the worker and enriching.")
    options = Options(**vars(parser.parse_args()))
    os.sched_setaffinity(0, BROKER_CORES)
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder)) as kafka:
        os.environ["SUBTONE_HOME"] = folder
        for workload in WORKLOADS:
            if options.kind in (None, workload.kind):
                compare(kafka.address, Path(folder), workload, options)


def compare(broker: str, folder: Path, workload: Workload, options: Options) -> None:
    records = workload.records(options.data, with_answers=options.with_answers)
    examples = public_dataset(options.data, workload.task)
    fasttext_model = train_fasttext(options.peer_python, examples, folder)
    write_paper_lstm(examples, workload.paper_size, folder)

    order = _main_contenders(workload, options.peer_python, fasttext_model)
    if not options.quick:
        order = order * TURNS + _other_contenders(workload, options.peer_python, folder)
    print()
    kinds = f"{workload.kind.title()}s"
    print_header(kinds, "Per CPU-second", "Ratio", "Per second", "Latency at", "p50 ms", "p99 ms", "Peak MB")
    runs: dict[str, list[Figures]] = {}
    for contender in order:
        with Rig(broker, folder) as rig:
            figures = measure(rig, workload, records, contender)
        runs.setdefault(contender.name, []).append(figures)
    _print_middle_runs(runs)
    print("\nThe ratio in each turn:", *_ratios(runs[_SUBTONE], runs[_FASTEST_PEER]))
    print("Enriching against the plain worker in each turn:", *_ratios(runs[_ENRICHING], runs[_SUBTONE]))

    without_kafka.compare_throughput(workload, records, options.peer_python, fasttext_model, folder)
    without_kafka.time_start_up(workload, records[0], folder)


def _main_contenders(workload: Workload, peer_python: str, fasttext_model: Path) -> list[Contender]:
    quix = [peer_python, str(PEERS / "quix_fasttext.py")]
    worker = ["worker", "--task", workload.task]
    enriching = {f"SUBTONE_KINDS__{workload.kind.upper()}__ENRICH": "ml"}
    return [
        Contender(_FASTEST_PEER, workload.events, ["serve", str(fasttext_model)], peer_program=quix),
        Contender(_SUBTONE, workload.events, worker),
        Contender(_ENRICHING, workload.events, worker, environment=enriching),
    ]


def _other_contenders(workload: Workload, peer_python: str, lstm_folder: Path) -> list[Contender]:
    worker = ["worker", "--task", workload.task]
    return [
        Contender("Subtone, two tasks", workload.events, [*worker, "--task", workload.second_task]),
        Contender("Subtone, two workers", 3 * workload.events, worker, processes=2),
        Contender(
            "Plain Faust + NLTK + the paper's LSTM",
            workload.paper_events,
            [str(lstm_folder), str(workload.paper_size)],
            peer_program=[peer_python, str(PEERS / "plain_faust.py")],
        ),
    ]


def _middle_run(runs: Sequence[Figures]) -> Figures:
    slowest_first = sorted(runs, key=lambda figures: figures.per_cpu_second)
    return slowest_first[len(runs) // 2]


def _print_middle_runs(runs: Mapping[str, Sequence[Figures]]) -> None:
    peer_rate = _middle_run(runs[_FASTEST_PEER]).per_cpu_second
    for name, its_runs in runs.items():
        figures = _middle_run(its_runs)
        print_row(
            name,
            f"{figures.per_cpu_second:,.0f}",
            f"{figures.per_cpu_second / peer_rate:.3g}",
            f"{figures.per_second:,.0f}",
            f"{figures.steady_rate:,}/s",
            f"{figures.p50_ms:.0f}",
            f"{figures.p99_ms:.0f}",
            f"{figures.megabytes:.0f}",
        )


def _ratios(runs: Sequence[Figures], baseline_runs: Sequence[Figures]) -> list[str]:
    ratios = []
    for run, baseline in zip(runs, baseline_runs, strict=True):
        ratios.append(f"{run.per_cpu_second / baseline.per_cpu_second:.2f}")
    return ratios


if __name__ == "__main__":
    main()
