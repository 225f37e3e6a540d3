"""Loads spaCy's tagger and entity recognizer. Needs the `linguistics` extra."""

import re
from functools import cache
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.extras import needing_extra
from subtone_workers.core.text.html import strip_markup

TAGS = ("tok2vec", "tagger", "attribute_ruler", "lemmatizer")
ENTITIES = ("ner",)
# spaCy takes quadratic time on a long run without spaces.
_LONG_RUN = re.compile(r"(\S{60})\S+")
_LINE_END = re.compile(r" ?\n[ \n]*")
_SPACES = re.compile(r"[^\S\n]+")


def taggable(text: str, most_characters: int) -> str:
    """Return the start of what a reader would see."""
    text = strip_markup(text)
    text = _SPACES.sub(" ", text)
    text = _LONG_RUN.sub(r"\1", text)
    text = _LINE_END.sub("\n", text)
    return text.strip()[:most_characters]


@cache
def load_tagger(name: str, parts: tuple[str, ...]) -> Any:
    """Load these parts of a spaCy pipeline. `name` is an installed pipeline, or a folder that holds one."""
    with needing_extra("linguistics"):
        import spacy
    try:
        return spacy.load(name, enable=parts)
    except (OSError, AttributeError, TypeError, ValueError):
        advice = "run python -m spacy download en_core_web_sm, or set `tagger` to a folder that holds it"
        raise SubtoneError(f"spaCy has no pipeline {name}: {advice}") from None
