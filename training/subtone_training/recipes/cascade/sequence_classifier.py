"""Makes a teacher of a Hugging Face sequence classifier, and checks its int8 graph against PyTorch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from msgspec.structs import replace
from torch import Tensor, nn

from subtone_schemas.errors import SubtoneError
from subtone_training.recipes.cascade.pretrained import Pretrained, Source, export_transformer, load_pretrained
from subtone_training.recipes.cascade.teacher import Encoder, TeacherParts
from subtone_workers.core.runners.cascade.decisions import probabilities_of
from subtone_workers.core.runners.cascade.teacher import Head
from subtone_workers.core.runners.cascade.transformer import PieceTokenizer

log = logging.getLogger(__name__)
_ADVICE = "Give a Hugging Face name, with @revision to pin it, or a folder that holds a model and its tokenizer"
_USE_AS_TEACHER = "To train a head on it, run `subtone train FILE --teacher MODEL`"
_RESERVED_POSITIONS = 2
"""RoBERTa and its kin number their tokens from 2."""
_TOLERATED_GAP = 0.1
"""Rounding to int8 moves the scores of a few texts far, and a faulty export moves those of most."""
_TEXTS_TO_CHECK = 200
_OWN_TEXTS = (
    "Thanks!",
    "This is the best thing that I have bought all year.",
    "The film was dull, far too long and badly acted.",
    "I was charged twice, and nobody answers my emails.",
    "How do I reset my password?",
    "What a lovely surprise, we are all delighted.",
    "You are an idiot, and everyone here hates you.",
    "Shares fell 4% on Monday after the bank cut its forecast.",
    "The home team won the final with a goal in the last minute.",
    "Researchers have found a protein that slows the disease in mice.",
    "Parliament votes on the new budget next week.",
    "WIN a FREE phone!!! Reply YES to claim your prize",
    "I am scared that the storm will flood our street again.",
    "Please cancel my order and send the money back.",
    "Friendly staff, clean rooms and a wonderful breakfast 😊",
    "The app crashes whenever I open the settings.",
    "Das Essen war kalt und der Kellner unfreundlich.",
    "Muchas gracias, el paquete llegó a tiempo.",
    "这个产品非常好用",
    "The parcel came late, the box was torn, and half of the parts were missing. " * 40,
)


@dataclass(frozen=True)
class SequenceClassifier:
    pretrained: Pretrained
    labels: tuple[str, ...]
    """In the order of its logits."""
    is_multi_label: bool


class Parity(NamedTuple):
    """How near the int8 graph is to PyTorch."""

    text_count: int
    agreement: float
    """The share of texts with the same best label."""
    score_gap: float
    """The mean over texts of the largest difference in a score."""


class ExportedClassifier(NamedTuple):
    teacher: TeacherParts
    parity: Parity


def load_classifier(name: str) -> SequenceClassifier:
    """Raise `SubtoneError` unless it is a trained classifier that loads without running code of its own."""
    config = _read_config(name)
    _check_config(name, config)
    pretrained = load_pretrained(name, _TrainedClassifier, _ADVICE)
    _check_tokenizer(name, pretrained)

    window = pretrained.rules.window
    position_count = getattr(config, "max_position_embeddings", 0)
    if 0 < position_count < window + _RESERVED_POSITIONS:
        window = position_count - _RESERVED_POSITIONS
    # A classifier is given texts as they are, whatever prefix its encoder once had.
    rules = replace(pretrained.rules, window=window, prefix="", is_tuned=True)
    labels = tuple(str(config.id2label[column]) for column in range(config.num_labels))
    return SequenceClassifier(Pretrained(pretrained.model, pretrained.tokenizer, rules), labels, _is_multi(config))


def export_classifier(classifier: SequenceClassifier, texts: Sequence[str]) -> ExportedClassifier:
    """The graph is checked on texts of our own, and on a sample of these."""
    pretrained = classifier.pretrained
    name = pretrained.rules.name
    log.info("Exporting %s", name)
    label_count = len(classifier.labels)
    identity = Head(np.eye(label_count, dtype=np.float32), np.zeros(label_count, np.float32))
    checked_texts = [*_OWN_TEXTS, *texts[:: 1 + len(texts) // _TEXTS_TO_CHECK]]
    try:
        encoder = Encoder.of(export_transformer(_Logits(pretrained.model)), pretrained.tokenizer, pretrained.rules)
        parity = _measure_parity(classifier, encoder, checked_texts)
    # Each architecture fails in its own way, in PyTorch, the quantizer or ONNX Runtime.
    except Exception as error:
        raise SubtoneError(f"{name} cannot be exported to ONNX: {_first_line(error)}") from None
    if not parity.score_gap <= _TOLERATED_GAP:
        raise SubtoneError(
            f"{name} cannot be served in int8: on {parity.text_count} texts its scores are on average "
            f"{parity.score_gap:.3f} away from PyTorch's, and {_TOLERATED_GAP} is allowed"
        )
    return ExportedClassifier(TeacherParts(encoder, identity), parity)


def _read_config(name: str) -> Any:
    source = Source.of(name)
    try:
        fields, _ = transformers.PretrainedConfig.get_config_dict(source.name, revision=source.revision)
        # With a known `model_type` it would load, but as another network than its authors trained.
        if fields.get("auto_map"):
            raise SubtoneError(f"{name} needs remote code, which Subtone never runs")
        return transformers.AutoConfig.from_pretrained(source.name, revision=source.revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise SubtoneError(f"cannot load the transformer {name}. {_ADVICE}. {_first_line(error)}") from None


def _check_config(name: str, config: Any) -> None:
    architectures = config.architectures or []
    if architectures and not any(found.endswith("ForSequenceClassification") for found in architectures):
        raise SubtoneError(f"{name} has no trained classification head: it is a {architectures[0]}. {_USE_AS_TEACHER}")
    if config.problem_type == "regression" or (config.num_labels == 1 and not _is_multi(config)):
        raise SubtoneError(f"{name} is a regression model: it gives numbers, and no labels")
    if sorted(config.id2label) != list(range(config.num_labels)):
        raise SubtoneError(f"the `id2label` of {name} does not number its labels from 0 without gaps")


def _check_tokenizer(name: str, pretrained: Pretrained) -> None:
    """Where the tokenizer's files are missing, Transformers makes one that knows no word."""
    tokenizer = PieceTokenizer(pretrained.tokenizer, pretrained.rules).tokenizer
    if tokenizer.get_vocab_size() <= len(tokenizer.get_added_tokens_decoder()):
        raise SubtoneError(f"{name} has no tokenizer; save it in the same folder as the model")


def _is_multi(config: Any) -> bool:
    return bool(config.problem_type == "multi_label_classification")


class _TrainedClassifier:
    """Loads as Transformers does, but refuses where that would fill in random weights."""

    @staticmethod
    def from_pretrained(name: str, **options: Any) -> Any:
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
        if loading["missing_keys"]:
            missing = min(loading["missing_keys"])
            raise SubtoneError(f"{name} has no trained classification head: it lacks {missing}. {_USE_AS_TEACHER}")
        if loading["mismatched_keys"]:
            mismatched, *_ = min(loading["mismatched_keys"])
            raise SubtoneError(f"the config of {name} does not fit its weights: {mismatched} has another size")
        return model


class _Logits(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor) -> Tensor:
        logits: Tensor = self.model(input_ids=ids, return_dict=True).logits
        return logits


@torch.no_grad()
def _measure_parity(classifier: SequenceClassifier, encoder: Encoder, texts: Sequence[str]) -> Parity:
    module = _Logits(classifier.pretrained.model).eval()
    logits = [module(torch.tensor([encoder.transformer.pieces.ids(text)])) for text in texts]
    in_pytorch = probabilities_of(torch.cat(logits).double().numpy(), classifier.is_multi_label)
    in_serving = probabilities_of(encoder.features(texts).astype(np.float64), classifier.is_multi_label)
    return Parity(
        text_count=len(texts),
        agreement=float(np.mean(in_pytorch.argmax(axis=1) == in_serving.argmax(axis=1))),
        score_gap=float(np.abs(in_pytorch - in_serving).max(axis=1).mean()),
    )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
