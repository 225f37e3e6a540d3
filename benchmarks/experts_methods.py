"""The methods that the experts benchmark compares: CBLDA, other topic models, word counts and PageRank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import tomotopy
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sknetwork.ranking import PageRank

from subtone_schemas.command_settings import ExpertsSettings
from subtone_schemas.events import Article
from subtone_workers.tools.experts.bylines import author_key
from subtone_workers.tools.experts.corpus import Corpus
from subtone_workers.tools.experts.credits import Credit, Network
from subtone_workers.tools.experts.entities import Entities
from subtone_workers.tools.experts.fitting import fit
from subtone_workers.tools.experts.ranking import rank
from subtone_workers.tools.experts.sampler import ALPHA_SUM
from subtone_workers.tools.experts.topics import BETA, Topics, Weights, vocabulary_rows

TOPICS = 96
_SWEEPS = ExpertsSettings().sweeps
_GAMMAS = (10_000, 100, 1, 0.1)
_AUTHORS_RANKED = 50
_DAMPING = 0.85

Ranker = Callable[[str, Network], list[str]]
"""Takes a query and a network, and returns the keys of the authors from the best down."""


@dataclass(frozen=True)
class Collection:
    """The articles, without their tags, in each form that a method needs."""

    articles: list[Article]
    credits: list[Credit]
    entities: list[Entities]
    corpus: Corpus
    word_counts: sparse.csr_matrix


def methods(collection: Collection) -> dict[str, Callable[[], Ranker]]:
    """Return a function that fits each method, by the method's name."""
    by_name: dict[str, Callable[[], Ranker]] = {
        "Articles in all": lambda: _relevance_ranker(collection, lambda _: np.ones(len(collection.credits))),
        "Articles with the query's words": lambda: _relevance_ranker(collection, partial(_matches, collection)),
        "PageRank": lambda: partial(_page_rank, collection),
    }
    for gamma in _GAMMAS:
        by_name[f"CBLDA, gamma {gamma}"] = partial(_fit_cblda, collection, gamma)
    by_name["LDA"] = partial(_fit_lda, collection)
    by_name["Pachinko allocation"] = partial(_fit_pachinko, collection)
    by_name["PLSI"] = partial(_fit_plsi, collection)
    return by_name


def untrained_lda(corpus: Corpus) -> "tomotopy.LDAModel":
    model = tomotopy.LDAModel(k=TOPICS, alpha=ALPHA_SUM / TOPICS, eta=BETA, seed=0)
    _add_documents(model, corpus)
    return model


def _relevance_ranker(collection: Collection, relevance: Callable[[str], Weights]) -> Ranker:
    def ranker(query: str, network: Network) -> list[str]:
        experts = rank(collection.credits, relevance(query), network, _AUTHORS_RANKED)
        return [author_key(expert.author) for expert in experts]

    return ranker


def _topic_ranker(collection: Collection, topics: Topics) -> Ranker:
    def relevance(query: str) -> Weights:
        query_topics = topics.query_topics(query)
        if query_topics is None:
            return np.zeros(len(collection.credits))
        return topics.relevance(query_topics)

    return _relevance_ranker(collection, relevance)


def _matches(collection: Collection, query: str) -> Weights:
    """Return 1 for each article that has all of the query's known words."""
    columns = vocabulary_rows(collection.corpus.vocabulary, query)
    words_found = (collection.word_counts[:, columns] > 0).sum(axis=1)
    return np.asarray(words_found == max(1, len(columns)), float).ravel()


def _page_rank(collection: Collection, query: str, network: Network) -> list[str]:
    """Rank the authors who used the query's words, on the graph of the TF-IDF cosines between them."""
    matching = np.flatnonzero(_matches(collection, query))
    rows = [row for row in matching if collection.credits[row].network == network]
    byline_authors = []
    byline_articles = []
    for number, row in enumerate(rows):
        for name in collection.credits[row].authors:
            byline_authors.append(author_key(name))
            byline_articles.append(number)
    if len(set(byline_authors)) < 2:
        return byline_authors[:1]

    authors, author_numbers = np.unique(byline_authors, return_inverse=True)
    ones = np.ones(len(byline_authors))
    authorship = sparse.csr_matrix((ones, (author_numbers, byline_articles)), (len(authors), len(rows)))
    article_vectors = TfidfTransformer().fit_transform(collection.word_counts[rows])
    author_vectors = normalize(authorship @ article_vectors)
    similarity = (author_vectors @ author_vectors.T).toarray()
    np.fill_diagonal(similarity, 0)
    scores = PageRank(_DAMPING).fit_predict(sparse.csr_matrix(similarity))
    return [str(authors[number]) for number in (-scores).argsort()]


def _fit_cblda(collection: Collection, gamma: float) -> Ranker:
    settings = ExpertsSettings(gamma=gamma, topics=TOPICS)
    return _topic_ranker(collection, fit(collection.articles, collection.entities, settings))


def _fit_lda(collection: Collection) -> Ranker:
    model = untrained_lda(collection.corpus)
    model.train(_SWEEPS, workers=1)
    assignments = [np.asarray(document.topics) for document in model.docs]
    return _topic_ranker(collection, _count_assignments(model, assignments))


def _fit_pachinko(collection: Collection) -> Ranker:
    model = tomotopy.PAModel(k1=2, k2=TOPICS, subalpha=ALPHA_SUM / TOPICS, eta=BETA, seed=0)
    _add_documents(model, collection.corpus)
    model.train(_SWEEPS, workers=1)
    assignments = [np.asarray(document.subtopics) for document in model.docs]
    return _topic_ranker(collection, _count_assignments(model, assignments))


def _fit_plsi(collection: Collection) -> Ranker:
    # Factoring under the Kullback-Leibler divergence is PLSI's own objective.
    model = NMF(TOPICS, init="nndsvda", solver="mu", beta_loss="kullback-leibler", max_iter=60, random_state=0)
    document_factors = model.fit_transform(collection.word_counts)
    word_factors = model.components_.T
    topics = Topics(
        collection.corpus.vocabulary,
        by_word=word_factors * document_factors.sum(axis=0),
        by_document=document_factors * word_factors.sum(axis=0),
    )
    return _topic_ranker(collection, topics)


def _add_documents(model: "tomotopy.LDAModel", corpus: Corpus) -> None:
    for word_ids in np.split(corpus.documents.words, corpus.documents.starts[1:-1]):
        words = [corpus.vocabulary[word_id] for word_id in word_ids.tolist()]
        # An empty document would be dropped, and the rows would no longer be the articles.
        model.add_doc(words or ["nothing"])
    model.optim_interval = 0
    model.train(0, workers=1)


def _count_assignments(model: "tomotopy.LDAModel", assignments: list[np.ndarray]) -> Topics:
    """`assignments` has, for each document, the topic of each word."""
    words = np.concatenate([document.words for document in model.docs])
    by_word = np.zeros((len(model.used_vocabs), TOPICS))
    np.add.at(by_word, (words, np.concatenate(assignments)), 1)
    by_document = np.array([np.bincount(topics, minlength=TOPICS) for topics in assignments], np.float64)
    return Topics(list(model.used_vocabs), by_word, by_document)
