"""Finds the sentences and words behind a score, by taking each away and scoring again."""

import re
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event, Span
from subtone_schemas.labeled import Result
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import Floats, Model, calibrate
from subtone_workers.core.text.clean import strip_markup
from subtone_workers.core.text.sentences import sentence_spans

MAX_CHARACTERS = 50_000
"""The work grows with the square of a text's length."""
WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)*")
_TOP_WORDS = 20


class Part(msgspec.Struct):
    """`effect` is how much the text adds to the log-odds of the top label."""

    text: str
    effect: float


class Explanation(msgspec.Struct):
    """`toward` is the top label, or null if the model gave no scores. Sentences are in order, words by effect."""

    id: str
    task: str
    result: Result
    toward: str | None = None
    sentences: list[Part] = []
    words: list[Part] = []


def explain(model: Model, event: Event) -> Explanation:
    if model.manifest.runner == "pairs":
        raise SubtoneError(f"{model.manifest.task} explains itself: `subtone label` gives the sentences in `pairs`")
    title, body = strip_markup(event.title or ""), strip_markup(event.body or "")
    if len(title) + len(body) > MAX_CHARACTERS:
        raise BadRecordError("too_large", f"explain reads texts of up to {MAX_CHARACTERS:,} characters")
    task = model.manifest.task
    result = score([model], [event])[0][task]
    if not result.scores:
        return Explanation(event.id, task, result)
    toward = max(result.scores, key=result.scores.__getitem__)

    def effects(texts: Sequence[str], without: Sequence[tuple[str, str]]) -> list[Part]:
        variants = [replace(event, title=title, body=body) for title, body in [(title, body), *without]]
        odds = _log_odds(model, variants, model.manifest.labels.index(toward))
        return [
            Part(text, round(float(odds[0]) - rest, 3)) for text, rest in zip(texts, odds[1:].tolist(), strict=True)
        ]

    in_title, in_body = sentence_spans(title), sentence_spans(body)
    sentences = effects(
        [text[start:end] for text, spans in ((title, in_title), (body, in_body)) for start, end in spans],
        [(_cut(title, [span]), body) for span in in_title] + [(title, _cut(body, [span])) for span in in_body],
    )
    places: dict[str, tuple[list[Span], list[Span]]] = {}
    for side, text in enumerate((title, body)):
        for match in WORD.finditer(text):
            places.setdefault(match[0].lower(), ([], []))[side].append(match.span())
    words = effects(list(places), [(_cut(title, first), _cut(body, second)) for first, second in places.values()])
    words.sort(key=lambda part: -abs(part.effect))
    return Explanation(event.id, task, result, toward, sentences, words[:_TOP_WORDS])


def _cut(text: str, spans: Sequence[Span]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _log_odds(model: Model, events: Sequence[Event], label: int) -> Floats:
    chances = calibrate(model.logits(events), model.manifest.calibration)[:, label].clip(1e-9, 1 - 1e-9)
    return np.asarray(np.log(chances / (1 - chances)))
