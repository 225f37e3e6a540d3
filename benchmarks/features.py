"""Times each command on real articles, and on ten times as many."""

import argparse
import gzip
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.programs import add_documents, ask, conda_prefix, opensearch_server
from benchmarks.rig import Process, Rig, wait_for
from deploy.kafka.broker import LocalKafka

_SIZES = (10_000, 100_000)
_MANY_OUTLETS = 10_000


def articles(data: Path, count: int, outlets: int | None) -> Iterator[dict[str, Any]]:
    """Yield real articles with new ids, spread over 400 days."""
    with gzip.open(data / "news_2020.jsonl.gz") as lines:
        real = [json.loads(line) for line in lines]
    for number, article in enumerate(islice(cycle(real), count)):
        day = date(2020, 1, 1) + timedelta(400 * number // count)
        outlet = f"Outlet {number % outlets}" if outlets else article["outlet"]
        yield article | {"id": str(number), "published_at": str(day), "outlet": outlet}


def show(name: str, count: int, seconds: float, cpu: float, megabytes: float) -> None:
    print(f"| {name} | {count:,} | {seconds:.1f} | {count / seconds:,.0f} | {cpu:.1f} | {megabytes:.0f} |", flush=True)


def time_command(rig: Rig, name: str, count: int, *arguments: str) -> Process:
    started, process = time.monotonic(), rig.start(*arguments)
    peak = 0.0
    # The kernel's own peak for a child would include this process's memory at the fork.
    while not (ended := os.wait4(process.popen.pid, os.WNOHANG))[0]:
        peak = max(peak, process.megabytes())
        time.sleep(0.02)
    if ended[1]:
        raise RuntimeError(process.log[-2000:])
    show(name, count, time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime, peak)
    return process


def time_role(rig: Rig, name: str, count: int, is_done: Callable[[Process], bool], *arguments: str) -> None:
    started, process = time.monotonic(), rig.start(*arguments, "--group", rig.group + arguments[0])
    wait_for(lambda: is_done(process.running()), 600, 0.25)
    show(name, count, time.monotonic() - started, process.cpu_seconds(), process.megabytes())
    process.stop()


def measure(rig: Rig, opensearch: str, records: list[dict[str, Any]], *, only_drift: bool) -> None:
    count, topics, suffix = len(records), rig.topics, f", {_MANY_OUTLETS:,} outlets" if only_drift else ""
    rig.run("topics", "--create")
    rig.send(topics.articles_raw, ((each["id"], each) for each in records))

    def has(metric: str, wanted: int) -> Callable[[Process], bool]:
        return lambda process: sum(process.metric(metric)) >= wanted

    (rig.folder / "raw.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    labeled = time_command(rig, "`label`", count, "label", "raw.jsonl", "--kind", "article").log
    (rig.folder / "labeled.jsonl").write_text(labeled)
    time_role(rig, "`worker`", count, has("subtone_events_total", count), "worker")
    time_role(rig, f"`monitor`{suffix}", count, has("subtone_drift_scores_total", 2 * count), "monitor")
    time_command(rig, f"`report FILE`{suffix}", count, "report", "labeled.jsonl", "-o", "report.html")
    if not only_drift:
        time_role(rig, "`archive`", count, has("subtone_events_total", 2 * count), "archive")
        time_command(rig, "`report`, from the archive", count, "report", "-o", "report.html")
        ask(index := f"{opensearch}/{rig.group}", "PUT")
        for start in range(0, count, 2000):
            add_documents(index, {each["id"]: {"title": each["title"]} for each in records[start : start + 2000]})
        flags = ("--url", opensearch, "--index", rig.group)
        time_role(rig, "`index`", count, has("subtone_index_updates_total", count), "index", *flags)
        time_command(rig, "`backfill`, with no limit", count, "backfill", "--rate", "1e9")
    rig.admin.delete_topics([topics.articles_raw])[topics.articles_raw].result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    if not (prefix := conda_prefix("opensearch")):
        raise SystemExit("This needs micromamba, to install OpenSearch")
    print("| Command | Articles | Seconds | Per second | CPU-seconds | Peak MB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name, LocalKafka(Path(name)) as kafka, opensearch_server(prefix) as url:
        for count, outlets in (*((size, None) for size in _SIZES), (_SIZES[-1], _MANY_OUTLETS)):
            with tempfile.TemporaryDirectory() as folder, Rig(kafka.address, Path(folder)) as rig:
                measure(rig, url, list(articles(data, count, outlets)), only_drift=bool(outlets))


if __name__ == "__main__":
    main()
