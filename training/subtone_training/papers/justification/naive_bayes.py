"""The paper's statistical classifier."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, GaussianNB

Features = list[str]
"""The names of the binary features that a sentence has."""


class NaiveBayes:
    """Naive Bayes with Bernoulli features, and with a Gaussian length if lengths are given."""

    def __init__(self, features: Sequence[Features], targets: Sequence[bool], lengths: Sequence[int] = ()) -> None:
        self._vectorizer = CountVectorizer(analyzer=_with_constant_feature, binary=True)
        self._feature_model = BernoulliNB().fit(self._vectorizer.fit_transform(features), targets)
        self._length_model = None
        if lengths:
            self._length_model = GaussianNB(priors=[0.5, 0.5]).fit(_as_column(lengths), targets)
        positive_share = np.mean(targets)
        self._prior_log_odds = np.log(positive_share / (1 - positive_share))

    def log_odds(self, features: Sequence[Features], lengths: Sequence[int] = ()) -> NDArray[np.float64]:
        """Return the log odds that each sentence is a justification, as if both classes were equally common.

        Few candidates are justifications, so with the true prior it would accept almost none.
        """
        if not features:
            return np.zeros(0)
        log_joint = self._feature_model.predict_joint_log_proba(self._vectorizer.transform(features))
        if self._length_model:
            log_joint += self._length_model.predict_joint_log_proba(_as_column(lengths))
        return np.asarray(log_joint[:, 1] - log_joint[:, 0] - self._prior_log_odds)


def _with_constant_feature(features: Features) -> Features:
    """The vectorizer refuses an empty vocabulary."""
    return ["always", *features]


def _as_column(lengths: Sequence[int]) -> NDArray[np.intp]:
    return np.array(lengths)[:, None]
