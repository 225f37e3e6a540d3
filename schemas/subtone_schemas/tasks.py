"""How a task's model is trained."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from subtone_schemas.manifest import Field as TextField
from subtone_schemas.section import Section

AUTO = "auto"
"""Leaves a choice to training, which makes it from the task's live model and its texts."""
Effort = Literal["fast", "auto", "best"]
"""The student alone, the cascade, or the teacher for every text."""
Score = Annotated[float, Field(ge=0, le=1)]


class TaskSettings(Section):
    """`[tasks.<name>]`. A size left out is chosen by the recipe."""

    kind: str | None = None
    recipe: str = AUTO
    fields: tuple[TextField, ...] = Field(default=("title", "body"), min_length=1)
    labels: Path | None = None
    multi_label: bool | None = None
    sides: dict[str, list[str]] = {}
    mastheads: list[str] = []
    balanced: bool | None = None
    topic_gate: bool | None = None
    english_only: bool | None = None
    min_confidence: Score | None = None
    thresholds: dict[str, Score] = {}
    effort: Effort | None = None
    description: str = "Supplied by the user."

    base: list[Path] = []
    labeled_limit: PositiveInt = 20_000
    unlabeled: list[Path] = []
    unlabeled_limit: int = Field(default=20_000, ge=0)
    teacher: str = AUTO
    tune_teacher: bool | None = None
    folds: int | None = Field(default=None, ge=1, le=5)
    refit: bool | None = None

    cutoff: PositiveInt | None = None
    keep: Literal["first", "last"] = "first"
    width: PositiveInt | None = None
    layers: PositiveInt | None = None
    embedding_size: PositiveInt | None = None
    epochs: PositiveInt | None = None
    bidirectional: bool = False
    embeddings: str = "learned"
    features: Literal["char", "word", "word+char", "word-ngram", "word-pos"] = "word"
    relations: Path | None = None
    min_pair_count: PositiveInt = 3
    device: str = AUTO
    seed: int = 0
