"""The rows of the table: which data set each has, and how much of it a contender may learn from."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.common import Record, read_gzipped_lines

Supervision = Literal["full", "ten", "names"]
_TITLES = {"full": "", "ten": ", ten a label", "names": ", names alone"}
_EXAMPLES_PER_LABEL = 10
_SEED = 0
_LABELS_IN_A_TRIAL = 4
_TEXTS_IN_A_TRIAL = 120


@dataclass(frozen=True)
class Case:
    data_set: str
    supervision: Supervision = "full"
    is_multi_label: bool = False
    is_english: bool = True
    has_off_topic: bool = False

    @property
    def name(self) -> str:
        if self.supervision == "full":
            return self.data_set
        return f"{self.data_set}-{self.supervision}"

    @property
    def title(self) -> str:
        return self.data_set + _TITLES[self.supervision]

    @property
    def figure(self) -> str:
        return "micro_f1" if self.is_multi_label else "accuracy"


CASES = (
    Case("banking77"),
    Case("clinc150", has_off_topic=True),
    Case("goemotions", is_multi_label=True),
    Case("reuters90", is_multi_label=True),
    Case("massive_de", is_english=False),
    Case("massive_ar", is_english=False),
    Case("massive_zh", is_english=False),
    Case("banking77", "ten"),
    Case("clinc150", "ten", has_off_topic=True),
    Case("banking77", "names"),
    Case("clinc150", "names", has_off_topic=True),
)


class Texts(NamedTuple):
    labels: list[str]
    training: list[Record]
    unlabeled: list[Record]
    """The rest of the published training set, without its labels."""
    test: list[Record]
    off_topic: list[Record]


def read_texts(case: Case, folder: Path, is_trial: bool) -> Texts:
    """A trial has a few texts of a few labels."""
    published = read_gzipped_lines(folder / f"{case.data_set}.train.jsonl.gz")
    test = read_gzipped_lines(folder / f"{case.data_set}.test.jsonl.gz")
    off_topic = []
    if case.has_off_topic:
        off_topic = read_gzipped_lines(folder / f"{case.data_set}.off_topic.jsonl.gz")
    if is_trial:
        commonest = {label for label, _ in _label_counts(published).most_common(_LABELS_IN_A_TRIAL)}
        published = _trial_slice(published, commonest)
        test = _trial_slice(test, commonest)
        off_topic = off_topic[:_TEXTS_IN_A_TRIAL]

    training = _examples_given(published, case.supervision)
    training_ids = {record["id"] for record in training}
    unlabeled = [without_labels(record) for record in published if record["id"] not in training_ids]
    return Texts(sorted(_label_counts(published)), training, unlabeled, test, off_topic)


def labels_of(record: Record) -> list[str]:
    if "labels" in record:
        return list(record["labels"])
    return [record["label"]]


def without_labels(record: Record) -> Record:
    return {"id": record["id"], "text": record["text"]}


def _examples_given(published: list[Record], supervision: Supervision) -> list[Record]:
    if supervision == "full":
        return published
    if supervision == "names":
        return []
    records_by_label = defaultdict(list)
    for record in published:
        records_by_label[record["label"]].append(record)
    generator = random.Random(_SEED)
    drawn = []
    for _, records in sorted(records_by_label.items()):
        drawn += generator.sample(records, min(_EXAMPLES_PER_LABEL, len(records)))
    generator.shuffle(drawn)
    return drawn


def _label_counts(records: Sequence[Record]) -> Counter[str]:
    counts = Counter[str]()
    for record in records:
        counts.update(labels_of(record))
    return counts


def _trial_slice(records: Sequence[Record], labels: set[str]) -> list[Record]:
    fitting = [record for record in records if labels.issuperset(labels_of(record))]
    return random.Random(_SEED).sample(fitting, min(_TEXTS_IN_A_TRIAL, len(fitting)))
