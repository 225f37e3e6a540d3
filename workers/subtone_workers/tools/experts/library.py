"""A collection of articles with its fitted topics, cached so that the next query need not fit them again."""

import hashlib
import io
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.settings import Settings
from subtone_workers.runtime.storage import FIT_LIFE, FITS, Folder
from subtone_workers.tools.experts.credits import Credit, credit_of
from subtone_workers.tools.experts.entity_cache import cached_entities
from subtone_workers.tools.experts.fitting import fit, select_articles
from subtone_workers.tools.experts.topics import Topics

log = logging.getLogger(__name__)

_FIT_FORMAT = 2
_FEWEST_ARTICLES = 20


@dataclass(frozen=True)
class Library:
    credits: list[Credit]
    """One for each document of `topics`."""
    topics: Topics


class _Names(msgspec.Struct, array_like=True):
    """The part of a stored library that is not arrays."""

    credits: list[Credit]
    vocabulary: list[str]


def open_library(
    folder: Folder, source: object, read: Callable[[], Iterable[Article]], settings: Settings, *, refit: bool
) -> Library:
    """Load the fit that is cached in this folder, or fit the articles that `read` gives and cache that.

    `source` is anything that changes when a cached fit must not be used, or None for the archive.
    """
    file_name = _file_name(source, settings)
    path = f"{FITS}/{file_name}"
    if not refit and _is_fresh(folder, file_name):
        return _decode(folder.read(path))

    articles = select_articles(read())
    credits = [credit_of(article, settings.experts) for article in articles]
    _check_enough_articles(credits, from_files=bool(source))
    log.info("Fitting a model to %s articles. Queries will use it for a day.", f"{len(articles):,}")
    entities = cached_entities(articles, settings.tagger, folder)
    library = Library(credits, fit(articles, entities, settings.experts))
    folder.delete_older(FITS, FIT_LIFE)
    folder.write(path, _encode(library))
    return library


def _check_enough_articles(credits: Sequence[Credit], *, from_files: bool) -> None:
    signed = sum(1 for credit in credits if credit.authors)
    if signed and len(credits) >= _FEWEST_ARTICLES:
        return
    need = f"{_FEWEST_ARTICLES} articles, some with people's names in `authors`"
    where = "the files have" if from_files else "with no FILE named, the archive is read, and it has"
    raise SubtoneError(f"ranking needs {need}; {where} {len(credits):,}, of which {signed:,} have such a name")


def _file_name(source: object, settings: Settings) -> str:
    identity = msgspec.json.encode([_FIT_FORMAT, source, settings.experts.model_dump(), settings.tagger])
    return f"{hashlib.sha256(identity).hexdigest()[:16]}.npz"


def _is_fresh(folder: Folder, file_name: str) -> bool:
    stored = folder.list(FITS).get(file_name)
    if stored is None:
        return False
    age: float = time.time() - stored.mtime.timestamp()
    return age < FIT_LIFE.total_seconds()


def _encode(library: Library) -> bytes:
    topics = library.topics
    names = msgspec.msgpack.encode(_Names(library.credits, list(topics.vocabulary)))
    buffer = io.BytesIO()
    np.savez(buffer, names=np.frombuffer(names, np.uint8), by_word=topics.by_word, by_document=topics.by_document)
    return buffer.getvalue()


def _decode(content: bytes) -> Library:
    with np.load(io.BytesIO(content)) as arrays:
        names = msgspec.msgpack.decode(arrays["names"].data, type=_Names)
        return Library(names.credits, Topics(names.vocabulary, arrays["by_word"], arrays["by_document"]))
