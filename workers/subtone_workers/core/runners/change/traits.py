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

WORD = np.dtype([("hash", "<u4"), ("count", "<u2")])
_MAX_CHARACTERS = 10_000
_TAGGER_BATCH_SIZE = 4
_NEGATIVE_SENTIMENT = -0.05
_LONGEST_SENTENCE = 1000
_YEAR = re.compile(r"(19|20)\d\d")


class Traits(msgspec.Struct, array_like=True, gc=False):
    """Counts of distinct things, except `negative`. `words` is an array of `WORD`, in order of hash."""

    words: bytes
    verbs: int
    organizations: int
    figures: int
    negative: int


class TraitReader:
    """Finds traits with a spaCy pipeline and VADER's sentiment lexicon."""

    def __init__(self, tagger: str) -> None:
        with needing_extra("linguistics"):
            from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
        self._tagger = load_tagger(tagger, TAGS + ENTITIES)
        self._sentiment = SentimentIntensityAnalyzer()

    def read(self, articles: Sequence[Event]) -> Iterator[Traits]:
        texts = map(_text_to_tag, articles)
        for document in self._tagger.pipe(texts, batch_size=_TAGGER_BATCH_SIZE):
            yield Traits(
                words=_word_counts(document),
                verbs=len(_lemmas(document, "VERB") - _lemmas(document, "NOUN")),
                organizations=_count_organizations(document),
                figures=_count_figures(document),
                negative=self._count_negative_sentences(document.text),
            )

    def _count_negative_sentences(self, text: str) -> int:
        count = 0
        for start, end in sentence_spans(text):
            sentence = text[start:end][:_LONGEST_SENTENCE]
            if self._sentiment.polarity_scores(sentence)["compound"] <= _NEGATIVE_SENTIMENT:
                count += 1
        return count


def _text_to_tag(article: Event) -> str:
    return taggable(f"{article.title or ''}\n{article.body or ''}", _MAX_CHARACTERS)


def _word_counts(document: Any) -> bytes:
    """Count each lemma but the stop words, and return the bytes of an array of `WORD`."""
    hashes = []
    for token in document:
        if token.is_alpha and not token.is_stop:
            hashes.append(zlib.crc32(token.lemma_.lower().encode()))
    distinct_hashes, counts = np.unique(np.array(hashes, np.uint32), return_counts=True)
    return np.rec.fromarrays([distinct_hashes, counts], WORD).tobytes()


def _lemmas(document: Any, part_of_speech: str) -> set[str]:
    return {token.lemma_.lower() for token in document if token.pos_ == part_of_speech}


def _count_organizations(document: Any) -> int:
    return len({entity.text.lower() for entity in document.ents if entity.label_ == "ORG"})


def _count_figures(document: Any) -> int:
    """Count the distinct numbers. Money is left out, and so is all of a date but its year."""
    figures = set()
    for token in document:
        if not token.like_num or token.ent_type_ == "MONEY":
            continue
        if token.ent_type_ != "DATE" or _YEAR.fullmatch(token.text):
            figures.add(token.lower_)
    return len(figures)
