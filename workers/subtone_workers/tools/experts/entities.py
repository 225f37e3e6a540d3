"""Finds the people, organizations and places that an article's lead names."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from subtone_schemas.events import Article
from subtone_workers.core.text.tagging import ENTITIES, load_tagger, taggable

_LEAD_CHARACTERS = 1500
_LEAD_CHARACTERS_WITH_MARKUP = 4 * _LEAD_CHARACTERS
_BATCH_SIZE = 16


class Entities(NamedTuple):
    """Hashes of the names in one article."""

    people: list[int]
    organizations: list[int]
    places: list[int]


def lead_of(article: Article) -> str:
    """Return the start of the body, without markup."""
    body = (article.body or "").lstrip()
    return taggable(body[:_LEAD_CHARACTERS_WITH_MARKUP], _LEAD_CHARACTERS)


def find_entities(articles: Iterable[Article], tagger: str) -> Iterator[Entities]:
    """Yield each article's entities. The recognizer is slow, so it reads only the lead, which names the subjects."""
    recognizer = load_tagger(tagger, ENTITIES)
    for document in recognizer.pipe(map(lead_of, articles), batch_size=_BATCH_SIZE):
        yield Entities(
            people=_hashed_names(document, "PERSON"),
            organizations=_hashed_names(document, "ORG"),
            places=_hashed_names(document, "GPE", "LOC"),
        )


def _hashed_names(document: Any, *labels: str) -> list[int]:
    return [zlib.crc32(entity.text.lower().encode()) for entity in document.ents if entity.label_ in labels]
