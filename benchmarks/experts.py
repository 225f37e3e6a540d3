"""CBLDA beside its baselines. Topic tags are hidden from the methods, and tell who truly wrote most on each topic."""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import tomotopy
from msgspec.structs import replace
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sknetwork.ranking import PageRank

from benchmarks.programs import tagger_folder
from deploy.kafka.broker import cache_folder
from subtone_schemas.events import Article
from subtone_schemas.features import ExpertsSettings
from subtone_schemas.loading import load_settings
from subtone_training.evaluation.ranking_metrics import measure_ranking
from subtone_training.release.starters import public_events
from subtone_workers.runtime.storage import Folder
from subtone_workers.tools.experts.bylines import author_key
from subtone_workers.tools.experts.contexts import documents_of
from subtone_workers.tools.experts.library import credit_of, entities_of, fit
from subtone_workers.tools.experts.ranking import Credit, Network, Topics, Weights, rank, words_of
from subtone_workers.tools.experts.sampler import BETA, Documents, Sampler

_FILES = ["news_2017", "news_2018", "news_2019", "news_2020", "news_thinktank"]
# Tags that name no subject.
_VAGUE = {"politics", "general_news", "world", "culture"}
_ARTICLES_A_QUERY: dict[Network, int] = {"news": 100, "policy": 3}
_TOPICS, _SWEEPS = 96, ExpertsSettings().sweeps

Ranker = Callable[[str, Network], list[str]]


class Collection:
    def __init__(self, data: Path) -> None:
        events = {event.id: event for event in public_events(data, _FILES, "article") if isinstance(event, Article)}
        self.articles = [replace(each, tags=()) for each in events.values()]
        self.credits: list[Credit] = [credit_of(each, ExpertsSettings()) for each in self.articles]
        self.entities = entities_of(
            self.articles, tagger_folder() or load_settings().tagger, Folder(str(cache_folder()))
        )
        self.vocabulary, self.documents = documents_of(self.articles, self.entities)
        words, starts = self.documents.words, self.documents.starts
        self.counts = sparse.csr_matrix((np.ones(len(words), np.float32), words.copy(), starts.copy()))
        self.counts.sum_duplicates()
        tagged: dict[tuple[Network, str], list[Credit]] = defaultdict(list)
        for credit, event in zip(self.credits, events.values(), strict=True):
            for tag in set(event.tags) - _VAGUE if credit.authors else ():
                tagged[credit.network, tag].append(credit)
        self.truth = {
            (network, tag.replace("_", " ")): Counter(author_key(name) for each in found for name in each.authors)
            for (network, tag), found in sorted(tagged.items())
            if len(found) >= _ARTICLES_A_QUERY[network]
        }

    def by_relevance(self, relevance: Callable[[str], Weights]) -> Ranker:
        return lambda query, network: [author_key(e.author) for e in rank(self.credits, relevance(query), network, 50)]

    def by_topics(self, topics: Topics) -> Ranker:
        def relevance(query: str) -> Weights:
            chances = topics.of_query(query)
            return np.zeros(len(self.credits)) if chances is None else topics.relevance(chances)

        return self.by_relevance(relevance)

    def matches(self, query: str) -> Weights:
        """Return 1 for each article that has all of the query's known words."""
        wanted = set(words_of(query))
        columns = [column for column, word in enumerate(self.vocabulary) if word in wanted]
        return np.asarray((self.counts[:, columns] > 0).sum(axis=1) == max(1, len(columns)), float).ravel()

    def by_page_rank(self, query: str, network: Network) -> list[str]:
        rows = [row for row in np.flatnonzero(self.matches(query)) if self.credits[row].network == network]
        links = [(author_key(name), at) for at, row in enumerate(rows) for name in self.credits[row].authors]
        if len({name for name, _ in links}) < 2:
            return [name for name, _ in links[:1]]
        names, numbers = np.unique([name for name, _ in links], return_inverse=True)
        wrote = sparse.csr_matrix((np.ones(len(links)), (numbers, [at for _, at in links])), (len(names), len(rows)))
        vectors = normalize(wrote @ TfidfTransformer().fit_transform(self.counts[rows]))
        similar = (vectors @ vectors.T).toarray() * (1 - np.eye(len(names)))
        return [str(names[row]) for row in (-PageRank(0.85).fit_predict(sparse.csr_matrix(similar))).argsort()]

    def fill(self, model: "tomotopy.LDAModel") -> "tomotopy.LDAModel":
        for words in np.split(self.documents.words, self.documents.starts[1:-1]):
            model.add_doc([self.vocabulary[word] for word in words.tolist()] or ["nothing"])
        model.optim_interval = 0
        model.train(0, workers=1)
        return model


def _tomotopy(collection: Collection, model: "tomotopy.LDAModel", sub_topics: bool) -> Topics:
    collection.fill(model).train(_SWEEPS, workers=1)
    assigned = [np.asarray(each.subtopics if sub_topics else each.topics) for each in model.docs]
    by_word = np.zeros((len(model.used_vocabs), _TOPICS))
    np.add.at(by_word, (np.concatenate([each.words for each in model.docs]), np.concatenate(assigned)), 1)
    return Topics(
        list(model.used_vocabs), by_word, np.array([np.bincount(each, minlength=_TOPICS) for each in assigned])
    )


def _plsi(collection: Collection) -> Topics:
    # Factoring under the Kullback-Leibler divergence is PLSI's own objective.
    model = NMF(_TOPICS, init="nndsvda", solver="mu", beta_loss="kullback-leibler", max_iter=60, random_state=0)
    by_document = model.fit_transform(collection.counts)
    by_word = model.components_.T
    return Topics(collection.vocabulary, by_word * by_document.sum(axis=0), by_document * by_word.sum(axis=0))


def _methods(data: Collection) -> Iterator[tuple[str, Callable[[], Ranker]]]:
    def cblda(gamma: float) -> Callable[[], Ranker]:
        return lambda: data.by_topics(fit(data.articles, data.entities, ExpertsSettings(gamma=gamma, topics=_TOPICS)))

    yield "Articles in all", lambda: data.by_relevance(lambda _: np.ones(len(data.credits)))
    yield "Articles with the query's words", lambda: data.by_relevance(data.matches)
    yield "PageRank", lambda: data.by_page_rank
    yield from ((f"CBLDA, gamma {gamma}", cblda(gamma)) for gamma in (10_000, 100, 1, 0.1))
    lda = tomotopy.LDAModel(k=_TOPICS, alpha=50 / _TOPICS, eta=BETA, seed=0)
    yield "LDA", lambda: data.by_topics(_tomotopy(data, lda, sub_topics=False))
    pam = tomotopy.PAModel(k1=2, k2=_TOPICS, subalpha=50 / _TOPICS, eta=BETA, seed=0)
    yield "Pachinko allocation", lambda: data.by_topics(_tomotopy(data, pam, sub_topics=True))
    yield "PLSI", lambda: data.by_topics(_plsi(data))


def _score(
    ranker: Ranker, truth: Mapping[tuple[Network, str], Counter[str]], network: Network, sizes: Sequence[int]
) -> str:
    rankings = [(ranker(query, network), counts) for (its, query), counts in truth.items() if its == network]
    figures = np.mean([measure_ranking(*each, size) for each in rankings for size in sizes], axis=0)
    return " | ".join(f"{figure:.3f}" for figure in figures)


def _sweep_seconds(collection: Collection, documents: Documents) -> tuple[float, float]:
    ours = Sampler(documents, _TOPICS, ExpertsSettings().gamma)
    theirs = collection.fill(tomotopy.LDAModel(k=_TOPICS, alpha=50 / _TOPICS, eta=BETA, seed=0))
    seconds = []
    for sweep in (ours.sweep, lambda: theirs.train(1, workers=1)):
        start = time.process_time()
        for _ in range(10):
            sweep()
        seconds.append((time.process_time() - start) / 10)
    return seconds[0], seconds[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="Run the methods whose names hold this.")
    options = parser.parse_args()
    data = Collection(options.data)
    ours, theirs = _sweep_seconds(data, data.documents)
    print(
        f"{len(data.articles):,} articles, {len(data.documents.words):,} words; queries:",
        Counter(n for n, _ in data.truth),
    )
    print(f"A sweep takes {ours:.2f} s, {ours / theirs:.2f} times that of tomotopy's LDA\n")
    print("| Method | News: P@10 | MAP | nDCG | 10 to 50: P | MAP | nDCG | Policy: P@10 | MAP | nDCG |")
    print("|---" * 10 + "|")
    for name, make in (method for method in _methods(data) if options.only in method[0]):
        ranker = make()
        cases: list[tuple[Network, Sequence[int]]] = [("news", [10]), ("news", range(10, 51, 10)), ("policy", [10])]
        print(
            f"| {name} | {' | '.join(_score(ranker, data.truth, *case) for case in cases)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
