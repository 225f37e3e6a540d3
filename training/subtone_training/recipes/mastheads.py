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
from subtone_training.recipes.networks.servable import Servable
from subtone_workers.core.text.tokens import spell_out

# A phrase of this many words is boilerplate if it is in this many of an outlet's articles.
_PHRASE_WORDS = 6
_MIN_BOILERPLATE_ARTICLES = 8
_WORD = re.compile(r"[^\W\d_][^\W_]*")
_WORDS_BEFORE_A_NAME = ("", "the", "by")


def anonymize(events: Sequence[Event], outlets: Sequence[str], other_names: Iterable[str] = ()) -> list[Event]:
    """Return each article as bare words, without outlet names, its authors' names or its outlet's stock phrases."""
    texts = [_words_of(f"{event.title or ''}\n{event.body or ''}") for event in events]
    phrase_counts = Counter[int]()
    for outlet, words in zip(outlets, texts, strict=True):
        phrase_counts.update(set(_phrase_hashes(outlet, words)))
    outlet_names = _name_pattern({*outlets, *other_names})

    anonymous = []
    for event, outlet, words in zip(events, outlets, texts, strict=True):
        body = _without_boilerplate(words, outlet, phrase_counts)
        body = outlet_names.sub("", body)
        body = _without_authors(body, getattr(event, "authors", ()))
        anonymous.append(replace(event, title=None, body=body))
    return anonymous


def _words_of(text: str) -> list[str]:
    normalized = spell_out([(None, text)]).decode(errors="ignore")
    return _WORD.findall(normalized)


def _phrase_hashes(outlet: str, words: list[str]) -> list[int]:
    """Return a hash of the outlet and of the phrase that starts at each word."""
    shifted_words = [words[offset:] for offset in range(_PHRASE_WORDS)]
    return [hash((outlet, *phrase)) for phrase in zip(*shifted_words, strict=False)]


def _name_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Match any of the names, with or without the spaces between its words, and with or without a final s."""
    patterns = {" ?".join(_words_of(name)) for name in names}
    patterns.discard("")
    longest_first = sorted(patterns, key=len, reverse=True)
    return re.compile(rf"\b(?:{'|'.join(longest_first)})s?\b")


def _without_boilerplate(words: list[str], outlet: str, phrase_counts: Counter[int]) -> str:
    kept_words = list(words)
    for start, phrase_hash in enumerate(_phrase_hashes(outlet, words)):
        if phrase_counts[phrase_hash] >= _MIN_BOILERPLATE_ARTICLES:
            kept_words[start : start + _PHRASE_WORDS] = [""] * _PHRASE_WORDS
    return " ".join(filter(None, kept_words))


def _without_authors(body: str, authors: Iterable[str]) -> str:
    for author in authors:
        name = " ".join(_words_of(author))
        # The spaces around both keep a name from matching inside a word.
        body = f" {body} ".replace(f" {name} ", " ").strip()
    return body


def ignore_mastheads(model: Servable, names: Iterable[str]) -> Servable:
    """Give no weight to the words of outlets' names, which also stand alone: think of the Jerusalem Post."""
    if not model.linear:
        return model
    mentions = []
    for name in names:
        for word_before in _WORDS_BEFORE_A_NAME:
            mentions.append(Event(title=f"{word_before} {name}"))
    name_terms = term_matrix(mentions, model.reading).indices
    return dataclasses.replace(model, linear=model.linear.ignoring(name_terms))
