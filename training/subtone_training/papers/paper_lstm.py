"""The LSTM of Makarenkov et al. 2019: NLTK tokens, one layer, and its final state."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gensim.models import KeyedVectors, Word2Vec
from torch import Tensor, nn

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading, Window
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.loop import constant, epochs_of, label_loss, optimize
from subtone_training.recipes.networks.sequences import Sequences, common_words, word_lists
from subtone_training.recipes.teacher import has_long_texts
from subtone_training.recipes.workbench import Servable, Workbench
from subtone_workers.core.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)


def fit_paper_lstm(data: Dataset, bench: Workbench) -> Servable:
    settings, articles = bench.settings, has_long_texts(data)
    reading = Reading("nltk-1", settings.fields)
    window = Window(settings.cutoff or (300 if articles else 200), settings.keep)
    vocabulary = common_words(data.events, reading, 50_000)
    embedding = Embedding(_initial_embedding(vocabulary, data.events, reading, bench))
    widths = [settings.width or window.cutoff] * (settings.layers or 1)
    stack = LstmStack(embedding, widths, bidirectional=settings.bidirectional)
    for layer in stack.layers:
        _initialize_as_keras_does(layer)
    network = Classifier(stack, nn.Sequential(nn.Linear(stack.width, len(data.labels)))).to(settings.device)
    sequences = Sequences(data.events, reading, vocabulary, window)
    optimize(
        "Training the LSTM",
        torch.optim.Adam(network.parameters(), fused=True),
        epochs_of(sequences.lengths, 100, settings.epochs or (10 if articles else 4), settings.seed),
        lambda rows: _loss(network, sequences, data, rows, settings.device),
        constant,
    )
    return Servable(reading, window, vocabulary, network)


@torch.no_grad()
def _initialize_as_keras_does(layer: nn.LSTM) -> None:
    """With the forget gate open at the start, the final state still holds the title after a few epochs."""
    for name, parameter in layer.named_parameters():
        if name.startswith("weight"):
            (nn.init.xavier_uniform_ if "ih" in name else nn.init.orthogonal_)(parameter)
        else:
            parameter.zero_().chunk(4)[1].fill_(float("ih" in name))


def _loss(network: Classifier, sequences: Sequences, data: Dataset, rows: Rows, device: str) -> Tensor:
    return label_loss(network(*sequences.tensors(rows, device)), data, rows)


def _initial_embedding(vocabulary: Vocabulary, events: Sequence[Event], reading: Reading, bench: Workbench) -> Tensor:
    source, size = bench.settings.embeddings, bench.settings.embedding_size or 300
    if source == "learned":
        return torch.empty(len(vocabulary), size).uniform_(-0.05, 0.05)
    vectors = bench.pretrained.get(source)
    if vectors is None and source == "skip-gram":
        log.info("Training skip-gram vectors")
        sentences = [
            [word.decode(errors="replace") for word in words]
            for words in word_lists(bench.unlabeled or events, reading)
        ]
        vectors = Word2Vec(sentences, vector_size=size, sg=1, window=5, negative=5, min_count=5, epochs=3).wv
    elif vectors is None:
        vectors = _read_vectors(Path(source))
    if bench.unlabeled or source != "skip-gram":
        bench.pretrained[source] = vectors
    table = torch.empty(len(vocabulary), vectors.vector_size).uniform_(-1, 1)
    for index, word in enumerate((word.decode(errors="replace") for word in vocabulary.words), 1):
        if word in vectors:
            table[index] = torch.from_numpy(np.array(vectors[word]))
    return table


def _read_vectors(path: Path) -> Any:
    """Read word2vec's text or binary (`.bin`) format, or GloVe's, which lacks the line of sizes."""
    try:
        with path.open("rb") as file:
            has_sizes = len(file.readline().split()) == 2
        return KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin", no_header=not has_sizes)
    except (OSError, ValueError, EOFError) as error:
        raise SubtoneError(f"embeddings must be learned, skip-gram, or a GloVe or word2vec file: {error}") from None
