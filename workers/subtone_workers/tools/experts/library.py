"""Fits CBLDA to a collection of articles, and keeps the fit so that the next query need not."""

import hashlib
import io
import logging
import math
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.features import ExpertsSettings
from subtone_schemas.settings import Settings
from subtone_workers.core.extras import needing_extra
from subtone_workers.core.text.names import outlet_name, shown_title
from subtone_workers.runtime.progress import steps
from subtone_workers.runtime.storage import FIT_LIFE, FITS, Folder
from subtone_workers.tools.experts import contexts
from subtone_workers.tools.experts.bylines import people_in
from subtone_workers.tools.experts.ranking import Credit, Topics

log = logging.getLogger(__name__)
MOST_ARTICLES = 50_000
_FIT_FORMAT = 2
_ENTITIES = "experts/entities.msgpack"
_FEWEST_ARTICLES = 20
_POLICY_NAME = re.compile(
    r"\b(institute|institution|foundation|think tank|research cent(er|re)|(cent(er|re)|council) (for|on))\b"
)


@dataclass(frozen=True)
class Library:
    credits: list[Credit]
    topics: Topics


def credit_of(article: Article, settings: ExpertsSettings) -> Credit:
    shown_outlet = outlet_name(article.outlet or "")
    outlet = shown_outlet.casefold()
    policy_outlets = {outlet_name(name).casefold() for name in settings.policy_outlets}
    is_policy = outlet in policy_outlets or bool(_POLICY_NAME.search(outlet))
    # An institute's paper may well have six authors.
    authors = people_in(article.authors, outlet, trusted=is_policy)
    title = article.title and shown_title(article.title)[:300]
    return Credit(article.id, title, shown_outlet or None, article.url, authors, "policy" if is_policy else "news")


def entities_of(articles: Sequence[Article], tagger: str, folder: Folder) -> list[contexts.Entities]:
    """Tag only what is new since the last fit. What is kept of it are hashes, and no text."""
    known: dict[bytes, contexts.Entities] = {}
    with suppress(FileNotFoundError, ValueError):
        known = msgspec.msgpack.decode(folder.read(_ENTITIES), type=dict[bytes, contexts.Entities])
    keys = [contexts.lead_key(each) for each in articles]
    if new := {key: article for key, article in zip(keys, articles, strict=True) if key not in known}:
        known |= zip(steps(list(new), "Finding names"), contexts.find_entities(new.values(), tagger), strict=True)
        folder.write(_ENTITIES, msgspec.msgpack.encode(dict(list(known.items())[-4 * MOST_ARTICLES :])))
    return [known[key] for key in keys]


def fit(articles: Sequence[Article], entities: Sequence[contexts.Entities], settings: ExpertsSettings) -> Topics:
    with needing_extra("linguistics"):
        from subtone_workers.tools.experts.sampler import Sampler
    vocabulary, documents = contexts.documents_of(articles, entities)
    if not vocabulary:
        raise SubtoneError("these articles share no words, so they have no topics")
    count = settings.topics or int(np.clip(math.sqrt(len(articles)), 6, 96))
    sampler = Sampler(documents, count, settings.gamma)
    for _ in steps(range(settings.sweeps), f"Fitting {count} topics"):
        sampler.sweep()
    return Topics(vocabulary, sampler.by_word, sampler.by_document)


def open_library(
    folder: Folder, source: object, read: Callable[[], Iterable[Article]], settings: Settings, *, refit: bool
) -> Library:
    """`source` is anything that changes when a kept fit must not be used."""
    identity = msgspec.json.encode([_FIT_FORMAT, source, settings.experts.model_dump(), settings.tagger])
    name = f"{hashlib.sha256(identity).hexdigest()[:16]}.npz"
    kept = folder.list(FITS).get(name)
    if not refit and kept and time.time() - kept.mtime.timestamp() < FIT_LIFE.total_seconds():
        with np.load(io.BytesIO(folder.read(f"{FITS}/{name}"))) as arrays:
            credits, vocabulary = msgspec.msgpack.decode(arrays["names"].data, type=tuple[list[Credit], list[str]])
            return Library(credits, Topics(vocabulary, arrays["by_word"], arrays["by_document"]))
    articles = _latest(read())
    credits = [credit_of(each, settings.experts) for each in articles]
    if len(articles) < _FEWEST_ARTICLES or not any(each.authors for each in credits):
        signed = sum(bool(each.authors) for each in credits)
        need = f"{_FEWEST_ARTICLES} articles, some with people's names in `authors`"
        where = "the files have" if source else "with no FILE named, the archive is read, and it has"
        raise SubtoneError(f"ranking needs {need}; {where} {len(articles):,}, of which {signed:,} have such a name")
    log.info("Fitting a model to %s articles. Queries will use it for a day.", f"{len(articles):,}")
    topics = fit(articles, entities_of(articles, settings.tagger, folder), settings.experts)
    buffer, names = io.BytesIO(), np.frombuffer(msgspec.msgpack.encode((credits, topics.vocabulary)), np.uint8)
    np.savez(buffer, names=names, by_word=topics.by_word, by_document=topics.by_document)
    folder.delete_older(FITS, FIT_LIFE)
    folder.write(f"{FITS}/{name}", buffer.getvalue())
    return Library(credits, topics)


def _latest(articles: Iterable[Article]) -> list[Article]:
    """Keep each id's last version, and of those only the newest, so that time and memory are bounded."""

    def newest(found: dict[str, Article]) -> list[Article]:
        return sorted(found.values(), key=lambda each: (each.published_at or "", each.id))[-MOST_ARTICLES:]

    found: dict[str, Article] = {}
    for article in articles:
        found[article.id] = article
        if len(found) > 2 * MOST_ARTICLES:
            found = {each.id: each for each in newest(found)}
    if len(found) > MOST_ARTICLES:
        log.warning("Only the newest %s articles are used", f"{MOST_ARTICLES:,}")
    # A syndicated article has an id for each copy.
    distinct = {(each.title, each.body, each.authors): each for each in newest(found)}
    return list(distinct.values())
