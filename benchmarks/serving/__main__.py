"""`subtone serve --effort fast` beside MLServer with fastText, for one text a request, on banking77's 77 labels."""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks.common import print_header, print_row, read_gzipped_lines
from benchmarks.serving.load import apply_load, post_request
from benchmarks.serving.servers import TASK, PeerSetup, Server, mlserver, subtone_server, train_models

_WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Options:
    data: Path
    peer_python: Path
    models: Path
    clients: list[int]
    seconds: float
    turns: int


class Contender(NamedTuple):
    name: str
    server: Server
    requests: Sequence[bytes]
    is_peer: bool = False


class Turn(NamedTuple):
    latencies: list[float]
    per_cpu_second: float


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-http", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("models", type=Path, help="Keeps the two models between runs.")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8, 64], help="How many ask at once.")
    parser.add_argument("--seconds", type=float, default=2, help="Of each turn.")
    parser.add_argument("--turns", type=int, default=3, help="A machine's speed wanders, so the servers take turns.")
    options = Options(**vars(parser.parse_args()))

    tagging = options.data / "tagging"
    train_models(read_gzipped_lines(tagging / "banking77.train.jsonl.gz"), options.peer_python, options.models)
    texts = [record["text"] for record in read_gzipped_lines(tagging / "banking77.test.jsonl.gz")]
    print_header("Clients", "Server", "Requests a CPU-second", "Times the best peer", "Median, ms", "p99, ms")
    with tempfile.TemporaryDirectory() as folder:
        for clients in options.clients:
            with ExitStack() as stack:
                _compare(_start(stack, texts, clients, options, Path(folder)), clients, options)


def _start(stack: ExitStack, texts: Sequence[str], clients: int, options: Options, folder: Path) -> list[Contender]:
    inferences = []
    labelings = []
    for number, text in enumerate(texts):
        tensor = {"name": "text", "shape": [1], "datatype": "BYTES", "data": [text]}
        inferences.append(post_request(f"/v2/models/{TASK}/infer", {"inputs": [tensor]}))
        labelings.append(post_request(f"/v1/label?task={TASK}", [{"id": str(number), "text": text}]))

    subtone = stack.enter_context(subtone_server(options.models, folder))
    contenders = [
        Contender("Subtone, `/v2/models/T/infer`", subtone, inferences),
        Contender("Subtone, `/v1/label`", subtone, labelings),
    ]
    # Subtone always keeps metrics.
    setups = {"MLServer + fastText": PeerSetup(has_metrics=True), "The same, no metrics": PeerSetup()}
    if clients > 1:
        # A batch of this size fills at once.
        setups["The same, no metrics, batching"] = PeerSetup(batch_size=clients)
    for name, setup in setups.items():
        peer = stack.enter_context(mlserver(options.peer_python, setup, options.models, folder))
        contenders.append(Contender(name, peer, inferences, is_peer=True))
    return contenders


def _compare(contenders: Sequence[Contender], clients: int, options: Options) -> None:
    turns: dict[str, list[Turn]] = {contender.name: [] for contender in contenders}
    for contender in contenders:
        _take_turn(contender, clients, _WARM_UP_SECONDS)
    for _ in range(options.turns):
        for contender in contenders:
            turns[contender.name].append(_take_turn(contender, clients, options.seconds))

    rates = {name: median(turn.per_cpu_second for turn in its_turns) for name, its_turns in turns.items()}
    best_peer = max(rates[contender.name] for contender in contenders if contender.is_peer)
    for name, rate in rates.items():
        milliseconds = [1000 * latency for turn in turns[name] for latency in turn.latencies]
        p99 = quantiles(milliseconds, n=100)[-1]
        figures = [f"{rate:,.0f}", f"{rate / best_peer:.2f}", f"{median(milliseconds):.2f}", f"{p99:.2f}"]
        print_row(str(clients), name, *figures)


def _take_turn(contender: Contender, clients: int, seconds: float) -> Turn:
    process = contender.server.process
    cpu_seconds_before = process.cpu_seconds()
    latencies = apply_load(contender.server.port, contender.requests, clients, seconds)
    return Turn(latencies, len(latencies) / (process.cpu_seconds() - cpu_seconds_before))


if __name__ == "__main__":
    main()
