"""Streams events through every role while roles and servers keep failing, and checks what came out."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos.run import ChaosOutcome, Options, run
from benchmarks.programs import conda_prefix, opensearch_server
from benchmarks.rig import Rig
from deploy.kafka.broker import LocalKafka

# After a kill, the broker reads each partition's last segment again before it starts.
_BROKER_SETTINGS = {"log.segment.bytes": 2**25, "auto.create.topics.enable": "false"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--events", type=int, default=Options.events)
    parser.add_argument("--faults", type=int, default=Options.faults)
    parser.add_argument("--seed", type=int, default=Options.seed)
    options = Options(**vars(parser.parse_args()))
    prefix = conda_prefix("opensearch")
    if not prefix:
        sys.exit("This needs micromamba, to install OpenSearch")
    folder = Path(tempfile.mkdtemp(prefix="subtone-chaos-"))
    print(f"Logs, topics and the archive are in {folder}, and stay there if the run fails", flush=True)
    with (
        opensearch_server(prefix) as opensearch,
        LocalKafka(folder, settings=_BROKER_SETTINGS) as kafka,
        Rig(kafka.address, folder) as rig,
    ):
        outcome = run(kafka, opensearch, rig, options)
    _print(outcome)
    if outcome.violations.found():
        sys.exit(f"Failed. See {folder}")
    shutil.rmtree(folder)


def _print(outcome: ChaosOutcome) -> None:
    figures = vars(outcome) | vars(outcome.violations)
    del figures["violations"]
    for name, count in figures.items():
        print(f"{count:>12,}  {name.replace('_', ' ')}")


if __name__ == "__main__":
    main()
