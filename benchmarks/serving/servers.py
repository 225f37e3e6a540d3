"""Trains the two models, and starts their servers."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Record, write_lines
from benchmarks.programs import ask
from benchmarks.rig import SUBTONE, Process, wait_for
from deploy.kafka.broker import free_port

TASK = "tags"
_CHECKOUT = Path(__file__).parents[2]
_FASTTEXT_MODEL = "fasttext.bin"
_BATCH_SECONDS = 0.005
_QUICK_TRAINING = ("--teacher", "none", "--set", "folds=1", "--set", "epochs=1")
"""A student's speed does not depend on who taught it, or for how long."""


class Server(NamedTuple):
    process: Process
    port: int


class PeerSetup(NamedTuple):
    has_metrics: bool = False
    batch_size: int = 0
    """Of MLServer's adaptive batching."""


def train_models(examples: Sequence[Record], peer_python: Path, folder: Path) -> None:
    """Keep what an earlier run has trained."""
    if (folder / _FASTTEXT_MODEL).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Both read `body`.
    file = write_lines(folder / "train.jsonl", [{"body": row["text"], "label": row["label"]} for row in examples])
    commands = [
        [*SUBTONE, "train", str(file), "--task", TASK, "--force", *_QUICK_TRAINING],
        [str(peer_python), "-m", "benchmarks.peers.quix_fasttext", "train", str(file), _FASTTEXT_MODEL],
    ]
    for command in commands:
        subprocess.run(command, cwd=folder, env=_environment(folder), check=True, stdout=subprocess.DEVNULL)


@contextmanager
def subtone_server(models: Path, folder: Path) -> Iterator[Server]:
    port = free_port()
    command = [*SUBTONE, "serve", "--port", str(port), "--effort", "fast"]
    with _running(command, port, models, folder) as server:
        yield server


@contextmanager
def mlserver(peer_python: Path, setup: PeerSetup, models: Path, folder: Path) -> Iterator[Server]:
    """What costs MLServer time is turned off: worker processes, the access log and gzip."""
    port = free_port()
    folder = folder / f"mlserver-{port}"
    folder.mkdir()
    server_settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port(),
        "parallel_workers": 0,
        "debug": False,
        "metrics_endpoint": "/metrics" if setup.has_metrics else None,
        "metrics_port": free_port(),
        "gzip_enabled": False,
    }
    model_settings = {
        "name": TASK,
        "implementation": "benchmarks.peers.inference.mlserver_fasttext.FastText",
        "parameters": {"uri": str(models / _FASTTEXT_MODEL)},
        "max_batch_size": setup.batch_size,
        "max_batch_time": _BATCH_SECONDS,
    }
    (folder / "settings.json").write_text(json.dumps(server_settings))
    (folder / "model-settings.json").write_text(json.dumps(model_settings))
    with _running([str(peer_python.with_name("mlserver")), "start", "."], port, models, folder) as server:
        yield server


@contextmanager
def _running(command: Sequence[str], port: int, models: Path, folder: Path) -> Iterator[Server]:
    server = Server(Process(command, _environment(models), folder), port)
    try:
        wait_for(lambda: _has_model(server), seconds=120, pause=0.2)
        yield server
    finally:
        server.process.stop(kill=True)


def _has_model(server: Server) -> bool:
    server.process.running()
    request = {"inputs": [{"name": "text", "shape": [1], "datatype": "BYTES", "data": ["Are you there?"]}]}
    try:
        ask(f"http://127.0.0.1:{server.port}/v2/models/{TASK}/infer", "POST", request)
    except OSError:
        return False
    return True


def _environment(models: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SUBTONE_")}
    return inherited | {"SUBTONE_HOME": str(models / "home"), "PYTHONPATH": str(_CHECKOUT)}
