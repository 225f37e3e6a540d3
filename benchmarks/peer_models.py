"""Prepares the peers' models."""

import subprocess
from pathlib import Path

import torch
from torch import nn

from benchmarks.common import write_lines
from subtone_schemas.manifest import Reading, Window
from subtone_training.data.dataset import Dataset
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.export import export
from subtone_training.recipes.networks.sequences import common_words
from subtone_training.recipes.networks.servable import Servable

PEERS = Path(__file__).with_name("peers")
_PAPER_VOCABULARY_SIZE = 50_000
_PAPER_EMBEDDING_SIZE = 300


def write_examples(path: Path, data: Dataset) -> Path:
    examples = []
    for event, target in zip(data.events, data.targets, strict=True):
        examples.append({"title": event.title, "body": event.body, "label": data.labels[target]})
    return write_lines(path, examples)


def run_fasttext(python: str, *arguments: object) -> str:
    command = [python, str(PEERS / "quix_fasttext.py"), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train_fasttext(python: str, data: Dataset, folder: Path) -> Path:
    examples = write_examples(folder / "examples.jsonl", data)
    model = folder / "fasttext.bin"
    run_fasttext(python, "train", examples, model)
    return model


def write_paper_lstm(data: Dataset, size: int, folder: Path) -> None:
    """Write the paper's network, whose width equals its cutoff. Its weights are random: only its speed is measured."""
    reading = Reading("nltk-1")
    vocabulary = common_words(data.events, reading, _PAPER_VOCABULARY_SIZE)
    embedding = Embedding(torch.randn(len(vocabulary), _PAPER_EMBEDDING_SIZE))
    network = Classifier(LstmStack(embedding, [size]), nn.Sequential(nn.Linear(size, 2)))
    (folder / "model.onnx").write_bytes(export(Servable(reading, Window(size), vocabulary, network)))
    (folder / "vocabulary.txt").write_bytes(vocabulary.to_file())
