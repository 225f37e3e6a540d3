"""Runs Apache Kafka on loopback until interrupted: `python -m deploy.kafka [PORT]`."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from deploy.kafka.broker import LocalKafka, missing_tools

if problem := missing_tools():
    sys.exit(problem)
port = int(sys.argv[1]) if sys.argv[1:] else 9092
with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder), port) as kafka, suppress(KeyboardInterrupt):
    print(f"Apache Kafka is at {kafka.address}. Ctrl-C stops it and deletes its data.", flush=True)
    kafka.wait()
