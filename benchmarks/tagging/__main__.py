"""Trains Subtone and its peers on each tagging set, and prints their quality and cost.

Each result is saved as it finishes, and one that the folder already has is not measured again.
"""

import argparse
import shutil
import sys
from pathlib import Path

from benchmarks.tagging.cases import CASES, Case, read_texts
from benchmarks.tagging.contenders import CONTENDERS, REBUILT, SUBTONE, Contender
from benchmarks.tagging.of_peers import run_peer
from benchmarks.tagging.of_subtone import SubtoneRun
from benchmarks.tagging.processes import RunFailedError
from benchmarks.tagging.results import Result, ResultsFolder
from benchmarks.tagging.tables import print_tables

_TIMED_SECONDS = 2.0
_TIMED_SECONDS_IN_A_TRIAL = 0.05


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds `tagging`")
    parser.add_argument("peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument("results", type=Path, help="a folder outside the checkout, since it gets copies of the texts")
    set_names = [case.name for case in CASES]
    contender_names = [contender.name for contender in CONTENDERS]
    parser.add_argument("--sets", nargs="+", choices=set_names, default=set_names)
    parser.add_argument("--contenders", nargs="+", choices=contender_names, default=contender_names)
    parser.add_argument("--again", action="store_true", help="measure anew what the folder already has")
    parser.add_argument("--print-only", action="store_true", help="measure nothing")
    parser.add_argument("--trial", action="store_true", help="use a few texts, and keep the results apart")
    parser.add_argument("--autotune-seconds", type=int, default=300, help="fastText's search on each set")
    parser.add_argument("--setfit-model", default="sentence-transformers/paraphrase-mpnet-base-v2")
    parser.add_argument("--setfit-steps", type=int, default=500, help="each has 16 pairs of texts")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    root = options.results.absolute()
    folder = ResultsFolder(root / "trial" if options.trial else root)
    cases = [case for case in CASES if case.name in options.sets]
    is_complete = options.print_only or measure_missing(cases, folder, options)
    print_tables(folder, cases)
    if not is_complete:
        sys.exit(1)


def measure_missing(cases: list[Case], folder: ResultsFolder, options: argparse.Namespace) -> bool:
    """Return whether every run worked."""
    is_complete = True
    for case in cases:
        for contender in CONTENDERS:
            if contender.name not in options.contenders or not contender.enters(case):
                continue
            if folder.read(case, contender.name) and not options.again:
                continue
            print(f"{case.name}: {contender.name}", file=sys.stderr, flush=True)
            try:
                folder.write(case, contender.name, measure(case, contender, folder, options))
            except RunFailedError as error:
                print(f"{case.name}: {contender.name} failed: {error}", file=sys.stderr, flush=True)
                is_complete = False
    return is_complete


def measure(case: Case, contender: Contender, folder: ResultsFolder, options: argparse.Namespace) -> Result:
    texts = read_texts(case, options.data / "tagging", options.trial)
    folder.discard(case, contender.name)
    work_folder = folder.work_folder(case, contender.name)
    shutil.rmtree(work_folder, ignore_errors=True)
    work_folder.mkdir(parents=True)
    timed_seconds = _TIMED_SECONDS_IN_A_TRIAL if options.trial else _TIMED_SECONDS

    if contender == SUBTONE:
        # That was a rebuild of the model which is now replaced.
        folder.discard(case, REBUILT.name)
        return SubtoneRun(case, texts, work_folder, timed_seconds).train()
    if contender == REBUILT:
        if not folder.read(case, SUBTONE.name):
            raise RunFailedError(f"it needs the model of the contender {SUBTONE.name}")
        return SubtoneRun(case, texts, work_folder, timed_seconds).rebuild(folder.work_folder(case, SUBTONE.name))
    peer_options = {
        "timed_seconds": timed_seconds,
        "autotune_seconds": options.autotune_seconds,
        "setfit_model": options.setfit_model,
        "setfit_steps": options.setfit_steps,
        "models_folder": str(options.results.absolute() / "models"),
    }
    return run_peer(options.peers.absolute(), contender.name, case, texts, work_folder, peer_options)


if __name__ == "__main__":
    main()
