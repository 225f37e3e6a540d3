"""Runs Apache Kafka on loopback until interrupted: `python -m deploy.kafka [PORT]`."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from deploy.kafka.broker import LocalKafka, missing_tools

_DEFAULT_PORT = 9092


def main() -> None:
    problem = missing_tools()
    if problem:
        sys.exit(problem)
    port = _DEFAULT_PORT
    if len(sys.argv) > 1:
        port = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder), port) as kafka, suppress(KeyboardInterrupt):
        print(f"Apache Kafka is at {kafka.address}. Ctrl-C stops it and deletes its data.", flush=True)
        kafka.wait()


if __name__ == "__main__":
    main()
