"""Keeps the entities of each lead between fits, since finding them is slow. It holds hashes, and no text."""

import hashlib
from collections.abc import Sequence

import msgspec

from subtone_schemas.events import Article
from subtone_workers.runtime.progress import steps
from subtone_workers.runtime.storage import Folder
from subtone_workers.tools.experts.entities import Entities, find_entities, lead_of
from subtone_workers.tools.experts.fitting import MOST_ARTICLES

_PATH = "experts/entities.msgpack"
_MOST_LEADS = 4 * MOST_ARTICLES


def cached_entities(articles: Sequence[Article], tagger: str, folder: Folder) -> list[Entities]:
    """Return each article's entities. Only the leads that are new since the last fit are tagged."""
    cache = _read_cache(folder)
    keys = [_lead_hash(article) for article in articles]
    untagged = {}
    for key, article in zip(keys, articles, strict=True):
        if key not in cache:
            untagged[key] = article
    if untagged:
        keys_with_progress = steps(list(untagged), "Finding names")
        cache.update(zip(keys_with_progress, find_entities(untagged.values(), tagger), strict=True))
        _write_cache(folder, cache)
    return [cache[key] for key in keys]


def _lead_hash(article: Article) -> bytes:
    return hashlib.blake2b(lead_of(article).encode(), digest_size=8).digest()


def _read_cache(folder: Folder) -> dict[bytes, Entities]:
    try:
        return msgspec.msgpack.decode(folder.read(_PATH), type=dict[bytes, Entities])
    except (FileNotFoundError, ValueError):
        return {}


def _write_cache(folder: Folder, cache: dict[bytes, Entities]) -> None:
    newest = list(cache.items())[-_MOST_LEADS:]
    folder.write(_PATH, msgspec.msgpack.encode(dict(newest)))
