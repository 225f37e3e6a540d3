"""Pretrained word vectors: skip-gram, trained here, or read from a GloVe or word2vec file."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gensim.models import KeyedVectors, Word2Vec
from torch import Tensor

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.recipes.networks.sequences import word_lists
from subtone_workers.core.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

WordVectors = Any
"""Gensim's `KeyedVectors`."""


def train_skip_gram(events: Sequence[Event], reading: Reading, size: int) -> WordVectors:
    log.info("Training skip-gram vectors")
    sentences = [_decoded(words) for words in word_lists(events, reading)]
    model = Word2Vec(sentences, vector_size=size, sg=1, window=5, negative=5, min_count=5, epochs=3)
    return model.wv


def read_vectors(path: Path) -> WordVectors:
    """Read word2vec's text or binary (`.bin`) format, or GloVe's, which lacks the line of sizes."""
    try:
        with path.open("rb") as file:
            has_sizes = len(file.readline().split()) == 2
        return KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin", no_header=not has_sizes)
    except (OSError, ValueError, EOFError) as error:
        raise SubtoneError(f"embeddings must be learned, skip-gram, or a GloVe or word2vec file: {error}") from None


def embedding_table(vocabulary: Vocabulary, vectors: WordVectors) -> Tensor:
    """Return a vector for each id of the vocabulary. A word that has none gets a random one."""
    table = torch.empty(len(vocabulary), vectors.vector_size).uniform_(-1, 1)
    for word_id, word in enumerate(_decoded(vocabulary.words), start=1):
        if word in vectors:
            table[word_id] = torch.from_numpy(np.array(vectors[word]))
    return table


def _decoded(words: Iterable[bytes]) -> list[str]:
    return [word.decode(errors="replace") for word in words]
