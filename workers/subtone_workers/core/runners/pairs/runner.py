"""Runs a `pairs` bundle: finds a post's claims if it names none, and the sentences that argue for each."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event, Span
from subtone_schemas.labeled import Pair, Result
from subtone_workers.core.runners.classifier import SCORE_DECIMALS, Floats, Model, calibrate
from subtone_workers.core.runners.pairs import arguments
from subtone_workers.core.text.batch import Batch, pad

_MOST_PAIRS = 2000
"""Past this, a post keeps its best pairs, so that its output fits a Kafka record."""
_NO_PAIR = -6.0
_ROWS_AT_ONCE = 4096

Scored = list[tuple[Span, Span, float]]
"""Claims and sentences, with the log-odds that the sentence argues for the claim."""


def post_margin(pairs: Scored, min_pair: float) -> float:
    """Return by how much the best pair passes the bar."""
    return max((odds - min_pair for *_, odds in pairs), default=_NO_PAIR)


class PairsModel(Model):
    """Its vocabulary holds the names of features, and its graph adds up their weights."""

    def _read_vocabulary(self, content: bytes) -> None:
        if self.manifest.pairs is None:
            raise SubtoneError("the manifest of a `pairs` model lacks its rules")
        self.rules = self.manifest.pairs
        self._features = {name: number for number, name in enumerate(content.decode().split("\n"), 1)}

    def score_pairs(self, posts: Sequence[Event]) -> list[Scored]:
        split = [arguments.split(post.body or "", getattr(post, "claims", None) or ()) for post in posts]
        unclaimed = [parts for post, parts in zip(posts, split, strict=True) if getattr(post, "claims", None) is None]
        sentences = [arguments.claim_features(parts, index) for parts in unclaimed for index in range(len(parts))]
        are_claims = (self._log_odds(sentences) > self.rules.min_claim).tolist()
        for part, is_claim in zip((part for parts in unclaimed for part in parts), are_claims, strict=True):
            part.is_claim = is_claim
        found = []
        for parts in split:
            near = arguments.candidates(parts)
            features = (arguments.pair_features(parts, *each) for each in near)
            odds = [each for _ in near[::_ROWS_AT_ONCE] for each in self._log_odds([*islice(features, _ROWS_AT_ONCE)])]
            found.append([(parts[a].span, parts[b].span, float(each)) for (a, b), each in zip(near, odds, strict=True)])
        return found

    def _log_odds(self, rows: Sequence[list[str]]) -> Floats:
        if not rows:
            return np.zeros(0)
        lengths, find = np.array([len(row) for row in rows]), self._features.get
        terms = np.array([find(name, 0) for row in rows for name in row], np.int32)
        logits, _ = self.run({"terms": pad(terms, lengths.cumsum() - lengths, lengths)})
        return logits[:, 0].astype(np.float64)

    def results(self, batch: Batch) -> list[Result]:
        labels, bar = self.manifest.labels, self.rules.min_pair
        found = self.score_pairs(batch.events)
        margins = np.array([[post_margin(pairs, bar), 0] for pairs in found])
        margins[[getattr(post, "claims", None) is None for post in batch.events]] *= self.rules.detecting_scale
        scores = calibrate(margins, self.manifest.calibration).round(SCORE_DECIMALS).tolist()
        results = []
        for pairs, row in zip(found, scores, strict=True):
            best = sorted((pair for pair in pairs if pair[2] > bar), key=lambda pair: -pair[2])[:_MOST_PAIRS]
            kept = [Pair(c, s, round(1 / (1 + math.exp(-odds)), SCORE_DECIMALS)) for c, s, odds in sorted(best)]
            by_label = dict(zip(labels, row, strict=True))
            results.append(Result(labels[not kept], by_label, None, self.manifest.version, kept))
        for row in self._withhold_scores(results, batch, np.zeros(len(results))):
            results[row].pairs = []
        return results
