"""The LSTM of Makarenkov et al. 2019: NLTK tokens, one layer, and its final state."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from subtone_schemas.manifest import Reading, Window
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.papers.word_vectors import WordVectors, embedding_table, read_vectors, train_skip_gram
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.loop import constant, label_loss, optimize, training_batches
from subtone_training.recipes.networks.sequences import Sequences, common_words
from subtone_training.recipes.networks.servable import Servable
from subtone_training.recipes.teacher import has_long_texts
from subtone_training.recipes.workbench import Workbench
from subtone_workers.core.text.vocabulary import Vocabulary


class _Defaults(NamedTuple):
    cutoff: int
    epochs: int


_ARTICLE_DEFAULTS = _Defaults(cutoff=300, epochs=10)
_QUESTION_DEFAULTS = _Defaults(cutoff=200, epochs=4)
_VOCABULARY_SIZE = 50_000
_EMBEDDING_SIZE = 300
_BATCH_SIZE = 100


def fit_paper_lstm(data: Dataset, bench: Workbench) -> Servable:
    settings = bench.settings
    defaults = _ARTICLE_DEFAULTS if has_long_texts(data) else _QUESTION_DEFAULTS
    reading = Reading("nltk-1", settings.fields)
    window = Window(settings.cutoff or defaults.cutoff, settings.keep)
    vocabulary = common_words(data.events, reading, _VOCABULARY_SIZE)
    sequences = Sequences(data.events, reading, vocabulary, window)

    embedding = Embedding(_initial_embedding(vocabulary, data, reading, bench))
    widths = [settings.width or window.cutoff] * (settings.layers or 1)
    stack = LstmStack(embedding, widths, bidirectional=settings.bidirectional)
    for layer in stack.layers:
        _initialize_as_keras_does(layer)
    head = nn.Sequential(nn.Linear(stack.width, len(data.labels)))
    network = Classifier(stack, head).to(settings.device)

    def loss(rows: Rows) -> Tensor:
        logits = network(*sequences.tensors(rows, settings.device))
        return label_loss(logits, data, rows)

    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    batches = training_batches(sequences.lengths, _BATCH_SIZE, settings.epochs or defaults.epochs, settings.seed)
    optimize("Training the LSTM", optimizer, batches, loss, schedule=constant)
    return Servable(reading, window, vocabulary, network)


@torch.no_grad()
def _initialize_as_keras_does(layer: nn.LSTM) -> None:
    for name, parameter in layer.named_parameters():
        if name.startswith("weight_ih"):
            nn.init.xavier_uniform_(parameter)
        elif name.startswith("weight_hh"):
            nn.init.orthogonal_(parameter)
        else:
            parameter.zero_()
        if name.startswith("bias_ih"):
            # With the forget gate open at the start, the final state still holds the title after a few epochs.
            _, forget_gate, _, _ = parameter.chunk(4)
            forget_gate.fill_(1)


def _initial_embedding(vocabulary: Vocabulary, data: Dataset, reading: Reading, bench: Workbench) -> Tensor:
    size = bench.settings.embedding_size or _EMBEDDING_SIZE
    if bench.settings.embeddings == "learned":
        return torch.empty(len(vocabulary), size).uniform_(-0.05, 0.05)
    return embedding_table(vocabulary, _word_vectors(data, reading, size, bench))


def _word_vectors(data: Dataset, reading: Reading, size: int, bench: Workbench) -> WordVectors:
    source = bench.settings.embeddings
    if source in bench.pretrained:
        return bench.pretrained[source]
    if source != "skip-gram":
        vectors = read_vectors(Path(source))
    elif bench.unlabeled:
        vectors = train_skip_gram(bench.unlabeled, reading, size)
    else:
        # These are not kept, since one fold's training texts are another's validation texts.
        return train_skip_gram(data.events, reading, size)
    bench.pretrained[source] = vectors
    return vectors
