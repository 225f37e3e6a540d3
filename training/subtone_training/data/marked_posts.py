"""Posts whose claims and premises are marked, their folds, and how a method's pairs are scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event, Post, Span
from subtone_training.data.folds import FOLDS
from subtone_workers.core.runners.pairs.parts import Part, split_post

Links = list[tuple[Span, Span]]
"""Claims, each with a text that argues for it."""
Finder = Callable[[Sequence["MarkedPost"]], list[Links]]
"""A trained method, which returns the links that it finds in each post."""

_MIN_POSTS_WITH_LINKS = 4 * FOLDS
_BOOTSTRAP_SAMPLES = 1000
_INTERVAL_QUANTILES = (0.025, 0.975)


class _Unit(msgspec.Struct):
    """A marked span, as it stands in a record's `units`."""

    id: str | int
    kind: str
    start: int
    end: int
    supports: list[str | int] = []

    @property
    def span(self) -> Span:
        return (self.start, self.end)


def _read_units(post: Event, written: Any) -> list[_Unit]:
    try:
        if isinstance(written, str):
            written = msgspec.json.decode(written)
        units = msgspec.convert(written, list[_Unit], strict=False)
    except ValueError as error:
        raise SubtoneError(f"the `units` of post {post.id} cannot be read: {error}") from None

    body_length = len(post.body or "")
    for unit in units:
        if not 0 <= unit.start < unit.end <= body_length:
            raise SubtoneError(f"a unit of post {post.id} lies outside its body")
    return units


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _has_link(links: Links, claim: Span, premise: Span) -> bool:
    return any(overlap(claim, its_claim) and overlap(premise, its_premise) for its_claim, its_premise in links)


@dataclass(frozen=True)
class MarkedPost:
    """A post with its true links."""

    post: Post
    links: Links

    @classmethod
    def of(cls, post: Event, units: Any) -> Self:
        """Read a post's marked units. A link counts if it goes from a premise to a claim of the same post."""
        marked = _read_units(post, units)
        claims = {str(unit.id): unit.span for unit in marked if unit.kind == "claim"}
        premises = [unit for unit in marked if unit.kind == "premise"]
        links = set()
        for premise in premises:
            for claim_id in map(str, premise.supports):
                if claim_id in claims:
                    links.add((claims[claim_id], premise.span))

        assert isinstance(post, Post)
        post_with_claims = msgspec.structs.replace(post, claims=tuple(claims.values()))
        return cls(post_with_claims, sorted(links))

    @property
    def thread(self) -> str:
        return self.post.thread or self.post.id

    @cached_property
    def parts(self) -> list[Part]:
        return split_post(self.post.body or "", self.post.claims or ())

    def as_input(self, with_claims: bool) -> Post:
        """Return the post as a model's input, with its claims marked or not."""
        if with_claims:
            return self.post
        return msgspec.structs.replace(self.post, claims=None)

    def supports(self, claim: Span, text: Span) -> bool:
        return _has_link(self.links, claim, text)


class Split(NamedTuple):
    training: list[MarkedPost]
    validation: list[MarkedPost]


def splits(examples: Sequence[MarkedPost], seed: int) -> Iterator[Split]:
    """Yield a split for each fold. A thread stays in one fold."""
    threads = sorted({example.thread for example in examples})
    posts_with_links = sum(bool(example.links) for example in examples)
    if len(threads) < FOLDS or posts_with_links < _MIN_POSTS_WITH_LINKS:
        needed = f"{FOLDS} threads, and {_MIN_POSTS_WITH_LINKS} posts with a supported claim"
        raise SubtoneError(f"too few labels: this needs {needed}")

    thread_folds = np.random.default_rng(seed).permutation(len(threads)) % FOLDS
    fold_by_thread = dict(zip(threads, thread_folds, strict=True))
    for fold in range(FOLDS):
        split = Split(training=[], validation=[])
        for example in examples:
            if fold_by_thread[example.thread] == fold:
                split.validation.append(example)
            else:
                split.training.append(example)
        yield split


def cross_validate(
    fit: Callable[[list[MarkedPost]], Finder], examples: Sequence[MarkedPost], seed: int
) -> dict[str, float]:
    validated = []
    found = []
    for split in splits(examples, seed):
        find_links = fit(split.training)
        validated += split.validation
        found += find_links(split.validation)
    return measure(validated, found)


class _Counts(NamedTuple):
    correct_pairs: int
    found_pairs: int
    recalled_premises: int
    premises: int


class _Scores(NamedTuple):
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    f1: NDArray[np.float64]


def measure(examples: Sequence[MarkedPost], found: Sequence[Links]) -> dict[str, float]:
    """Score the links found. Precision is over the pairs found, and recall over the premises.

    The interval of F1 comes from a bootstrap over whole threads.
    """
    counts = _counts_by_thread(examples, found)
    scores = _score(counts.sum(axis=0))

    thread_count = len(counts)
    resampled_threads = np.random.default_rng(0).integers(thread_count, size=(_BOOTSTRAP_SAMPLES, thread_count))
    resampled_scores = _score(counts[resampled_threads].sum(axis=1))
    f1_low, f1_high = np.quantile(resampled_scores.f1, _INTERVAL_QUANTILES)

    figures: dict[str, float] = {"examples": len(examples)}
    for name, value in dict(scores._asdict(), f1_low=f1_low, f1_high=f1_high).items():
        figures[name] = round(float(value), 4)
    return figures


def _counts_by_thread(examples: Sequence[MarkedPost], found: Sequence[Links]) -> NDArray[np.float64]:
    """Return a row for each thread, with a column for each field of `_Counts`."""
    threads, thread_numbers = np.unique([example.thread for example in examples], return_inverse=True)
    counts = np.zeros((len(threads), len(_Counts._fields)))
    for thread_number, example, pairs in zip(thread_numbers, examples, found, strict=True):
        counts[thread_number] += _Counts(
            correct_pairs=sum(example.supports(claim, text) for claim, text in pairs),
            found_pairs=len(pairs),
            recalled_premises=sum(_has_link(pairs, claim, premise) for claim, premise in example.links),
            premises=len(example.links),
        )
    return counts


def _score(totals: NDArray[np.float64]) -> _Scores:
    correct_pairs, found_pairs, recalled_premises, premises = totals.T
    precision = correct_pairs / np.maximum(1, found_pairs)
    recall = recalled_premises / np.maximum(1, premises)
    f1 = 2 * precision * recall / np.maximum(1e-9, precision + recall)
    return _Scores(precision, recall, f1)
