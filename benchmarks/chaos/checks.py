"""Compares what came out with the script. Each check reads its input once, and holds a few bytes an event."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from benchmarks.chaos.script import (
    NEVER,
    SHIFT_DAYS,
    TASKS,
    Action,
    Kind,
    Script,
    number_of,
    own_fields,
    own_version,
    record_of,
)

Row = Mapping[str, Any]
RowCheck = Callable[[int, Row], bool]


@dataclass
class Violations:
    """Each is zero while the promises hold."""

    lost: int = 0
    duplicates_over_limit: int = 0
    duplicates_that_differ: int = 0
    out_of_order: int = 0
    good_records_set_aside: int = 0
    missing_from_archive: int = 0
    wrong_in_archive: int = 0
    erased_texts_in_archive: int = 0
    alerts_that_differ: int = 0
    shifts_without_alert: int = 0
    wrong_documents: int = 0

    def found(self) -> dict[str, int]:
        return {name: count for name, count in vars(self).items() if count}


class Output(NamedTuple):
    key: bytes
    value: bytes | None


class Letter(NamedTuple):
    value: bytes
    role: str


class _Identity(NamedTuple):
    number: int
    fingerprint: int


class _Labeled(msgspec.Struct, gc=False):
    id: str
    title: str
    labels: dict[str, dict[str, Any]]
    source: dict[str, Any]


_decode_labeled = msgspec.json.Decoder(_Labeled).decode


class Checks:
    """The labeled topics come first, since they say which labels the archive and the index must hold."""

    def __init__(self, script: Script) -> None:
        self.violations = Violations()
        self.duplicates = 0
        self.dead_letters = 0
        self.examples: dict[str, object] = {}
        """The first case of some violations, to start a search from."""
        self._script = script
        self._fingerprints = np.zeros(script.events, np.int64)

    def labeled(self, kind: Kind, outputs: Iterable[Output]) -> None:
        """Check that each event came out, in its key's order, and that its duplicates say the same."""
        script = self._script
        is_seen = np.zeros(script.events, bool)
        newest_by_key: dict[bytes, int] = {}
        for output in outputs:
            identity = self._identify(kind, output)
            if identity is None:
                self.violations.out_of_order += 1
                continue
            number, fingerprint = identity
            if is_seen[number]:
                self.duplicates += 1
                if self._fingerprints[number] != fingerprint:
                    self.violations.duplicates_that_differ += 1
                continue
            if number < newest_by_key.get(output.key, 0):
                self.violations.out_of_order += 1
            newest_by_key[output.key] = number
            is_seen[number] = True
            self._fingerprints[number] = fingerprint
        is_expected = script.are(Action.NEW, Action.EDIT, Action.TOMBSTONE) & script.are_of(kind)
        self.violations.lost += int((is_expected & ~is_seen).sum())

    def duplicates_within(self, limit: int) -> None:
        """Call this after the labeled topics. At least once allows duplicates, but not a topic read again."""
        self.violations.duplicates_over_limit = max(0, self.duplicates - limit)

    def set_aside(self, letters: Iterable[Letter]) -> None:
        """The archiver reads the raw topics too, but there only the worker's letter counts."""
        owners = {Action.BAD: "worker", Action.BAD_FEEDBACK: "archive"}
        seen = set()
        for value, role in letters:
            if not value.startswith(b"broken "):
                self.violations.good_records_set_aside += 1
                self.examples.setdefault("set aside", (role, value))
                continue
            number = int(value.split()[1])
            if role == owners[self._script.actions[number]]:
                seen.add(number)
        self.dead_letters = len(seen)
        self.violations.lost += int(self._script.are(*owners).sum()) - len(seen)

    def archived_events(self, kind: Kind, rows: Iterable[Row]) -> None:
        def is_right(record: int, row: Row) -> bool:
            return self._script.event(int(self._script.latest[record])).items() <= row.items()

        self._archived(self._script.is_kept & self._script.are_of(kind), rows, is_right)

    def archived_labels(self, kind: Kind, rows: Iterable[Row]) -> None:
        def is_right(record: int, row: Row) -> bool:
            return row["task"] == TASKS[kind] and self._is_latest_label(record, row, row)

        self._archived(self._script.is_kept & self._script.are_of(kind), rows, is_right)

    def archived_feedback(self, rows: Iterable[Row]) -> None:
        def is_right(record: int, row: Row) -> bool:
            return self._script.feedback(int(self._script.latest_feedback[record])).items() <= row.items()

        self._archived(self._script.is_kept & (self._script.latest_feedback != NEVER), rows, is_right)

    def archived_titles(self, batches: Iterable[Sequence[str]]) -> None:
        """Take the titles of all rows in all files. A later call replaces this one's count."""
        erased = 0
        for titles in batches:
            numbers = np.fromiter(map(number_of, titles), np.int64)
            erased += int(self._script.are_erased_versions(numbers).sum())
        self.violations.erased_texts_in_archive = erased

    def alerts(self, disturbed: Sequence[Row], undisturbed: Sequence[Row]) -> None:
        """An alert may be repeated, word for word."""
        differing = set(map(msgspec.json.encode, disturbed)) ^ set(map(msgspec.json.encode, undisturbed))
        self.violations.alerts_that_differ = len(differing)
        if differing:
            self.examples["alerts that differ"] = sorted(differing)[:2]
        risen = {alert["outlet"] for alert in disturbed if alert["direction"] == "up"}
        self.violations.shifts_without_alert = len(SHIFT_DAYS.keys() - risen)

    def documents(self, documents: Iterable[Row]) -> list[int]:
        """Return the records whose documents are wrong. A later call replaces this one's count."""
        self.examples.pop("wrong document", None)
        wrong = []
        for document in documents:
            if not self._is_right_document(document):
                wrong.append(record_of(document["_id"]))
                self.examples.setdefault("wrong document", document)
        self.violations.wrong_documents = len(wrong)
        return wrong

    def _identify(self, kind: Kind, output: Output) -> _Identity | None:
        """Return which event an output answers, or None if the script has no such output under that key."""
        script = self._script
        key = output.key.decode()
        if output.value is None:
            number = int(script.tombstones[record_of(key)])
            if number == NEVER:
                return None
            return _Identity(number, fingerprint=0)
        event = _decode_labeled(output.value)
        number = number_of(event.title)
        if event.id != script.id(number) or key != script.key(number):
            return None
        return _Identity(number, _fingerprint(event.labels[TASKS[kind]], event.source))

    def _archived(self, is_expected: NDArray[np.bool_], rows: Iterable[Row], is_right: RowCheck) -> None:
        is_awaited = is_expected.copy()
        for row in rows:
            record = record_of(row["id"])
            if not (is_awaited[record] and is_right(record, row)):
                self.violations.wrong_in_archive += 1
                self.examples.setdefault("wrong in archive", row)
            is_awaited[record] = False
        self.violations.missing_from_archive += int(is_awaited.sum())

    def _is_right_document(self, document: Row) -> bool:
        record = record_of(document["_id"])
        source = dict(document.get("_source", {}))
        our_labels = source.pop("subtone", None)
        if source != own_fields(record) or document["_version"] != own_version(record):
            return False
        if not self._script.is_kept[record]:
            return our_labels is None
        if list(our_labels or ()) != [TASKS["article"]]:
            return False
        result = our_labels[TASKS["article"]]
        return self._is_latest_label(record, result, result["version"])

    def _is_latest_label(self, record: int, result: Row, position: Row) -> bool:
        return bool(self._fingerprints[self._script.latest[record]] == _fingerprint(result, position))


def _fingerprint(result: Row, position: Row) -> int:
    scores = frozenset((result["scores"] or {}).items())
    place = position["partition"], position["offset"]
    return hash((result["label"], scores, result["abstained"], result["model"], place))
