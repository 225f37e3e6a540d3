"""ULMFiT (Howard and Ruder 2018), as Isbister and Johansson 2019 used it.

Sized for two cores. The paper's size is embedding_size 400, width 1150 and layers 3.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from subtone_schemas.events import Event
from subtone_schemas.manifest import Window
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.papers.awd_lstm import AwdStack
from subtone_training.recipes.networks.classifier import Classifier, State
from subtone_training.recipes.networks.loop import label_loss, optimize, training_batches
from subtone_training.recipes.networks.sequences import Sequences, common_words
from subtone_training.recipes.networks.servable import Servable
from subtone_training.recipes.workbench import Workbench
from subtone_workers.core.text.vocabulary import Vocabulary

# For what the task's settings leave out.
_EMBEDDING_SIZE = 96
_WIDTH = 192
_LAYERS = 2
_CUTOFF = 400

_VOCABULARY_SIZE = 8000
_HEAD_WIDTH = 50
_ADAM_BETAS = (0.7, 0.99)
_RATE_DIVISOR = 2.6

_PRETRAINING_RATE = 0.01
_TUNING_RATE = 0.004
_WHOLE_TEXT = Window(10**6)
# The language model reads this many streams of text side by side, and backpropagates through this many words.
_STREAMS = 32
_BPTT_LENGTH = 70

_CLASSIFIER_RATE = 0.01
_CLASSIFIER_BATCH_SIZE = 32
_MAX_EPOCHS_UNFROZEN = 4

_LayerParameters = list[nn.Parameter]


class _LanguageModel(NamedTuple):
    vocabulary: Vocabulary
    stack: AwdStack


def fit_ulmfit(data: Dataset, bench: Workbench) -> Servable:
    """Pretrain a language model, tune it on the task's texts, and then train it as a classifier."""
    settings = bench.settings
    general_model = _pretrained_language_model(data, bench)
    vocabulary = general_model.vocabulary
    stack = copy.deepcopy(general_model.stack)

    streams = _word_streams(data.events, vocabulary, bench)
    parameter_groups = discriminative_rates(_layers_from_the_top(stack), _TUNING_RATE)
    _train_language_model("Tuning the language model", stack, streams, parameter_groups, settings.epochs or 1)

    head = _new_head(stack.width, len(data.labels))
    network = Classifier(stack, head, pooling="concat").to(settings.device)
    window = Window(settings.cutoff or _CUTOFF, settings.keep)
    sequences = Sequences(data.events, bench.reading, vocabulary, window)
    layers = [list(head.parameters()), *_layers_from_the_top(stack)]
    _unfreeze_gradually(network, layers, sequences, data, settings)
    return Servable(bench.reading, window, vocabulary, network)


def discriminative_rates(layers: Sequence[_LayerParameters], top_rate: float) -> list[dict[str, Any]]:
    """Give each layer, listed from the top down, the rate of the one above divided by 2.6."""
    return [{"params": layer, "lr": top_rate / _RATE_DIVISOR**depth} for depth, layer in enumerate(layers)]


def _layers_from_the_top(stack: AwdStack) -> list[_LayerParameters]:
    lstm_layers = [list(layer.parameters()) for layer in reversed(stack.layers)]
    embedding_layer = [stack.embedding.weight, stack.word_bias]
    return [*lstm_layers, embedding_layer]


def _new_head(stack_width: int, label_count: int) -> nn.Sequential:
    # Concat pooling joins the final state, the maximum and the mean.
    pooled_width = 3 * stack_width
    return nn.Sequential(
        nn.BatchNorm1d(pooled_width),
        nn.Dropout(0.2),
        nn.Linear(pooled_width, _HEAD_WIDTH),
        nn.ReLU(),
        nn.BatchNorm1d(_HEAD_WIDTH),
        nn.Dropout(0.1),
        nn.Linear(_HEAD_WIDTH, label_count),
    )


def _pretrained_language_model(data: Dataset, bench: Workbench) -> _LanguageModel:
    """Return a model of the unlabeled texts, which all folds share. Without any, it is untrained."""
    if not bench.unlabeled:
        return _new_language_model(data.events, bench)
    if "ulmfit" not in bench.pretrained:
        model = _new_language_model(bench.unlabeled, bench)
        streams = _word_streams(bench.unlabeled, model.vocabulary, bench)
        parameter_groups = [{"params": model.stack.parameters(), "lr": _PRETRAINING_RATE}]
        _train_language_model("Pretraining the language model", model.stack, streams, parameter_groups, epochs=1)
        bench.pretrained["ulmfit"] = model
    pretrained: _LanguageModel = bench.pretrained["ulmfit"]
    return pretrained


def _new_language_model(events: Sequence[Event], bench: Workbench) -> _LanguageModel:
    settings = bench.settings
    vocabulary = common_words(events, bench.reading, _VOCABULARY_SIZE)
    stack = AwdStack(
        vocabulary_size=len(vocabulary),
        embedding_size=settings.embedding_size or _EMBEDDING_SIZE,
        width=settings.width or _WIDTH,
        layers=settings.layers or _LAYERS,
    )
    return _LanguageModel(vocabulary, stack.to(settings.device))


def _word_streams(events: Sequence[Event], vocabulary: Vocabulary, bench: Workbench) -> Tensor:
    """Join the texts' word ids end to end, and cut them into rows of equal length."""
    sequences = Sequences(events, bench.reading, vocabulary, _WHOLE_TEXT)
    ids = torch.from_numpy(sequences.ids).long()
    stream_count = min(_STREAMS, len(ids) // 2)
    stream_length = len(ids) // stream_count
    streams = ids[: stream_count * stream_length].view(stream_count, stream_length)
    return streams.to(bench.settings.device)


def _train_language_model(
    description: str, stack: AwdStack, streams: Tensor, parameter_groups: list[dict[str, Any]], epochs: int
) -> None:
    states: list[State] | None = None

    def loss(start: int) -> Tensor:
        nonlocal states
        if start == 0:
            states = None
        words = streams[:, start : start + _BPTT_LENGTH + 1]
        inputs = words[:, :-1]
        next_words = words[:, 1:]
        logits, states = stack.next_word_logits(inputs, states)
        return nn.functional.cross_entropy(logits.flatten(0, 1), next_words.flatten())

    stack.train()
    starts_of_one_epoch = list(range(0, streams.shape[1] - 1, _BPTT_LENGTH))
    optimizer = torch.optim.Adam(parameter_groups, betas=_ADAM_BETAS)
    optimize(description, optimizer, starts_of_one_epoch * epochs, loss)


def _unfreeze_gradually(
    network: Classifier, layers: list[_LayerParameters], sequences: Sequences, data: Dataset, settings: TaskSettings
) -> None:
    """Unfreeze a layer each epoch at half the rate, and keep the epoch with the lowest loss on a tenth of the data."""
    shuffled_rows = np.random.default_rng(settings.seed).permutation(len(data))
    validation_size = max(2, len(data) // 10)
    validation_rows, training_rows = np.split(shuffled_rows, [validation_size])

    def loss(batch: Rows) -> Tensor:
        rows = training_rows[batch]
        logits = network(*sequences.tensors(rows, settings.device))
        return label_loss(logits, data, rows)

    best_loss = np.inf
    best_state = copy.deepcopy(network.state_dict())
    for epoch in range(len(layers) + _MAX_EPOCHS_UNFROZEN):
        unfrozen = layers[: epoch + 1]
        _train_only(network, unfrozen)
        top_rate = _CLASSIFIER_RATE / 2 ** (len(unfrozen) - 1)
        optimizer = torch.optim.Adam(discriminative_rates(unfrozen, top_rate), betas=_ADAM_BETAS)
        lengths = sequences.lengths[training_rows]
        batches = training_batches(lengths, _CLASSIFIER_BATCH_SIZE, epochs=1, seed=settings.seed + epoch)
        optimize(f"Training {len(unfrozen)} of {len(layers)} layers", optimizer, batches, loss)

        validation_logits = torch.from_numpy(sequences.logits(network, validation_rows))
        validation_loss = float(label_loss(validation_logits, data, validation_rows))
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_state = copy.deepcopy(network.state_dict())
        elif len(unfrozen) == len(layers):
            break
    network.load_state_dict(best_state)


def _train_only(network: Classifier, layers: list[_LayerParameters]) -> None:
    network.train()
    network.requires_grad_(False)
    for layer in layers:
        for parameter in layer:
            parameter.requires_grad_(True)
