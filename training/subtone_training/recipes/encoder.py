"""A pretrained transformer as a teacher: fine-tuned, or frozen under a logistic regression."""

import copy
import logging
from collections.abc import Callable, Sequence
from typing import Any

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
from subtone_training.recipes.linear import as_logits
from subtone_training.recipes.networks.loop import epochs_of, label_loss, optimize, similar_lengths
from subtone_workers.runtime.progress import steps

log = logging.getLogger(__name__)
TextScorer = Callable[[Sequence[str]], NDArray[np.float64]]
_TOKENS_PER_BATCH = 4096


class Encoder:
    """`name` is a Hugging Face model or a folder."""

    def __init__(self, name: str, device: str) -> None:
        log.info("Loading the teacher %s (a name is fetched from Hugging Face on first use)", name)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
            self._model: Any = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).to(device).eval()
        except (OSError, ValueError) as error:
            advice = "Give --teacher a folder that holds a model, or `none` to train without one"
            raise SubtoneError(f"cannot load the teacher {name}. {advice}. {str(error).splitlines()[0]}") from None
        self._device = torch.device(device)
        # Where the processor has bfloat16, it is three times as fast.
        self._halved = self._device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        self._features: dict[tuple[str, int], NDArray[np.float16]] = {}

    def features(self, texts: Sequence[str], max_tokens: int) -> NDArray[np.float16]:
        """Return the mean output of three layers. The middle ones keep the style that the last has dropped."""
        if new := [text for text in dict.fromkeys(texts) if (text, max_tokens) not in self._features]:
            rows = self._apply(self._model, new, max_tokens, lambda layers: torch.cat(layers, dim=1).half())
            self._features.update(zip(((text, max_tokens) for text in new), rows, strict=True))
        return np.stack([self._features[text, max_tokens] for text in texts])

    def probe(self, texts: Sequence[str], data: Dataset, max_tokens: int) -> TextScorer:
        features = self.features(texts, max_tokens).astype(np.float32)
        model = make_pipeline(StandardScaler(), LogisticRegression(C=2 / features.shape[1], max_iter=500))
        model.fit(features, data.targets, logisticregression__sample_weight=data.weights)

        def score(texts: Sequence[str]) -> NDArray[np.float64]:
            parts = np.array_split(self.features(texts, max_tokens), 1 + len(texts) // 10_000)
            return as_logits(np.concatenate([model.decision_function(part.astype(np.float32)) for part in parts]))

        return score

    def fine_tune(self, texts: Sequence[str], data: Dataset, max_tokens: int, seed: int) -> TextScorer:
        model = copy.deepcopy(self._model)
        model.get_input_embeddings().requires_grad_(False)
        head = nn.Linear(model.config.hidden_size, len(data.labels), device=self._device)
        pieces = self._split(texts, max_tokens)

        def loss(rows: Rows) -> Tensor:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._halved):
                layers = self._pool(model, [pieces[row] for row in rows])
            return label_loss(head(layers[-1]), data, rows)

        groups = [{"params": model.parameters(), "lr": 0.027 / model.config.hidden_size}, {"params": head.parameters()}]
        batches = epochs_of(np.array([len(each) for each in pieces]), 16, 2, seed)
        optimize("Fine-tuning the teacher", torch.optim.AdamW(groups, 1e-3, fused=True), batches, loss)
        return lambda texts: self._apply(model, texts, max_tokens, lambda layers: head(layers[-1]).double())

    def _split(self, texts: Sequence[str], max_tokens: int) -> list[list[int]]:
        beginnings = [text[: 10 * max_tokens] for text in texts]
        return list(self._tokenizer(beginnings, truncation=True, max_length=max_tokens)["input_ids"])

    def _pool(self, model: Any, pieces: list[list[int]]) -> list[Tensor]:
        batch = self._tokenizer.pad({"input_ids": pieces}, pad_to_multiple_of=8, return_tensors="pt").to(self._device)
        layers = model(**batch, output_hidden_states=True).hidden_states
        shares = batch["attention_mask"] / batch["attention_mask"].sum(dim=1, keepdim=True)
        chosen = (layers[len(layers) // 3], layers[2 * len(layers) // 3], layers[-1])
        return [(layer.float() * shares[..., None]).sum(dim=1) for layer in chosen]

    @torch.no_grad()
    def _apply(
        self, model: Any, texts: Sequence[str], max_tokens: int, finish: Callable[[list[Tensor]], Tensor]
    ) -> NDArray[Any]:
        model = copy.deepcopy(model).bfloat16() if self._halved else model
        pieces = self._split(texts, max_tokens)
        batches = similar_lengths(np.array([len(each) for each in pieces]), _TOKENS_PER_BATCH // max_tokens)
        outputs = [
            finish(self._pool(model, [pieces[row] for row in rows])).cpu().numpy()
            for rows in steps(batches, f"The teacher reads {len(texts):,} texts")
        ]
        return np.concatenate(outputs)[np.concatenate(batches).argsort()]
