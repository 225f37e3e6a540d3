"""Finds the sentences and words behind a score, by taking each away and scoring again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Event, Span
from subtone_schemas.labeled import Result
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.html import strip_markup
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.core.text.word_spans import word_spans

MAX_CHARACTERS = 50_000
"""The work grows with the square of a text's length."""
_TOP_WORDS = 20
_EFFECT_DECIMALS = 3
_LEAST_PROBABILITY = 1e-9

Probabilities = Callable[[Sequence[Event], str], Floats]
"""Returns each event's probability of a label."""


class Part(msgspec.Struct):
    """`effect` is how much the text adds to the log-odds of the top label."""

    text: str
    effect: float


class Explanation(msgspec.Struct):
    """`toward` is the given or else the top label, or null without scores. Sentences are in order, words by effect."""

    id: str
    task: str
    result: Result
    toward: str | None = None
    sentences: list[Part] = []
    words: list[Part] = []


@dataclass
class _Removal:
    """A sentence or a word, and the places in the title and the body from which to take it."""

    text: str
    in_title: list[Span] = field(default_factory=list)
    in_body: list[Span] = field(default_factory=list)


def check_length(event: Event) -> None:
    shown_length = len(strip_markup(event.title or "")) + len(strip_markup(event.body or ""))
    if shown_length > MAX_CHARACTERS:
        raise BadRecordError("too_large", f"explain reads texts of up to {MAX_CHARACTERS:,} characters")


def explain_by_removal(event: Event, task: str, result: Result, probabilities: Probabilities) -> Explanation:
    if not result.scores:
        return Explanation(event.id, task, result)
    top_label = result.label or max(result.scores, key=result.scores.__getitem__)
    title = strip_markup(event.title or "")
    body = strip_markup(event.body or "")

    def measure(removals: Sequence[_Removal]) -> list[Part]:
        variants = [msgspec.structs.replace(event, title=title, body=body)]
        for removal in removals:
            shorter_title = _without(title, removal.in_title)
            shorter_body = _without(body, removal.in_body)
            variants.append(msgspec.structs.replace(event, title=shorter_title, body=shorter_body))
        whole, *shortened = _log_odds(probabilities(variants, top_label)).tolist()
        effects = [round(whole - log_odds, _EFFECT_DECIMALS) for log_odds in shortened]
        return [Part(removal.text, effect) for removal, effect in zip(removals, effects, strict=True)]

    sentences = measure(_sentence_removals(title, body))
    words = measure(_word_removals(title, body))
    words.sort(key=lambda word: -abs(word.effect))
    return Explanation(event.id, task, result, top_label, sentences, words[:_TOP_WORDS])


def _sentence_removals(title: str, body: str) -> list[_Removal]:
    removals = []
    for start, end in sentence_spans(title):
        removals.append(_Removal(title[start:end], in_title=[(start, end)]))
    for start, end in sentence_spans(body):
        removals.append(_Removal(body[start:end], in_body=[(start, end)]))
    return removals


def _word_removals(title: str, body: str) -> list[_Removal]:
    """A word is taken from every place where it stands."""
    removals: dict[str, _Removal] = {}
    for start, end in word_spans(title):
        word = title[start:end].lower()
        removals.setdefault(word, _Removal(word)).in_title.append((start, end))
    for start, end in word_spans(body):
        word = body[start:end].lower()
        removals.setdefault(word, _Removal(word)).in_body.append((start, end))
    return list(removals.values())


def _without(text: str, spans: Sequence[Span]) -> str:
    kept = []
    position = 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    kept.append(text[position:])
    return " ".join(kept)


def _log_odds(probabilities: Floats) -> Floats:
    bounded = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.asarray(np.log(bounded / (1 - bounded)))
