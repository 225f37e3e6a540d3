"""Prepares the peers' models."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import nn

from subtone_schemas.manifest import Reading, Window
from subtone_training.data.dataset import Dataset
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.export import export
from subtone_training.recipes.networks.sequences import common_words
from subtone_training.recipes.workbench import Servable

PEERS = Path(__file__).with_name("peers")


def write_lines(path: Path, records: Iterable[object]) -> Path:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def write_examples(path: Path, data: Dataset) -> Path:
    pairs = zip(data.events, data.targets, strict=True)
    return write_lines(
        path, ({"title": each.title, "body": each.body, "label": data.labels[target]} for each, target in pairs)
    )


def run_fasttext(python: str, *arguments: object) -> str:
    command = [python, str(PEERS / "quix_fasttext.py"), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train_fasttext(python: str, data: Dataset, folder: Path) -> Path:
    run_fasttext(python, "train", write_examples(folder / "examples.jsonl", data), folder / "fasttext.bin")
    return folder / "fasttext.bin"


def write_paper_lstm(data: Dataset, size: int, folder: Path) -> None:
    """Write the paper's network, whose width equals its cutoff. Its weights are random: only its speed is measured."""
    reading = Reading("nltk-1")
    vocabulary = common_words(data.events, reading, 50_000)
    network = Classifier(
        LstmStack(Embedding(torch.randn(len(vocabulary), 300)), [size]), nn.Sequential(nn.Linear(size, 2))
    )
    (folder / "model.onnx").write_bytes(export(Servable(reading, Window(size), vocabulary, network)))
    (folder / "vocabulary.txt").write_bytes(vocabulary.to_file())
