"""Turns articles into the words and the six contexts that CBLDA reads."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from subtone_schemas.events import Article
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.core.text.tagging import ENTITIES, load_tagger, taggable
from subtone_workers.tools.experts.ranking import words_of

if TYPE_CHECKING:
    from subtone_workers.tools.experts.sampler import Documents

T = TypeVar("T")
Entities = tuple[list[int], list[int], list[int]]
"""Hashes of the people, organizations and places that an article names."""

_LEAD_CHARACTERS = 1500
_MOST_WORDS = 1000
_MOST_VOCABULARY = 50_000
_ENTITY_KINDS = (("PERSON",), ("ORG",), ("GPE", "LOC"))


def lead_of(article: Article) -> str:
    return taggable((article.body or "").lstrip()[: 4 * _LEAD_CHARACTERS], _LEAD_CHARACTERS)


def lead_key(article: Article) -> bytes:
    return hashlib.blake2b(lead_of(article).encode(), digest_size=8).digest()


def find_entities(articles: Iterable[Article], tagger: str) -> Iterator[Entities]:
    """Read only each lead, which names who the article is about, since the recognizer is slow."""
    for document in load_tagger(tagger, ENTITIES).pipe(map(lead_of, articles), batch_size=16):
        people, organizations, places = (
            [zlib.crc32(each.text.lower().encode()) for each in document.ents if each.label_ in kinds]
            for kinds in _ENTITY_KINDS
        )
        yield people, organizations, places


def _numbered(texts: Sequence[Sequence[T]], first: int = 0) -> tuple[list[T], list[list[int]]]:
    """Number the tokens that link documents: those in two or more, but not in half of a large collection."""
    spread = Counter(chain.from_iterable(dict.fromkeys(text) for text in texts))
    kept = [token for token, count in spread.most_common() if 2 <= count <= max(500, len(texts) / 2)]
    ids = {token: number for number, token in enumerate(kept[:_MOST_VOCABULARY], first)}
    return list(ids), [[ids[token] for token in text if token in ids] for text in texts]


def documents_of(articles: Sequence[Article], entities: Sequence[Entities]) -> tuple[list[str], "Documents"]:
    """Return the vocabulary, and the documents."""
    from spacy.lang.en.stop_words import STOP_WORDS

    from subtone_workers.tools.experts.sampler import Documents

    stop_words = set(words_of(" ".join(STOP_WORDS)))
    spellings: dict[str, str] = {}

    def content(text: str | None) -> list[str]:
        words = (word for word in words_of(text or "") if word not in stop_words)
        # One string for each distinct word, or the lists would take a gigabyte.
        return [spellings.setdefault(word, word) for word in words][:_MOST_WORDS]

    leads, titles = [lead_of(each) for each in articles], [content(each.title) for each in articles]
    vocabulary, bodies = _numbered([title + content(each.body) for title, each in zip(titles, articles, strict=True)])
    first_lines = [content(lead[: spans[0][1]]) if (spans := sentence_spans(lead)) else [] for lead in leads]
    contexts: list[Sequence[Sequence[object]]] = [
        titles,
        first_lines,
        _tags(articles, leads),
        *zip(*entities, strict=True),
    ]
    sizes, numbered = list[int](), []
    for context in contexts:
        tokens, texts = _numbered(context, sum(sizes))
        sizes.append(len(tokens))
        numbered.append(texts)
    slots = list(chain.from_iterable(zip(*numbered, strict=True)))
    return vocabulary, Documents(
        np.fromiter(chain.from_iterable(bodies), np.int32),
        np.cumsum([0, *map(len, bodies)]),
        len(vocabulary),
        np.fromiter(chain.from_iterable(slots), np.int32),
        np.cumsum([0, *map(len, slots)]),
        np.array(sizes, np.int32),
    )


def _tags(articles: Sequence[Article], leads: Sequence[str]) -> list[list[str]]:
    """Tags are sparse, so an article also gets each known tag that its title or lead spells out."""
    own = [[" ".join(words_of(tag)) for tag in each.tags] for each in articles]
    known, found = set(chain.from_iterable(own)), []
    for tags, article, lead in zip(own, articles, leads, strict=True):
        words = words_of(f"{article.title or ''} {lead}") if known else []
        phrases = (" ".join(words[start : start + size]) for size in (1, 2, 3) for start in range(len(words)))
        found.append(sorted({*tags, *known.intersection(phrases)}))
    return found
