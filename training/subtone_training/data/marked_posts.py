"""Posts whose claims and premises are marked, their folds, and how a method's pairs are scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event, Post, Span
from subtone_training.data.dataset import FOLDS
from subtone_workers.core.runners.pairs import arguments

Links = list[tuple[Span, Span]]
"""Claims, each with a text that argues for it."""
Finder = Callable[[Sequence["Example"]], list[Links]]
_RESAMPLES = 1000


class _Unit(msgspec.Struct):
    id: str | int
    kind: str
    start: int
    end: int
    supports: list[str | int] = []


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


@dataclass(frozen=True)
class Example:
    post: Post
    links: Links

    @classmethod
    def of(cls, post: Event, units: Any) -> "Example":
        """A link counts if it goes from a premise to a claim of the same post."""
        try:
            parsed = msgspec.json.decode(units) if isinstance(units, str) else units
            marked = msgspec.convert(parsed, list[_Unit], strict=False)
        except ValueError as error:
            raise SubtoneError(f"the `units` of post {post.id} cannot be read: {error}") from None
        if not all(0 <= unit.start < unit.end <= len(post.body or "") for unit in marked):
            raise SubtoneError(f"a unit of post {post.id} lies outside its body")
        claims = {str(unit.id): (unit.start, unit.end) for unit in marked if unit.kind == "claim"}
        premises = [unit for unit in marked if unit.kind == "premise"]
        links = {(claims[str(to)], (u.start, u.end)) for u in premises for to in u.supports if str(to) in claims}
        assert isinstance(post, Post)
        return cls(msgspec.structs.replace(post, claims=tuple(claims.values())), sorted(links))

    @property
    def thread(self) -> str:
        return self.post.thread or self.post.id

    @cached_property
    def parts(self) -> list[arguments.Part]:
        return arguments.split(self.post.body or "", self.post.claims or ())

    def given(self, with_claims: bool) -> Post:
        return self.post if with_claims else msgspec.structs.replace(self.post, claims=None)

    def supports(self, claim: Span, text: Span) -> bool:
        return any(overlap(claim, ours) and overlap(text, premise) for ours, premise in self.links)


def splits(examples: Sequence[Example], seed: int) -> Iterator[tuple[list[Example], list[Example]]]:
    """Yield what to learn from and what to score, with each thread in one fold."""
    threads = sorted({each.thread for each in examples})
    if len(threads) < FOLDS or sum(bool(each.links) for each in examples) < 4 * FOLDS:
        raise SubtoneError(f"too few labels: this needs {FOLDS} threads, and {4 * FOLDS} posts with a supported claim")
    fold_of = dict(zip(threads, np.random.default_rng(seed).permutation(len(threads)) % FOLDS, strict=True))
    for fold in range(FOLDS):
        yield [e for e in examples if fold_of[e.thread] != fold], [e for e in examples if fold_of[e.thread] == fold]


def cross_validate(fit: Callable[[list[Example]], Finder], examples: Sequence[Example], seed: int) -> dict[str, float]:
    folds = [(scored, fit(taught)(scored)) for taught, scored in splits(examples, seed)]
    return measure([each for scored, _ in folds for each in scored], [links for _, found in folds for links in found])


def measure(examples: Sequence[Example], found: Sequence[Links]) -> dict[str, float]:
    """Precision is over the pairs found, and recall over the premises. The interval resamples whole threads."""
    threads = np.unique([each.thread for each in examples], return_inverse=True)[1]
    counts = np.zeros((threads.max() + 1, 4))
    for thread, example, pairs in zip(threads, examples, found, strict=True):
        right = sum(example.supports(*pair) for pair in pairs)
        met = sum(any(overlap(c, claim) and overlap(s, premise) for c, s in pairs) for claim, premise in example.links)
        counts[thread] += right, len(pairs), met, len(example.links)
    drawn = counts[np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))].sum(axis=1)
    totals = np.vstack([counts.sum(axis=0), drawn])
    precision, recall = (totals[:, ::2] / np.maximum(1, totals[:, 1::2])).T
    f1 = 2 * precision * recall / np.maximum(1e-9, precision + recall)
    low, high = np.quantile(f1[1:], [0.025, 0.975])
    figures = {"precision": precision[0], "recall": recall[0], "f1": f1[0], "f1_low": low, "f1_high": high}
    return {"examples": len(examples)} | {name: round(float(value), 4) for name, value in figures.items()}
