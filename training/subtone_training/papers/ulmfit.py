"""ULMFiT (Howard and Ruder 2018), as Isbister and Johansson 2019 used it.

Sized for two cores. The paper's size is embedding_size 400, width 1150 and layers 3.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from subtone_schemas.events import Event
from subtone_schemas.manifest import Window
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.papers.awd_lstm import AwdStack
from subtone_training.recipes.networks.classifier import Classifier, State
from subtone_training.recipes.networks.loop import epochs_of, label_loss, optimize
from subtone_training.recipes.networks.sequences import Sequences, common_words
from subtone_training.recipes.workbench import Servable, Workbench
from subtone_workers.core.text.vocabulary import Vocabulary

_BETAS = (0.7, 0.99)
_RATE_DIVISOR = 2.6
_STRETCH, _STREAMS = 70, 32
_WHOLE_TEXT = Window(10**6)
_VOCABULARY_SIZE = 8000
_MAX_EPOCHS_UNFROZEN = 4


def fit_ulmfit(data: Dataset, bench: Workbench) -> Servable:
    settings = bench.settings
    vocabulary, general = bench.pretrained.get("ulmfit") or _pretrain(data, bench)
    stack = copy.deepcopy(general)
    groups = discriminative_rates(_layer_groups(stack), 0.004)
    _model_language("Tuning the language model", stack, data.events, vocabulary, groups, settings.epochs or 1, bench)
    head = nn.Sequential(
        *(nn.BatchNorm1d(3 * stack.width), nn.Dropout(0.2), nn.Linear(3 * stack.width, 50), nn.ReLU()),
        *(nn.BatchNorm1d(50), nn.Dropout(0.1), nn.Linear(50, len(data.labels))),
    )
    network = Classifier(stack, head, "concat").to(settings.device)
    window = Window(settings.cutoff or 400, settings.keep)
    _unfreeze_gradually(network, Sequences(data.events, bench.reading, vocabulary, window), data, bench)
    return Servable(bench.reading, window, vocabulary, network)


def discriminative_rates(layers: Sequence[list[nn.Parameter]], top_rate: float) -> list[dict[str, Any]]:
    """Give each layer, listed from the top down, the rate of the one above divided by 2.6."""
    return [{"params": layer, "lr": top_rate / _RATE_DIVISOR**depth} for depth, layer in enumerate(layers)]


def _layer_groups(stack: nn.Module) -> list[list[nn.Parameter]]:
    assert isinstance(stack, AwdStack)
    return [*(list(layer.parameters()) for layer in reversed(stack.layers)), [stack.embedding.weight, stack.word_bias]]


def _pretrain(data: Dataset, bench: Workbench) -> tuple[Vocabulary, AwdStack]:
    settings = bench.settings
    vocabulary = common_words(bench.unlabeled or data.events, bench.reading, _VOCABULARY_SIZE)
    stack = AwdStack(len(vocabulary), settings.embedding_size or 96, settings.width or 192, settings.layers or 2)
    stack.to(settings.device)
    if bench.unlabeled:
        groups = [{"params": stack.parameters(), "lr": 0.01}]
        _model_language("Pretraining the language model", stack, bench.unlabeled, vocabulary, groups, 1, bench)
        bench.pretrained["ulmfit"] = vocabulary, stack
    return vocabulary, stack


def _model_language(
    description: str,
    stack: AwdStack,
    events: Sequence[Event],
    vocabulary: Vocabulary,
    groups: list[dict[str, Any]],
    epochs: int,
    bench: Workbench,
) -> None:
    ids = torch.from_numpy(Sequences(events, bench.reading, vocabulary, _WHOLE_TEXT).ids).long()
    streams = min(_STREAMS, len(ids) // 2)
    text = ids[: len(ids) // streams * streams].view(streams, -1).to(bench.settings.device)
    states: list[State] | None = None

    def loss(start: int) -> Tensor:
        nonlocal states
        stretch = text[:, start : start + _STRETCH + 1]
        logits, states = stack.next_word_logits(stretch[:, :-1], states if start else None)
        return nn.functional.cross_entropy(logits.flatten(0, 1), stretch[:, 1:].flatten())

    stack.train()
    starts = list(range(0, text.shape[1] - 1, _STRETCH)) * epochs
    optimize(description, torch.optim.Adam(groups, betas=_BETAS), starts, loss)


def _unfreeze_gradually(network: Classifier, sequences: Sequences, data: Dataset, bench: Workbench) -> None:
    """Release a layer each epoch at half the rate, and keep the epoch with the lowest loss on a tenth of the data."""
    settings = bench.settings
    order = np.random.default_rng(settings.seed).permutation(len(data))
    check, taught = np.split(order, [max(2, len(data) // 10)])
    layers = [list(network.head.parameters()), *_layer_groups(network.stack)]

    def loss(batch: Rows) -> Tensor:
        return label_loss(network(*sequences.tensors(taught[batch], settings.device)), data, taught[batch])

    best_loss, best_state = np.inf, copy.deepcopy(network.state_dict())
    for epoch in range(len(layers) + _MAX_EPOCHS_UNFROZEN):
        released = layers[: epoch + 1]
        network.train().requires_grad_(False)
        for parameter in (parameter for layer in released for parameter in layer):
            parameter.requires_grad_(True)
        optimizer = torch.optim.Adam(discriminative_rates(released, 0.01 / 2 ** (len(released) - 1)), betas=_BETAS)
        batches = epochs_of(sequences.lengths[taught], 32, 1, settings.seed + epoch)
        optimize(f"Training {len(released)} of {len(layers)} layers", optimizer, batches, loss)
        check_loss = float(label_loss(torch.from_numpy(sequences.logits(network, check)), data, check))
        if check_loss < best_loss:
            best_loss, best_state = check_loss, copy.deepcopy(network.state_dict())
        elif len(released) == len(layers):
            break
    network.load_state_dict(best_state)
