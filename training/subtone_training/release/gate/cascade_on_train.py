"""Decides whether a cascade from `train` may go live. The user asked for it, so only a clear fault stops it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest
from subtone_training.data.dataset import text_key
from subtone_training.data.spellings import Spellings
from subtone_training.data.tagged_dataset import TaggedDataset, copy_groups
from subtone_training.evaluation.seen_texts import are_among, seen_keys
from subtone_training.evaluation.tagging import quality, quality_gain, quality_name
from subtone_training.recipes.cascade.thresholds import FEWEST_TO_SCORE
from subtone_training.release.gate.objections import (
    CLEAR_LOSS,
    CONTRADICTION,
    objection_to_loss,
    objections_if_at_chance,
)
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.cascade.decisions import Chosen
from subtone_workers.core.runners.cascade.runner import CascadeRunner

_MOST_TO_COMPARE = 2000
_MOST_LABELS_NAMED = 10


class HeldOut(NamedTuple):
    """Examples, with the labels that models gave them which did not learn from them."""

    dataset: TaggedDataset
    predicted: Chosen


class Live(NamedTuple):
    bundle: Bundle
    runner: Runner[Any]
    examples: TaggedDataset
    """Those that were kept for it, under the new model's labels."""


def objections_to(bundle: Bundle, held_out: HeldOut, live: Live | None) -> list[str]:
    """Each objection ends with its remedy."""
    manifest = bundle.manifest
    objections = objections_if_at_chance(manifest)
    if not live:
        return objections
    difference = _difference_in_labels(manifest, live.bundle.manifest)
    if difference:
        objections.append(
            f"It has other labels than the live model ({difference}). "
            "Correct the file, or train it under another --task"
        )
    elif _contradicts(live, held_out.dataset):
        objections.append(CONTRADICTION)
    elif loss := _loss_to(live, bundle, held_out):
        objections.append(objection_to_loss(loss))
    return objections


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


def _difference_in_labels(new: Manifest, live: Manifest) -> str | None:
    if new.is_multi_label != live.is_multi_label:
        return "one gives a text several labels, and the other only one"
    live_spellings = Spellings(live.labels)
    if live_spellings.are_same_as(new.labels):
        return None
    new_spellings = Spellings(new.labels)
    changes = [f"adds {label}" for label in new.labels if not live_spellings.find(label)]
    changes += [f"lacks {label}" for label in live.labels if not new_spellings.find(label)]
    if len(changes) > _MOST_LABELS_NAMED:
        changes[_MOST_LABELS_NAMED:] = [f"and {len(changes) - _MOST_LABELS_NAMED} more"]
    return "it " + ", ".join(changes)


def _contradicts(live: Live, dataset: TaggedDataset) -> bool:
    """A file whose labels were mapped wrongly is learned as well as a right one, so no held-out score shows it."""
    data = dataset.data
    seen_rows = np.flatnonzero(_are_seen_by(live.bundle, dataset))[:_MOST_TO_COMPARE]
    live_low = live.bundle.manifest.scores.get(f"{quality_name(data.is_multi_label)}_low")
    if not live_low or len(seen_rows) < FEWEST_TO_SCORE:
        return False
    seen = dataset.take(seen_rows)
    theirs = predicted_by(live.runner, [example.event for example in seen.examples], data.labels)
    return quality(theirs, seen.data.truth()).high < live_low / 2


def _loss_to(live: Live, bundle: Bundle, held_out: HeldOut) -> str | None:
    """Compare each model only on texts that it did not learn from."""
    manifest = bundle.manifest
    name = quality_name(manifest.is_multi_label)
    live_low = live.bundle.manifest.scores.get(f"{name}_low")
    fresh_rows = rows_unseen_by(live.bundle, held_out.dataset)[:_MOST_TO_COMPARE]
    has_gained = False
    if len(fresh_rows) >= FEWEST_TO_SCORE:
        fresh = held_out.dataset.take(fresh_rows)
        theirs = predicted_by(live.runner, [example.event for example in fresh.examples], manifest.labels)
        gain = quality_gain(held_out.predicted[fresh_rows], theirs, fresh.data.truth())
        if gain.high < 0 and gain.value < -CLEAR_LOSS:
            return f"{name} {-gain.value:.3f} lower on {len(fresh):,} texts of the file that neither learned from"
        has_gained = gain.low > 0
    elif live_low and manifest.scores.get(f"{name}_high", 1) < live_low - CLEAR_LOSS:
        return f"held-out {name} {manifest.scores[name]:.3f} against {live.bundle.manifest.scores[name]:.3f}"

    # The live model's fair figure on its own examples is the one that it recorded.
    old_rows = rows_unseen_by(bundle, live.examples)[:_MOST_TO_COMPARE]
    if not live_low or len(old_rows) < FEWEST_TO_SCORE:
        return None
    old = live.examples.take(old_rows)
    ours = predicted_by(CascadeRunner(bundle), [example.event for example in old.examples], manifest.labels)
    on_old = quality(ours, old.data.truth())
    # A model that wins on the new texts may give up some of the old ones, but not turn their labels round.
    floor = live_low / 2 if has_gained else live_low - CLEAR_LOSS
    if on_old.high >= floor:
        return None
    recorded = live.bundle.manifest.scores[name]
    return f"{name} {on_old.value:.3f} against {recorded:.3f} on {len(old):,} of the live model's examples"


def rows_unseen_by(bundle: Bundle, dataset: TaggedDataset) -> Any:
    """Leave out near-copies of what the model learned from, too."""
    if not len(dataset):
        return np.zeros(0, np.intp)
    is_seen = _are_seen_by(bundle, dataset)
    groups = copy_groups(dataset.data.texts)
    return np.flatnonzero(~np.isin(groups, groups[is_seen]))


def _are_seen_by(bundle: Bundle, dataset: TaggedDataset) -> Any:
    """Each runner has its own keys of texts."""
    if bundle.manifest.runner == "classifier":
        return are_among([text_key(example.event) for example in dataset.examples], seen_keys(bundle))
    return are_among(dataset.keys, seen_keys(bundle))
