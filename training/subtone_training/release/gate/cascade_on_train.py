"""Decides whether a cascade from `train` may go live. The user asked for it, so only a clear fault stops it."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from subtone_schemas.events import Event
from subtone_training.data.spellings import Spellings
from subtone_training.data.tagged_dataset import TaggedDataset, copy_groups
from subtone_training.data.tagged_texts import Rows
from subtone_training.evaluation.metrics import Mask
from subtone_training.evaluation.seen_texts import are_among, seen_keys
from subtone_training.evaluation.tagging import quality, quality_gain, quality_name
from subtone_training.recipes.cascade.thresholds import FEWEST_TO_SCORE
from subtone_training.release.gate.objections import (
    CLEAR_LOSS,
    fresh_rows_of,
    is_clearly_below,
    objections_beside_live,
    objections_if_at_chance,
)
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.cascade.decisions import Chosen
from subtone_workers.core.runners.cascade.runner import CascadeRunner

_MOST_TO_COMPARE = 2000


class HeldOut(NamedTuple):
    """Examples, with the labels that models gave them which did not learn from them."""

    dataset: TaggedDataset
    predicted: Chosen


class Live(NamedTuple):
    bundle: Bundle
    runner: Runner[Any]
    examples: TaggedDataset
    """Those that were kept for it, under the new model's labels."""
    keys_of: Callable[[TaggedDataset], Sequence[int]] = attrgetter("keys")
    """Gives the keys under which it recorded the texts that it learned from. By default, a cascade's."""


def objections_to(bundle: Bundle, held_out: HeldOut, live: Live | None) -> list[str]:
    """Each objection ends with its remedy."""
    manifest = bundle.manifest
    objections = objections_if_at_chance(manifest)
    if not live:
        return objections
    is_seen = are_among(live.keys_of(held_out.dataset), seen_keys(live.bundle))
    return objections + objections_beside_live(
        manifest,
        live.bundle.manifest,
        contradicts=lambda: _contradicts(live, held_out.dataset, is_seen),
        describe_loss=lambda: _loss_to(live, bundle, held_out, is_seen),
    )


def predicted_by(runner: Runner[Any], events: Sequence[Event], labels: Sequence[str]) -> Chosen:
    """Return any runner's answers under these labels. Where a text has one label, an `uncertain` one counts."""
    spellings = Spellings(labels)
    column_of = {label: labels.index(spellings.find(label) or "") for label in runner.manifest.labels}
    predicted = np.zeros((len(events), len(labels)), np.bool_)
    for row, results in enumerate(score([runner], events)):
        result = results[runner.task]
        if isinstance(result.labels, list):
            predicted[row, [column_of[label] for label in result.labels]] = True
        elif result.scores:
            predicted[row, column_of[max(result.scores, key=result.scores.__getitem__)]] = True
    return predicted


def _contradicts(live: Live, dataset: TaggedDataset, is_seen_by_live: Mask) -> bool:
    data = dataset.data
    seen_rows = np.flatnonzero(is_seen_by_live)[:_MOST_TO_COMPARE]
    live_low = live.bundle.manifest.scores.get(f"{quality_name(data.is_multi_label)}_low")
    if not live_low or len(seen_rows) < FEWEST_TO_SCORE:
        return False
    seen = dataset.take(seen_rows)
    theirs = predicted_by(live.runner, [example.event for example in seen.examples], data.labels)
    return quality(theirs, seen.data.truth()).high < live_low / 2


def _loss_to(live: Live, bundle: Bundle, held_out: HeldOut, is_seen_by_live: Mask) -> str | None:
    manifest = bundle.manifest
    name = quality_name(manifest.is_multi_label)
    live_low = live.bundle.manifest.scores.get(f"{name}_low")
    fresh_rows = _fresh_rows(held_out.dataset, is_seen_by_live)[:_MOST_TO_COMPARE]
    has_gained = False
    if len(fresh_rows) >= FEWEST_TO_SCORE:
        fresh = held_out.dataset.take(fresh_rows)
        theirs = predicted_by(live.runner, [example.event for example in fresh.examples], manifest.labels)
        gain = quality_gain(held_out.predicted[fresh_rows], theirs, fresh.data.truth())
        if gain.high < 0 and gain.value < -CLEAR_LOSS:
            return f"{name} {-gain.value:.3f} lower on {len(fresh):,} texts of the file that neither learned from"
        has_gained = gain.low > 0
    elif is_clearly_below(manifest.scores.get(f"{name}_high", 1), live.bundle.manifest, name):
        return f"held-out {name} {manifest.scores[name]:.3f} against {live.bundle.manifest.scores[name]:.3f}"

    # The live model's fair figure on its own examples is the one that it recorded.
    old_rows = rows_unseen_by(bundle, live.examples)[:_MOST_TO_COMPARE]
    if not live_low or len(old_rows) < FEWEST_TO_SCORE:
        return None
    old = live.examples.take(old_rows)
    ours = predicted_by(CascadeRunner(bundle), [example.event for example in old.examples], manifest.labels)
    on_old = quality(ours, old.data.truth())
    is_worse = is_clearly_below(on_old.high, live.bundle.manifest, name)
    if has_gained:
        # Such a model may give up some of the old texts, but not turn their labels round.
        is_worse = on_old.high < live_low / 2
    if not is_worse:
        return None
    recorded = live.bundle.manifest.scores[name]
    return f"{name} {on_old.value:.3f} against {recorded:.3f} on {len(old):,} of the live model's examples"


def rows_unseen_by(cascade: Bundle, dataset: TaggedDataset) -> Rows:
    """Leave out near-copies of what the model learned from, too."""
    return _fresh_rows(dataset, are_among(dataset.keys, seen_keys(cascade)))


def _fresh_rows(dataset: TaggedDataset, is_seen: Mask) -> Rows:
    if not len(dataset):
        return np.zeros(0, np.intp)
    return fresh_rows_of(is_seen, copy_groups(dataset.data.texts))
