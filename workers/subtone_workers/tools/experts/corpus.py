"""Turns articles into the words and the six contexts that CBLDA reads.

The contexts are an article's title, first sentence, tags, people, organizations and places.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Article
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.tools.experts.entities import Entities, lead_of
from subtone_workers.tools.experts.words import words_of

Token = TypeVar("Token", bound=Hashable)

CONTEXTS = 6
_MOST_WORDS_A_TEXT = 1000
_LARGEST_VOCABULARY = 50_000
_NEVER_TOO_COMMON = 500
"""A token in up to this many documents is kept, however small the collection."""
_MOST_WORDS_A_TAG = 3


class Documents(NamedTuple):
    """The ids of all words and context tokens, end to end.

    Document `d` starts at `words[starts[d]]`, and its context `c` at `tokens[context_starts[6 * d + c]]`. Each context
    has token ids of its own, and `context_sizes` says how many.
    """

    words: NDArray[np.int32]
    starts: NDArray[np.int64]
    vocabulary_size: int
    tokens: NDArray[np.int32]
    context_starts: NDArray[np.int64]
    context_sizes: NDArray[np.int32]


class Corpus(NamedTuple):
    vocabulary: list[str]
    documents: Documents


class _ContentWords:
    """Splits a text into its words, without stop words."""

    def __init__(self) -> None:
        from spacy.lang.en.stop_words import STOP_WORDS

        self._stop_words = set(words_of(" ".join(STOP_WORDS)))
        self._interned: dict[str, str] = {}

    def of(self, text: str | None) -> list[str]:
        words = [word for word in words_of(text or "") if word not in self._stop_words]
        # One string for each distinct word, or the lists would take a gigabyte.
        return [self._interned.setdefault(word, word) for word in words[:_MOST_WORDS_A_TEXT]]


def build_corpus(articles: Sequence[Article], entities: Sequence[Entities]) -> Corpus:
    content_words = _ContentWords()
    titles = []
    texts = []
    for article in articles:
        title = content_words.of(article.title)
        titles.append(title)
        texts.append(title + content_words.of(article.body))
    word_ids = _assign_ids(texts, first_id=0)
    encoded_texts = _encode(texts, word_ids)
    del texts  # Frees their memory before the contexts are built.

    leads = [lead_of(article) for article in articles]
    first_sentences = [content_words.of(_first_sentence(lead)) for lead in leads]
    people, organizations, places = zip(*entities, strict=True)
    contexts: list[Sequence[Sequence[Hashable]]] = [
        titles,
        first_sentences,
        _tags(articles, leads),
        people,
        organizations,
        places,
    ]
    context_sizes: list[int] = []
    encoded_contexts = []
    for context in contexts:
        token_ids = _assign_ids(context, first_id=sum(context_sizes))
        context_sizes.append(len(token_ids))
        encoded_contexts.append(_encode(context, token_ids))
    contexts_by_document = list(chain.from_iterable(zip(*encoded_contexts, strict=True)))

    documents = Documents(
        words=_concatenate(encoded_texts),
        starts=_starts(encoded_texts),
        vocabulary_size=len(word_ids),
        tokens=_concatenate(contexts_by_document),
        context_starts=_starts(contexts_by_document),
        context_sizes=np.array(context_sizes, np.int32),
    )
    return Corpus(list(word_ids), documents)


def _first_sentence(lead: str) -> str:
    spans = sentence_spans(lead)
    if not spans:
        return ""
    _, end = spans[0]
    return lead[:end]


def _tags(articles: Sequence[Article], leads: Sequence[str]) -> list[list[str]]:
    """Return each article's tags. They are sparse, so it also gets each known tag that its title or lead spells out."""
    own_tags = [_own_tags(article) for article in articles]
    known_tags = set(chain.from_iterable(own_tags))
    all_tags = []
    for article, lead, tags in zip(articles, leads, own_tags, strict=True):
        if known_tags:
            tags |= known_tags.intersection(_phrases(f"{article.title or ''} {lead}"))
        all_tags.append(sorted(tags))
    return all_tags


def _own_tags(article: Article) -> set[str]:
    return {" ".join(words_of(tag)) for tag in article.tags}


def _phrases(text: str) -> list[str]:
    words = words_of(text)
    phrases = []
    for length in range(1, _MOST_WORDS_A_TAG + 1):
        for start in range(len(words)):
            phrases.append(" ".join(words[start : start + length]))
    return phrases


def _assign_ids(texts: Sequence[Sequence[Token]], first_id: int) -> dict[Token, int]:
    """Number the tokens that link documents: those in two or more, but not in half of a large collection."""
    # Unlike a set, a dict keeps its order, and so ties get the same ids in every run.
    document_frequency = Counter(chain.from_iterable(map(dict.fromkeys, texts)))
    highest_frequency = max(_NEVER_TOO_COMMON, len(texts) / 2)
    ids: dict[Token, int] = {}
    for token, frequency in document_frequency.most_common():
        if frequency < 2 or len(ids) == _LARGEST_VOCABULARY:
            break
        if frequency <= highest_frequency:
            ids[token] = first_id + len(ids)
    return ids


def _encode(texts: Sequence[Sequence[Token]], ids: dict[Token, int]) -> list[list[int]]:
    encoded = []
    for text in texts:
        encoded.append([ids[token] for token in text if token in ids])
    return encoded


def _concatenate(texts: list[list[int]]) -> NDArray[np.int32]:
    return np.fromiter(chain.from_iterable(texts), np.int32)


def _starts(texts: list[list[int]]) -> NDArray[np.int64]:
    """Return where each text starts once they are concatenated, and where the last ends."""
    return np.cumsum([0, *map(len, texts)])
