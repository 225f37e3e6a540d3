"""Which of a task's labels get a series, and how keenly those are tested.

A task with many labels publishes only each article's highest scores. Its commonest labels are followed, and a score
that a result leaves out counts as 0. Taking the published scores alone would give each label the mean of its own best
articles, which hardly moves when the label becomes more common.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from subtone_workers.core.drift.cusum import THRESHOLD
from subtone_workers.core.drift.detector import USUAL_SENSITIVITY, Sensitivity
from subtone_workers.core.drift.scored import Scored
from subtone_workers.core.runners.cascade.decisions import TOP_SCORES

MOST_LABELS = 10
_ARTICLES_A_REVIEW = 100
_LEAST_SHARE = 0.02
_LIKELY_SCORE = 0.5
_SMALLEST_SPREAD = 0.2
"""A rare label's scores are nearly all 0. By their own spread, a few articles with that label would prove a shift."""


class Shortlist(msgspec.Struct):
    """The labels that are followed in one task's articles. It is fed in order of time."""

    has_many_labels: bool = False
    last_model: str = ""
    last_labels: frozenset[str] = frozenset()
    """Those of the last result, until the task is known to have many."""
    followed: list[str] = []
    tally: dict[str, int] = {}
    """How many articles had each label, since the last review."""
    tallied_articles: int = 0

    def observe(self, articles: Iterable[Scored]) -> None:
        """Find out whether the task has many labels. One result does not tell, but two that name different ones do."""
        if self.has_many_labels:
            return
        for scored in filter(_may_lack_scores, articles):
            if scored.model != self.last_model or not self.last_labels:
                self.last_model = scored.model
                self.last_labels = frozenset(scored.scores)
            elif scored.scores.keys() != self.last_labels:
                self.has_many_labels = True
                self.last_labels = frozenset()
                return

    def applies_to(self, scored: Scored) -> bool:
        return self.has_many_labels and _may_lack_scores(scored)

    def followed_scores(self, scored: Scored) -> dict[str, float]:
        if not self.applies_to(scored):
            return scored.scores
        return {label: scored.scores.get(label, 0.0) for label in self.followed}

    def sensitivity(self, scored: Scored) -> Sensitivity:
        """Return how to test the series of an article's task. Its labels share the false alarms of a single series."""
        if self.applies_to(scored):
            return _shared_among(MOST_LABELS)
        if scored.is_multi_label:
            return _shared_among(len(scored.scores))
        return USUAL_SENSITIVITY

    def count_day(self, articles: Iterable[Scored]) -> None:
        """Count a day that has been tested. So the articles for which a label is picked stay out of its baseline."""
        counted = list(filter(self.applies_to, articles))
        tally = Counter(self.tally) + _count_labels(counted)
        self.tally = dict(tally)
        self.tallied_articles += len(counted)
        if self.tallied_articles >= _ARTICLES_A_REVIEW:
            self._review(tally)

    def follow_commonest(self, articles: Iterable[Scored]) -> None:
        """Pick once, for a reader that has all the articles at hand."""
        tally = _count_labels(list(filter(self.applies_to, articles)))
        self.followed = _commonest_first(tally)[:MOST_LABELS]

    def _review(self, tally: Counter[str]) -> None:
        """A label keeps its place, and so its baseline, for as long as it occurs at all."""
        kept = [label for label in self.followed if label in tally]
        least_count = _LEAST_SHARE * self.tallied_articles
        added = [label for label in _commonest_first(tally) if label not in kept and tally[label] >= least_count]
        self.followed = [*kept, *added][:MOST_LABELS]
        self.tally = {}
        self.tallied_articles = 0


def _may_lack_scores(scored: Scored) -> bool:
    return len(scored.scores) >= TOP_SCORES


def _shared_among(series_count: int) -> Sensitivity:
    return Sensitivity(THRESHOLD + math.log(series_count), _SMALLEST_SPREAD)


def _count_labels(articles: Sequence[Scored]) -> Counter[str]:
    """Count each article's best label, and any other that is likely too."""
    tally = Counter[str]()
    for scored in articles:
        least_score = min(_LIKELY_SCORE, max(scored.scores.values()))
        tally.update(label for label, score in scored.scores.items() if score >= least_score)
    return tally


def _commonest_first(tally: Counter[str]) -> list[str]:
    return sorted(tally, key=lambda label: (-tally[label], label))
