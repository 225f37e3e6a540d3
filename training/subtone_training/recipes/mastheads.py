"""Hides which outlet wrote an article, for tasks whose labels follow the outlet.

Otherwise a model learns names, footers and each scraper's habits, scores near 1.0 on a random split, and reads nothing.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from subtone_schemas.events import Event
from subtone_training.data.terms import term_matrix
from subtone_training.recipes.workbench import Servable
from subtone_workers.core.text.tokens import spell_out

_PHRASE_WORDS = 6
_REPEATS_OF_BOILERPLATE = 8
_WORD = re.compile(r"[^\W\d_][^\W_]*")


def name_words(name: str) -> list[str]:
    return _WORD.findall(spell_out([(None, name)]).decode(errors="ignore"))


def anonymize(events: Sequence[Event], outlets: Sequence[str], other_names: Iterable[str] = ()) -> list[Event]:
    """Return each article as bare words, without outlet names, its authors' names or its outlet's stock phrases."""
    texts = [name_words(f"{event.title or ''}\n{event.body or ''}") for event in events]
    repeats = Counter(
        phrase for outlet, words in zip(outlets, texts, strict=True) for phrase in set(_phrases(outlet, words))
    )
    spellings = sorted({" ?".join(name_words(name)) for name in {*outlets, *other_names}} - {""}, key=len, reverse=True)
    names = re.compile(rf"\b(?:{'|'.join(spellings)})s?\b")
    anonymous = []
    for event, outlet, words in zip(events, outlets, texts, strict=True):
        kept = list(words)
        for start, phrase in enumerate(_phrases(outlet, words)):
            if repeats[phrase] >= _REPEATS_OF_BOILERPLATE:
                kept[start : start + _PHRASE_WORDS] = [""] * _PHRASE_WORDS
        body = names.sub("", " ".join(filter(None, kept)))
        for author in getattr(event, "authors", ()):
            body = f" {body} ".replace(f" {' '.join(name_words(author))} ", " ").strip()
        anonymous.append(replace(event, title=None, body=body))
    return anonymous


def _phrases(outlet: str, words: list[str]) -> Iterable[int]:
    return (hash((outlet, *phrase)) for phrase in zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))


def deafen(model: Servable, names: Iterable[str]) -> Servable:
    """Give no weight to the words of outlets' names, which also stand alone: think of the Jerusalem Post."""
    if not model.linear:
        return model
    phrases = [Event(title=f"{lead} {name}") for name in names for lead in ("", "the", "by")]
    return dataclasses.replace(model, linear=model.linear.ignoring(term_matrix(phrases, model.reading).indices))
