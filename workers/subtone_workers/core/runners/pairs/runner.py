"""The `pairs` runner: finds a post's claims if it names none, and the sentences that argue for each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event, Span
from subtone_schemas.labeled import Pair, Result
from subtone_workers.core.bundle import VOCABULARY, Bundle
from subtone_workers.core.runners.base import StatelessRunner
from subtone_workers.core.runners.explanation import Explanation
from subtone_workers.core.runners.graph import Graph
from subtone_workers.core.runners.pairs.features import claim_features, pair_features
from subtone_workers.core.runners.pairs.parts import Part, candidates, split_post
from subtone_workers.core.runners.scores import SCORE_DECIMALS, Floats, calibrate, unscorable_rows
from subtone_workers.core.text.batch import Block, pad

_MOST_PAIRS = 2000
"""Past this, a post keeps its best pairs, so that its output fits a Kafka record."""
_MARGIN_WITHOUT_PAIRS = -6.0
_ROWS_AT_ONCE = 4096
_UNKNOWN_FEATURE = 0


class ScoredPair(NamedTuple):
    claim: Span
    sentence: Span
    log_odds: float
    """That the sentence argues for the claim."""


def post_margin(pairs: Sequence[ScoredPair], min_pair: float) -> float:
    """Return by how much the best pair passes the threshold."""
    if not pairs:
        return _MARGIN_WITHOUT_PAIRS
    return max(pair.log_odds for pair in pairs) - min_pair


def _given_claims(post: Event) -> Sequence[Span] | None:
    claims: Sequence[Span] | None = getattr(post, "claims", None)
    return claims


class PairsRunner(StatelessRunner):
    """The bundle's vocabulary holds the names of features, and its graph adds up their weights."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        if self.manifest.pairs is None:
            raise SubtoneError("the manifest of a `pairs` model lacks its rules")
        self.rules = self.manifest.pairs
        feature_names = bundle.file(VOCABULARY).decode().split("\n")
        self._feature_ids = {name: number for number, name in enumerate(feature_names, 1)}
        self._graph = Graph(bundle)

    def read(self, block: Block) -> list[Result]:
        labels = self.manifest.labels
        pairs_by_post = self.score_pairs(block.events)
        logits = np.zeros((len(block.events), len(labels)))
        for row, (post, pairs) in enumerate(zip(block.events, pairs_by_post, strict=True)):
            logits[row, 0] = post_margin(pairs, self.rules.min_pair)
            if _given_claims(post) is None:
                logits[row, 0] *= self.rules.detecting_scale
        scores = calibrate(logits, self.manifest.calibration).round(SCORE_DECIMALS).tolist()

        label_with_pairs, label_without_pairs = labels
        results = []
        for pairs, post_scores in zip(pairs_by_post, scores, strict=True):
            kept_pairs = self._best_pairs(pairs)
            label = label_with_pairs if kept_pairs else label_without_pairs
            scores_by_label = dict(zip(labels, post_scores, strict=True))
            results.append(Result(label, scores_by_label, model=self.version, pairs=kept_pairs))

        batch = block.tokenized(self.manifest.reading)
        for row, reason in unscorable_rows(batch, self.manifest.abstention).items():
            results[row] = Result(label=None, abstained=reason, model=self.version, pairs=[])
        return results

    def explain(self, event: Event) -> Explanation:
        raise SubtoneError(f"{self.task} explains itself: `subtone label` gives the sentences in `pairs`")

    def score_pairs(self, posts: Sequence[Event]) -> list[list[ScoredPair]]:
        """Score, in each post, every claim with every sentence near it."""
        parts_by_post = []
        without_claims = []
        for post in posts:
            claims = _given_claims(post)
            parts = split_post(post.body or "", claims or ())
            parts_by_post.append(parts)
            if claims is None:
                without_claims.append(parts)
        self._detect_claims(without_claims)
        return [self._score_candidates(parts) for parts in parts_by_post]

    def _detect_claims(self, parts_by_post: Sequence[Sequence[Part]]) -> None:
        sentences = []
        features = []
        for parts in parts_by_post:
            for index, part in enumerate(parts):
                sentences.append(part)
                features.append(claim_features(parts, index))
        are_claims = self._log_odds(features) > self.rules.min_claim
        for sentence, is_claim in zip(sentences, are_claims.tolist(), strict=True):
            sentence.is_claim = is_claim

    def _score_candidates(self, parts: Sequence[Part]) -> list[ScoredPair]:
        all_candidates = candidates(parts)
        scored = []
        for start in range(0, len(all_candidates), _ROWS_AT_ONCE):
            chunk = all_candidates[start : start + _ROWS_AT_ONCE]
            features = [pair_features(parts, claim, sentence) for claim, sentence in chunk]
            for (claim, sentence), log_odds in zip(chunk, self._log_odds(features).tolist(), strict=True):
                scored.append(ScoredPair(parts[claim].span, parts[sentence].span, log_odds))
        return scored

    def _best_pairs(self, pairs: Sequence[ScoredPair]) -> list[Pair]:
        """Return those above the threshold, in the order of the text."""
        passing = [pair for pair in pairs if pair.log_odds > self.rules.min_pair]
        passing.sort(key=lambda pair: -pair.log_odds)
        best = []
        for pair in sorted(passing[:_MOST_PAIRS]):
            probability = 1 / (1 + math.exp(-pair.log_odds))
            best.append(Pair(pair.claim, pair.sentence, round(probability, SCORE_DECIMALS)))
        return best

    def _log_odds(self, feature_rows: Sequence[list[str]]) -> Floats:
        if not feature_rows:
            return np.zeros(0)
        feature_ids: list[int] = []
        for features in feature_rows:
            feature_ids += [self._feature_ids.get(name, _UNKNOWN_FEATURE) for name in features]
        lengths = np.array([len(features) for features in feature_rows])
        starts = lengths.cumsum() - lengths
        terms = pad(np.array(feature_ids, np.int32), starts, lengths)
        return self._graph.run({"terms": terms}).logits[:, 0].astype(np.float64)
