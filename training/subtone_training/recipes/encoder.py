"""A pretrained transformer as a teacher: fine-tuned, or frozen under a logistic regression."""

import copy
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from subtone_schemas.errors import SubtoneError
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.data.model_folder import check_model_folder
from subtone_training.recipes.linear import as_logits
from subtone_training.recipes.networks.loop import (
    batches_by_length,
    in_original_order,
    label_loss,
    optimize,
    training_batches,
)
from subtone_workers.runtime.progress import steps

log = logging.getLogger(__name__)

TextScorer = Callable[[Sequence[str]], NDArray[np.float64]]
"""Returns a row of logits for each text."""
_TokenIds = list[int]

_MAX_CHARACTERS_PER_TOKEN = 10
_TOKENS_PER_BATCH = 4096
_TEXTS_SCORED_AT_ONCE = 10_000

_TUNING_EPOCHS = 2
_TUNING_BATCH_SIZE = 16
_HEAD_LEARNING_RATE = 1e-3
_LEARNING_RATE_TIMES_WIDTH = 0.027


class _PooledLayers(NamedTuple):
    """The mean output over each text's tokens, a third of the way up the model, two thirds up, and at the top."""

    lower: Tensor
    upper: Tensor
    top: Tensor


class Encoder:
    """A pretrained transformer. `name` is a Hugging Face model or a folder."""

    def __init__(self, name: str, device: str) -> None:
        check_model_folder(name)
        log.info("Loading the teacher %s (a name is fetched from Hugging Face on first use)", name)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
            model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
        except (OSError, ValueError) as error:
            advice = "Give --teacher a folder that holds a model, or `none` to train without one"
            cause = str(error).splitlines()[0]
            raise SubtoneError(f"cannot load the teacher {name}. {advice}. {cause}") from None
        self._device = torch.device(device)
        self._model: Any = model.to(self._device).eval()
        # Where the processor has bfloat16, it is three times as fast.
        self._uses_bfloat16 = self._device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        self._feature_cache: dict[tuple[str, int], NDArray[np.float16]] = {}

    def features(self, texts: Sequence[str], max_tokens: int) -> NDArray[np.float16]:
        """Return the mean output of three layers. The middle ones keep the style that the last has dropped."""
        new_texts = [text for text in dict.fromkeys(texts) if (text, max_tokens) not in self._feature_cache]
        if new_texts:
            new_features = self._infer(self._model, new_texts, max_tokens, _join_layers)
            for text, text_features in zip(new_texts, new_features, strict=True):
                self._feature_cache[text, max_tokens] = text_features
        return np.stack([self._feature_cache[text, max_tokens] for text in texts])

    def probe(self, texts: Sequence[str], data: Dataset, max_tokens: int) -> TextScorer:
        """Fit a logistic regression to the frozen model's features. `texts` are those of `data`."""
        features = self.features(texts, max_tokens).astype(np.float32)
        regression = LogisticRegression(C=2 / features.shape[1], max_iter=500)
        model = make_pipeline(StandardScaler(), regression)
        model.fit(features, data.targets, logisticregression__sample_weight=data.weights)

        def score(texts: Sequence[str]) -> NDArray[np.float64]:
            chunk_count = 1 + len(texts) // _TEXTS_SCORED_AT_ONCE
            margins = []
            for chunk in np.array_split(self.features(texts, max_tokens), chunk_count):
                margins.append(model.decision_function(chunk.astype(np.float32)))
            return as_logits(np.concatenate(margins))

        return score

    def fine_tune(self, texts: Sequence[str], data: Dataset, max_tokens: int, seed: int) -> TextScorer:
        """Train a copy of the model, but for its embeddings, under a new linear head. `texts` are those of `data`."""
        model = copy.deepcopy(self._model)
        model.get_input_embeddings().requires_grad_(False)
        width = model.config.hidden_size
        head = nn.Linear(width, len(data.labels), device=self._device)
        token_ids = self._tokenize(texts, max_tokens)

        def loss(rows: Rows) -> Tensor:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._uses_bfloat16):
                layers = self._pool(model, token_ids, rows)
            return label_loss(head(layers.top), data, rows)

        parameter_groups = [
            {"params": model.parameters(), "lr": _LEARNING_RATE_TIMES_WIDTH / width},
            {"params": head.parameters(), "lr": _HEAD_LEARNING_RATE},
        ]
        optimizer = torch.optim.AdamW(parameter_groups, fused=True)
        batches = training_batches(_lengths(token_ids), _TUNING_BATCH_SIZE, _TUNING_EPOCHS, seed)
        optimize("Fine-tuning the teacher", optimizer, batches, loss)

        def score(texts: Sequence[str]) -> NDArray[np.float64]:
            return self._infer(model, texts, max_tokens, lambda layers: head(layers.top).double())

        return score

    def _tokenize(self, texts: Sequence[str], max_tokens: int) -> list[_TokenIds]:
        beginnings = [text[: _MAX_CHARACTERS_PER_TOKEN * max_tokens] for text in texts]
        encoded = self._tokenizer(beginnings, truncation=True, max_length=max_tokens)
        return list(encoded["input_ids"])

    def _pool(self, model: Any, token_ids: list[_TokenIds], rows: Rows) -> _PooledLayers:
        unpadded = {"input_ids": [token_ids[row] for row in rows]}
        batch = self._tokenizer.pad(unpadded, pad_to_multiple_of=8, return_tensors="pt").to(self._device)
        layers = model(**batch, output_hidden_states=True).hidden_states
        mask = batch["attention_mask"]
        token_weights: Tensor = mask / mask.sum(dim=1, keepdim=True)

        def mean(layer: Tensor) -> Tensor:
            return (layer.float() * token_weights[..., None]).sum(dim=1)

        depth = len(layers)
        return _PooledLayers(mean(layers[depth // 3]), mean(layers[2 * depth // 3]), mean(layers[-1]))

    @torch.no_grad()
    def _infer(
        self, model: Any, texts: Sequence[str], max_tokens: int, read_out: Callable[[_PooledLayers], Tensor]
    ) -> NDArray[Any]:
        """Run the model over the texts in batches, and return the row that `read_out` makes for each."""
        if self._uses_bfloat16:
            model = copy.deepcopy(model).bfloat16()
        token_ids = self._tokenize(texts, max_tokens)
        batches = batches_by_length(_lengths(token_ids), _TOKENS_PER_BATCH // max_tokens)
        outputs = []
        for rows in steps(batches, f"The teacher reads {len(texts):,} texts"):
            layers = self._pool(model, token_ids, rows)
            outputs.append(read_out(layers).cpu().numpy())
        return in_original_order(outputs, batches)


def _join_layers(layers: _PooledLayers) -> Tensor:
    return torch.cat(layers, dim=1).half()


def _lengths(token_ids: list[_TokenIds]) -> NDArray[np.intp]:
    return np.array([len(ids) for ids in token_ids])
