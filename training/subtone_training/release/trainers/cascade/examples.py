"""Brings a cascade's examples into the archive's form and back, and into line with a task's labels."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from subtone_schemas.errors import SubtoneError
from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.data.spellings import Spellings
from subtone_training.data.tagged_dataset import TaggedDataset
from subtone_training.data.tagged_files import TaggedExample
from subtone_workers.runtime.archive.examples import KeptExample

log = logging.getLogger(__name__)
MOST_LABELS = 2000


def kept_form(dataset: TaggedDataset) -> list[KeptExample]:
    """A single label is kept as a classifier's is, so that either trainer can read it."""
    if dataset.data.is_multi_label:
        return list(dataset.examples)
    return [(event, label) for event, (label,) in dataset.examples]


def tagged_form(kept: Sequence[KeptExample]) -> list[TaggedExample]:
    examples = []
    for event, labels in kept:
        examples.append(TaggedExample(event, (labels,) if isinstance(labels, str) else labels))
    return examples


def with_known_labels(
    examples: Sequence[TaggedExample], labels: Sequence[str], is_multi_label: bool, *, quietly: bool = False
) -> list[TaggedExample]:
    """Spell the examples' labels as these are. Other labels are dropped, and so is a text that needs one."""
    spellings = Spellings(labels)
    written = Counter(chain.from_iterable(example.labels for example in examples))
    known = {label: found for label in written if (found := spellings.find(label))}
    unknown = [label for label in written if label not in known]
    if unknown and not quietly:
        count = sum(map(written.__getitem__, unknown))
        log.warning("%d uses of labels that the task lacks are left out, such as %s", count, unknown[0])
    kept = []
    for event, its_labels in examples:
        spelled = tuple(sorted({known[label] for label in its_labels if label in known}))
        if is_multi_label or len(spelled) == 1:
            kept.append(TaggedExample(event, spelled))
    return kept


def check_label_count(labels: Sequence[str], is_multi_label: bool) -> None:
    if len(labels) > MOST_LABELS:
        raise SubtoneError(f"there are {len(labels):,} different labels, and a task may have {MOST_LABELS:,}")
    if len(labels) < (1 if is_multi_label else 2):
        raise TooFewLabelsError(f"too few labels: training needs two or more. Found: {', '.join(labels) or 'none'}")
