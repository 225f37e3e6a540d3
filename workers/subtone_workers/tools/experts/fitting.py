"""Chooses the articles to fit, and fits CBLDA to them."""

import logging
import math
from collections.abc import Iterable, Sequence

import numpy as np

from subtone_schemas.command_settings import ExpertsSettings
from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_workers.core.extras import needing_extra
from subtone_workers.runtime.progress import steps
from subtone_workers.tools.experts.corpus import build_corpus
from subtone_workers.tools.experts.entities import Entities
from subtone_workers.tools.experts.topics import Topics

log = logging.getLogger(__name__)

MOST_ARTICLES = 50_000
_FEWEST_TOPICS = 6
_MOST_TOPICS = 96


def select_articles(articles: Iterable[Article]) -> list[Article]:
    """Keep each id's last version, and of those only the newest, so that time and memory are bounded."""
    by_id: dict[str, Article] = {}
    for article in articles:
        by_id[article.id] = article
        if len(by_id) > 2 * MOST_ARTICLES:
            by_id = {kept.id: kept for kept in _newest(by_id.values())}
    if len(by_id) > MOST_ARTICLES:
        log.warning("Only the newest %s articles are used", f"{MOST_ARTICLES:,}")
    # A syndicated article has an id for each copy.
    by_content = {}
    for article in _newest(by_id.values()):
        by_content[article.title, article.body, article.authors] = article
    return list(by_content.values())


def fit(articles: Sequence[Article], entities: Sequence[Entities], settings: ExpertsSettings) -> Topics:
    with needing_extra("linguistics"):
        from subtone_workers.tools.experts.sampler import Sampler
    corpus = build_corpus(articles, entities)
    if not corpus.vocabulary:
        raise SubtoneError("these articles share no words, so they have no topics")
    topic_count = settings.topics or _default_topic_count(len(articles))
    sampler = Sampler(corpus.documents, topic_count, settings.gamma)
    for _ in steps(range(settings.sweeps), f"Fitting {topic_count} topics"):
        sampler.sweep()
    return Topics(corpus.vocabulary, sampler.by_word, sampler.by_document)


def _newest(articles: Iterable[Article]) -> list[Article]:
    oldest_first = sorted(articles, key=lambda article: (article.published_at or "", article.id))
    return oldest_first[-MOST_ARTICLES:]


def _default_topic_count(articles: int) -> int:
    return int(np.clip(math.sqrt(articles), _FEWEST_TOPICS, _MOST_TOPICS))
