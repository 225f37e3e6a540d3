"""Reads from an article what the methods compare: its words, verbs, organizations, figures and negative sentences."""

import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from subtone_schemas.events import Event
from subtone_workers.core.extras import needing_extra
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.core.text.tagging import ENTITIES, TAGS, load_tagger, taggable

MOST_CHARACTERS = 10_000
WORD = np.dtype([("hash", "<u4"), ("count", "<u2")])
_NEGATIVE = -0.05
_LONGEST_SENTENCE = 1000
_YEAR = re.compile(r"(19|20)\d\d")


class Traits(msgspec.Struct, array_like=True, gc=False):
    """Counts of distinct things, except `negative`. `words` is an array of `WORD`, in order of hash."""

    words: bytes
    verbs: int
    organizations: int
    figures: int
    negative: int


class Reader:
    def __init__(self, tagger: str) -> None:
        with needing_extra("linguistics"):
            from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
        self._tagger, self._sentiment = load_tagger(tagger, TAGS + ENTITIES), SentimentIntensityAnalyzer()

    def read(self, articles: Sequence[Event]) -> Iterator[Traits]:
        texts = (taggable(f"{each.title or ''}\n{each.body or ''}", MOST_CHARACTERS) for each in articles)
        return map(self._traits, self._tagger.pipe(texts, batch_size=4))

    def _traits(self, document: Any) -> Traits:
        lemmas = [zlib.crc32(each.lemma_.lower().encode()) for each in document if each.is_alpha and not each.is_stop]
        words = np.rec.fromarrays(np.unique(np.array(lemmas, np.uint32), return_counts=True), WORD)
        verbs, nouns = ({each.lemma_.lower() for each in document if each.pos_ == tag} for tag in ("VERB", "NOUN"))
        numbers = (token for token in document if token.like_num and token.ent_type_ != "MONEY")
        text = document.text
        sentences = (text[start:end][:_LONGEST_SENTENCE] for start, end in sentence_spans(text))
        return Traits(
            words.tobytes(),
            len(verbs - nouns),
            len({entity.text.lower() for entity in document.ents if entity.label_ == "ORG"}),
            len({each.lower_ for each in numbers if each.ent_type_ != "DATE" or _YEAR.fullmatch(each.text)}),
            sum(self._sentiment.polarity_scores(sentence)["compound"] <= _NEGATIVE for sentence in sentences),
        )
