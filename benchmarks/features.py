"""Times each command on real articles, and on ten times as many."""

import argparse
import os
import tempfile
import time
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Record, print_header, print_row, read_gzipped_lines, write_lines
from benchmarks.programs import add_documents, ask, conda_prefix, opensearch_server
from benchmarks.rig import Process, Rig, wait_for
from deploy.kafka.broker import LocalKafka

_FIRST_DAY = date(2020, 1, 1)
_DAYS = 400
_DOCUMENTS_A_REQUEST = 2000
_TIMEOUT_SECONDS = 600


class Case(NamedTuple):
    articles: int
    outlets: int | None = None
    """How many made-up outlets replace the real ones. With these, only what groups by outlet is of interest."""


_CASES = (Case(10_000), Case(100_000), Case(100_000, outlets=10_000))


@dataclass(frozen=True)
class _Timer:
    """Runs commands on `count` articles, and prints a row for each."""

    rig: Rig
    count: int

    def command(self, name: str, *arguments: str) -> Process:
        """Time a command until it exits."""
        started = time.monotonic()
        process = self.rig.start(*arguments)
        peak_megabytes = 0.0
        while True:
            ended_pid, status, usage = os.wait4(process.popen.pid, os.WNOHANG)
            if ended_pid:
                break
            # The kernel's own peak for a child would include this process's memory at the fork.
            peak_megabytes = max(peak_megabytes, process.megabytes())
            time.sleep(0.02)
        if status:
            raise RuntimeError(process.log[-2000:])
        self._print(name, time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak_megabytes)
        return process

    def role(self, name: str, role: str, *flags: str, metric: str, per_article: int = 1) -> None:
        """Time a role until its metric has counted every article."""
        started = time.monotonic()
        process = self.rig.start(role, *flags, "--group", self.rig.group + role)
        wanted = per_article * self.count
        wait_for(lambda: sum(process.running().metric(metric)) >= wanted, _TIMEOUT_SECONDS, 0.25)
        self._print(name, time.monotonic() - started, process.cpu_seconds(), process.megabytes())
        process.stop()

    def _print(self, name: str, seconds: float, cpu_seconds: float, megabytes: float) -> None:
        rate = self.count / seconds
        print_row(name, f"{self.count:,}", f"{seconds:.1f}", f"{rate:,.0f}", f"{cpu_seconds:.1f}", f"{megabytes:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    prefix = conda_prefix("opensearch")
    if not prefix:
        raise SystemExit("This needs micromamba, to install OpenSearch")
    print_header("Command", "Articles", "Seconds", "Per second", "CPU-seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as name, LocalKafka(Path(name)) as kafka, opensearch_server(prefix) as url:
        for case in _CASES:
            with tempfile.TemporaryDirectory() as folder, Rig(kafka.address, Path(folder)) as rig:
                measure(rig, url, data, case)


def measure(rig: Rig, opensearch: str, data: Path, case: Case) -> None:
    articles = _articles(data, case)
    raw_topic = rig.topics.articles_raw
    rig.run("topics", "--create")
    rig.send(raw_topic, ((article["id"], article) for article in articles))
    write_lines(rig.folder / "raw.jsonl", articles)

    timer = _Timer(rig, case.articles)
    suffix = f", {case.outlets:,} outlets" if case.outlets else ""
    label = timer.command("`label`", "label", "raw.jsonl", "--kind", "article")
    (rig.folder / "labeled.jsonl").write_text(label.log)
    timer.role("`worker`", "worker", metric="subtone_events_total")
    timer.role(f"`monitor`{suffix}", "monitor", metric="subtone_drift_scores_total", per_article=2)
    timer.command(f"`report FILE`{suffix}", "report", "labeled.jsonl", "-o", "report.html")
    if not case.outlets:
        timer.role("`archive`", "archive", metric="subtone_events_total", per_article=2)
        timer.command("`report`, from the archive", "report", "-o", "report.html")
        _create_index(f"{opensearch}/{rig.group}", articles)
        timer.role("`index`", "index", "--url", opensearch, "--index", rig.group, metric="subtone_index_updates_total")
        timer.command("`backfill`, with no limit", "backfill", "--rate", "1e9")
    rig.admin.delete_topics([raw_topic])[raw_topic].result()


def _articles(data: Path, case: Case) -> list[Record]:
    """Return real articles with new ids, spread evenly over the days."""
    real = read_gzipped_lines(data / "news_2020.jsonl.gz")
    articles = []
    for number, article in enumerate(islice(cycle(real), case.articles)):
        day = _FIRST_DAY + timedelta(_DAYS * number // case.articles)
        changes = {"id": str(number), "published_at": str(day)}
        if case.outlets:
            changes["outlet"] = f"Outlet {number % case.outlets}"
        articles.append(article | changes)
    return articles


def _create_index(index_url: str, articles: list[Record]) -> None:
    ask(index_url, "PUT")
    for start in range(0, len(articles), _DOCUMENTS_A_REQUEST):
        chunk = articles[start : start + _DOCUMENTS_A_REQUEST]
        add_documents(index_url, {article["id"]: {"title": article["title"]} for article in chunk})


if __name__ == "__main__":
    main()
