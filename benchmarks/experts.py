"""CBLDA beside its baselines. Topic tags are hidden from the methods, and tell who truly wrote most on each topic."""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from benchmarks.experts_methods import TOPICS, Collection, Ranker, methods, untrained_lda
from benchmarks.programs import tagger_folder
from deploy.kafka.broker import cache_folder
from subtone_schemas.command_settings import ExpertsSettings
from subtone_schemas.events import Article
from subtone_schemas.loading import load_settings
from subtone_training.evaluation.ranking_metrics import measure_ranking
from subtone_training.release.starters import public_events
from subtone_workers.runtime.storage import Folder
from subtone_workers.tools.experts.bylines import author_key
from subtone_workers.tools.experts.corpus import Corpus, Documents, build_corpus
from subtone_workers.tools.experts.credits import Credit, Network, credit_of
from subtone_workers.tools.experts.entity_cache import cached_entities
from subtone_workers.tools.experts.sampler import Sampler

_FILES = ["news_2017", "news_2018", "news_2019", "news_2020", "news_thinktank"]
# Tags that name no subject.
_VAGUE_TAGS = {"politics", "general_news", "world", "culture"}
_FEWEST_ARTICLES_A_QUERY: dict[Network, int] = {"news": 100, "policy": 3}
_TIMED_SWEEPS = 10


class Query(NamedTuple):
    """A tag, with each author's number of articles that have it."""

    network: Network
    text: str
    articles_by_author: Counter[str]


def read_articles(data: Path) -> list[Article]:
    events = public_events(data, _FILES, "article")
    by_id = {event.id: event for event in events if isinstance(event, Article)}
    return list(by_id.values())


def build_collection(tagged_articles: list[Article]) -> Collection:
    articles = [replace(article, tags=()) for article in tagged_articles]
    credits = [credit_of(article, ExpertsSettings()) for article in articles]
    tagger = tagger_folder() or load_settings().tagger
    entities = cached_entities(articles, tagger, Folder(str(cache_folder())))
    corpus = build_corpus(articles, entities)
    return Collection(articles, credits, entities, corpus, _word_counts(corpus.documents))


def _word_counts(documents: Documents) -> sparse.csr_matrix:
    ones = np.ones(len(documents.words), np.float32)
    counts = sparse.csr_matrix((ones, documents.words.copy(), documents.starts.copy()))
    counts.sum_duplicates()
    return counts


def build_queries(tagged_articles: list[Article], credits: list[Credit]) -> list[Query]:
    credits_by_tag: dict[tuple[Network, str], list[Credit]] = defaultdict(list)
    for article, credit in zip(tagged_articles, credits, strict=True):
        if credit.authors:
            for tag in set(article.tags) - _VAGUE_TAGS:
                credits_by_tag[credit.network, tag].append(credit)

    queries = []
    for (network, tag), tag_credits in sorted(credits_by_tag.items()):
        if len(tag_credits) < _FEWEST_ARTICLES_A_QUERY[network]:
            continue
        articles_by_author = Counter[str]()
        for credit in tag_credits:
            articles_by_author.update(map(author_key, credit.authors))
        queries.append(Query(network, tag.replace("_", " "), articles_by_author))
    return queries


def mean_metrics(ranker: Ranker, queries: list[Query], network: Network, cutoffs: Sequence[int]) -> list[float]:
    """Return the mean precision, average precision and nDCG over the network's queries, at these cutoffs."""
    metrics = []
    for query in queries:
        if query.network != network:
            continue
        ranking = ranker(query.text, network)
        for cutoff in cutoffs:
            metrics.append(measure_ranking(ranking, query.articles_by_author, cutoff))
    return list(np.mean(metrics, axis=0))


def _seconds_a_sweep(sweep: Callable[[], object]) -> float:
    start = time.process_time()
    for _ in range(_TIMED_SWEEPS):
        sweep()
    return (time.process_time() - start) / _TIMED_SWEEPS


def print_speed(corpus: Corpus) -> None:
    sampler = Sampler(corpus.documents, TOPICS, ExpertsSettings().gamma)
    lda = untrained_lda(corpus)
    ours = _seconds_a_sweep(sampler.sweep)
    theirs = _seconds_a_sweep(lambda: lda.train(1, workers=1))
    print(f"A sweep takes {ours:.2f} s, {ours / theirs:.2f} times that of tomotopy's LDA\n")


def print_row(method: str, ranker: Ranker, queries: list[Query]) -> None:
    figures = [
        *mean_metrics(ranker, queries, "news", [10]),
        *mean_metrics(ranker, queries, "news", [10, 20, 30, 40, 50]),
        *mean_metrics(ranker, queries, "policy", [10]),
    ]
    cells = " | ".join(f"{figure:.3f}" for figure in figures)
    print(f"| {method} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="Run the methods whose names hold this.")
    options = parser.parse_args()

    articles = read_articles(options.data)
    collection = build_collection(articles)
    queries = build_queries(articles, collection.credits)
    word_count = len(collection.corpus.documents.words)
    queries_by_network = Counter(query.network for query in queries)
    print(f"{len(articles):,} articles, {word_count:,} words; queries:", queries_by_network)
    print_speed(collection.corpus)

    print("| Method | News: P@10 | MAP | nDCG | 10 to 50: P | MAP | nDCG | Policy: P@10 | MAP | nDCG |")
    print("|---" * 10 + "|")
    for method, fit_method in methods(collection).items():
        if options.only in method:
            print_row(method, fit_method(), queries)


if __name__ == "__main__":
    main()
