"""Tells what a rebuild has that no earlier training of the live model's line had."""

from collections.abc import Sequence
from typing import NamedTuple

from subtone_training.data.sampling import rank_of
from subtone_training.release.bundling.cascade import RUNNER
from subtone_training.release.provenance.fingerprint import Fingerprint, are_same_settings
from subtone_training.release.provenance.lineage import trained_ancestor
from subtone_training.release.task import Task
from subtone_training.release.trainers.cascade.rebuild.collected import ArchivedText, Collected
from subtone_workers.runtime.models.history import Entry

_FEWEST_NEW_TEXTS = 250
_LEAST_SHARE_OF_NEW_TEXTS = 0.2
_KEY_BITS = 32
_KEY_MASK = 2**_KEY_BITS - 1


class Novelty(NamedTuple):
    has_labels: bool
    has_settings: bool
    has_texts: bool
    settings_digest: str
    """The one to record. Under the same settings it is the last one, which still knows what were flags."""


def find_novelty(task: Task, collected: Collected) -> Novelty:
    tries = _tries(task)
    hashes = collected.label_hashes
    has_labels = bool(hashes) and not any(task.label_hashes.has_all(version, hashes) for version in tries)
    has_texts = _has_new_texts(task, list(tries), collected.archived)

    current = task.settings_digest(runner=RUNNER)
    digests = {version: Fingerprint.parse(entry.fingerprint).settings for version, entry in tries.items()}
    latest = next(iter(digests.values()), "")
    live = digests.get(task.live.version or "", "")
    for recorded in (live, latest):
        if recorded and are_same_settings(recorded, current):
            return Novelty(has_labels, False, has_texts, recorded)
    # Of a model that was imported or added, only the manifest tells.
    has_settings = bool(live) if task.live.manifest else bool(hashes)
    return Novelty(has_labels, has_settings or has_new_language_rule(task), has_texts, current)


def has_new_language_rule(task: Task) -> bool:
    live = task.live.manifest
    return live is not None and task.options.english_only not in (None, live.abstention.english_only)


def text_hashes(archived: Sequence[ArchivedText]) -> set[int]:
    """Each holds a record's rank in a sample, and then a part of its text's key."""
    return {rank_of(text.event.id) << _KEY_BITS | text.key & _KEY_MASK for text in archived}


def _tries(task: Task) -> dict[str, Entry]:
    """Return the trainings since the one that began the live model's line, with that one, the latest first."""
    history = task.store.history(task.name)
    first_of_line = trained_ancestor(history, task.live.version)
    tries: dict[str, Entry] = {}
    for entry in reversed(history):
        if not entry.version or not entry.fingerprint:
            continue
        if not task.live.manifest or trained_ancestor(history, entry.version) == first_of_line:
            tries.setdefault(entry.version, entry)
    return tries


def _has_new_texts(task: Task, versions: Sequence[str], archived: Sequence[ArchivedText]) -> bool:
    earlier = next(filter(None, map(task.label_hashes.texts, versions)), None)
    if earlier is None:
        return True
    # Erasure and expiry let old records into the sample, but only at ranks beyond those that it had.
    last_rank = max(earlier)
    keys = {text_hash & _KEY_MASK for text_hash in text_hashes(archived) if text_hash <= last_rank}
    new_keys = keys - {text_hash & _KEY_MASK for text_hash in earlier}
    return len(new_keys) >= max(min(_FEWEST_NEW_TEXTS, len(earlier) / 2), _LEAST_SHARE_OF_NEW_TEXTS * len(keys))
