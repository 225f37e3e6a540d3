"""Loads spaCy's tagger and entity recognizer. Needs the `linguistics` extra."""

from functools import cache
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.extras import needing_extra

TAGS = ("tok2vec", "tagger", "attribute_ruler", "lemmatizer")
ENTITIES = ("ner",)


@cache
def load_tagger(name: str, parts: tuple[str, ...]) -> Any:
    """`name` is an installed spaCy pipeline, or a folder that holds one."""
    with needing_extra("linguistics"):
        import spacy
    try:
        return spacy.load(name, enable=parts)
    except OSError:
        advice = "run python -m spacy download en_core_web_sm, or set `tagger` to a folder that holds it"
        raise SubtoneError(f"spaCy has no pipeline {name}: {advice}") from None
