"""Pretrained transformers: which ones are the defaults, and how one is loaded and exported."""

import logging
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from safetensors import SafetensorError
from torch import Tensor, nn

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import EncoderRules
from subtone_training.data.model_folder import check_model_folder
from subtone_training.recipes.cascade.int8_embedding import int8_word_table
from subtone_training.recipes.networks.export.graph import OPSET

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
_LONGEST_WINDOW = 256
_ADVICE = "Give a Hugging Face name or a folder that holds a model; `--teacher none` trains without one"


class Source(NamedTuple):
    name: str
    revision: str | None

    @classmethod
    def of(cls, name: str) -> "Source":
        if Path(name).is_dir() or "@" not in name:
            return cls(name, _REVISIONS.get(name))
        return cls(*name.split("@", 1))


@dataclass(frozen=True)
class Pretrained:
    model: Any
    tokenizer: bytes
    """In the format of the `tokenizers` library."""
    rules: EncoderRules


def load_pretrained(name: str, model_class: Any = transformers.AutoModel, advice: str = _ADVICE) -> Pretrained:
    """`name` is a model on the Hugging Face hub, with `@revision` if it is to be pinned, or a folder."""
    check_model_folder(name)
    name, revision = Source.of(name)
    # Left unsaid, Transformers would ask at the terminal whether to run a model's own code.
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        # The exporter traces the plain form of attention, and on a CPU that is no slower for short texts.
        model = model_class.from_pretrained(name, attn_implementation="eager", dtype=torch.float32, **options)
        tokenizer_file = tokenizer.backend_tokenizer.to_str().encode()
    except (OSError, ValueError, AttributeError, SafetensorError) as error:
        raise SubtoneError(f"cannot load the transformer {name}. {advice}. {str(error).splitlines()[0]}") from None
    rules = EncoderRules(
        name=Path(name).absolute().name if Path(name).is_dir() else name,
        revision=revision or getattr(model.config, "_commit_hash", None) or "",
        window=min(_LONGEST_WINDOW, tokenizer.model_max_length),
        prefix=_prefix_of(name),
    )
    return Pretrained(model.eval(), tokenizer_file, rules)


def _prefix_of(name: str) -> str:
    """The cards of the e5 models ask for this on every text, for any task but retrieval."""
    if "e5" in Path(name).name.lower().split("-"):
        return "query: "
    return ""


class SentenceEncoder(nn.Module):
    """Gives the mean of the last layer's outputs, with length one."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.width: int = model.config.hidden_size
        self.depth: int = model.config.num_hidden_layers

    def forward(self, ids: Tensor, is_token: Tensor | None = None) -> Tensor:
        outputs = self.model(input_ids=ids, attention_mask=is_token).last_hidden_state.float()
        if is_token is not None:
            outputs = outputs * is_token[..., None]
        return nn.functional.normalize(outputs.sum(dim=1))


def export_transformer(module: nn.Module) -> bytes:
    """Return an int8 graph from the `ids` of one text to its `features`."""
    example = torch.ones(1, 9, dtype=torch.long)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        names: dict[str, Any] = {
            "input_names": ["ids"],
            "output_names": ["features"],
            "dynamic_axes": {"ids": {1: "tokens"}},
        }
        float_path = Path(folder, "float.onnx")
        int8_path = Path(folder, "int8.onnx")
        with int8_word_table(module.cpu().eval()):
            torch.onnx.export(module, (example,), float_path, dynamo=False, opset_version=OPSET, **names)
        # The quantizer logs advice that is not for our users.
        logging.disable(logging.WARNING)
        try:
            # With 7-bit weights no sum overflows on a processor without VNNI, so all machines compute alike.
            quantize_dynamic(
                float_path, int8_path, per_channel=True, reduce_range=True, op_types_to_quantize=["MatMul", "Gather"]
            )
        finally:
            logging.disable(logging.NOTSET)
        return int8_path.read_bytes()
