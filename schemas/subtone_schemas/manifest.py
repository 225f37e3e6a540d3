"""The manifest of a model bundle: all that serving needs beside the graph and the vocabulary."""

from typing import Literal

import msgspec

BUNDLE_FORMAT = 1
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
"""Names of tasks, kinds and versions become folder names and parts of consumer group names."""

Field = Literal["title", "body", "best_answer"]
TokenizerName = Literal["fast-1", "nltk-1"]


class Reading(msgspec.Struct, frozen=True):
    """How an event becomes words. Models that agree on this share one tokenization."""

    tokenizer: TokenizerName = "fast-1"
    fields: tuple[Field, ...] = ("title", "body")


class Window(msgspec.Struct, frozen=True):
    """The words that the LSTM reads. A graph's linear path reads them all."""

    cutoff: int
    keep: Literal["first", "last"] = "first"


class Calibration(msgspec.Struct, frozen=True):
    """Scores are `softmax(scale * logits + bias)`."""

    scale: float
    bias: tuple[float, ...]


class AbstentionRules(msgspec.Struct, frozen=True):
    """When the model gives no label."""

    min_confidence: float = 0.0
    min_words: int = 1
    english_only: bool = True
    min_topic: float | None = None
    min_further_label: float | None = None
    """Where a text may have several labels, the score that each needs beside the best."""
    min_evidence: float | None = None
    """A text to which a cascade's teacher gives less evidence for all labels together fits none of them."""


class PairRules(msgspec.Struct, frozen=True):
    """The log-odds above which a sentence is a claim, and a pair is kept."""

    min_claim: float
    min_pair: float
    detecting_scale: float = 1
    """Shrinks a post's log-odds where its claims had to be detected."""
    features: Literal["arguments-1"] = "arguments-1"


class EncoderRules(msgspec.Struct, frozen=True):
    """How a transformer reads a text, and where it came from."""

    name: str
    revision: str = ""
    window: int = 256
    """In its own tokens."""
    prefix: str = ""
    is_tuned: bool = False


class Probe(msgspec.Struct, frozen=True):
    """An input with the logits that training computed for it, checked on each machine that loads the model."""

    ids: tuple[int, ...]
    terms: tuple[int, ...]
    logits: tuple[float, ...]


class TrainingData(msgspec.Struct, frozen=True):
    """What the model learned from."""

    fingerprint: str
    labeled: int
    unlabeled: int
    description: str


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """`manifest.json` of a model bundle. `runner` names the code that serves it, which may need only some fields."""

    format: int = BUNDLE_FORMAT
    task: str
    kind: str
    labels: tuple[str, ...]
    version: str = ""
    created_at: str = ""
    runner: str = "classifier"
    recipe: str
    reading: Reading = Reading()
    window: Window = Window(cutoff=1)
    calibration: Calibration = Calibration(scale=1, bias=())
    abstention: AbstentionRules = AbstentionRules()
    pairs: PairRules | None = None
    encoder: EncoderRules | None = None
    min_certainty: float = 0
    """A cascade's student hands a text on when it is less sure than this."""
    probes: tuple[Probe, ...] = ()
    data: TrainingData = TrainingData(fingerprint="", labeled=0, unlabeled=0, description="")
    scores: dict[str, float] = {}
    checksums: dict[str, str] = {}

    @property
    def is_multi_label(self) -> bool:
        return self.abstention.min_further_label is not None
