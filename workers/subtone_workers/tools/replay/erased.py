"""Tells which dead letters are of a record that was erased, so that a replay does not bring it back.

The archive's ledger knows of `forget`. Tombstones are also looked for in Kafka, since no archiver may have read them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import pyarrow as pa

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.position import NO_PARTITION, Position
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.feedback_and_labeled import decode_feedback, decode_labeled
from subtone_workers.core.records.dead_letters import DeadLetter
from subtone_workers.core.records.order import is_erased
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.core.records.tombstones import Tombstone, decode_records, tombstone_ids, tombstone_position
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.feedback import ErasedFeedback, task_kinds
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.kafka.reading import Reader, reader


class ErasedLetters:
    def __init__(self, settings: Settings, letters: Iterable[DeadLetter]) -> None:
        self._settings = settings
        self._letters: dict[str, list[Position]] = defaultdict(list)
        for letter in letters:
            self._letters[letter.topic].append(letter.position)
        self._archive = Archive(settings.archive_location)
        self._raw = {topic: kind.name for kind in settings.all_kinds for topic in kind.topics}
        self._labeled = {kind.output: kind.name for kind in settings.all_kinds}
        self._decoders = {kind.name: decoder_for(kind, settings) for kind in settings.all_kinds}
        self._ledger = cache(self._read_ledger)
        self._tombstones = cache(self._read_tombstones)
        self._feedback = cache(self._read_erased_feedback)

    def covers(self, letter: DeadLetter, original: Record) -> bool:
        if original.value is None:
            return False
        if kind := self._raw.get(letter.topic):
            return self._is_erased(letter.topic, kind, self._raw_ids(kind, original), letter.position)
        with suppress(BadRecordError):
            if kind := self._labeled.get(letter.topic):
                event = decode_labeled(original.value)
                position = event.position if event.source else Position(letter.timestamp, NO_PARTITION, 0)
                return self._is_erased(letter.topic, kind, [event.id], position)
            if letter.topic == self._settings.topics.feedback:
                feedback = decode_feedback(original.value)
                return self._feedback().covers(feedback.id, feedback.task, letter.timestamp)
        return False

    def _is_erased(self, topic: str, kind: str, ids: Sequence[str], position: Position) -> bool:
        for record_id in ids:
            erasures = [*self._ledger(kind).of(record_id), *self._tombstones(topic).get(record_id, ())]
            if is_erased(position, erasures):
                return True
        return False

    def _raw_ids(self, kind: str, record: Record) -> Sequence[str]:
        """A record that still cannot be read is known by its key."""
        decoded = self._decoders[kind].attempt(record.value, record.key)
        if isinstance(decoded, tuple):
            return [decoded[0].id]
        if isinstance(decoded, Deletion):
            # It has yet to erase anything, and must be replayed.
            return []
        with suppress(BadRecordError):
            return self._decoders[kind].ids_of_key(record.key or b"")
        return []

    def _read_ledger(self, kind: str) -> Erasures:
        erasures = Erasures(self._archive, kind)
        erasures.refresh()
        return erasures

    def _read_erased_feedback(self) -> ErasedFeedback:
        ids = pa.array(set().union(*map(self._archive.erased_ids, self._archive.kinds())), pa.string())
        return ErasedFeedback(self._archive, task_kinds(self._settings), ids)

    def _read_tombstones(self, topic: str) -> dict[str, list[Position]]:
        by_id = defaultdict(list)
        with reader(self._settings, topic) as records:
            records.seek(_starts(topic, self._letters[topic], records))
            for batch in records.batches_until_now():
                for ids, position in self._tombstones_in(topic, batch):
                    for record_id in ids:
                        by_id[record_id].append(position)
        return by_id

    def _tombstones_in(self, topic: str, records: Sequence[Record]) -> Iterator[tuple[Sequence[str], Position]]:
        if topic in self._labeled:
            yield from ((tombstone_ids(each), tombstone_position(each)) for each in records if each.value is None)
            return
        for record, outcome in zip(records, decode_records(self._decoders[self._raw[topic]], records), strict=True):
            if isinstance(outcome, Tombstone):
                yield outcome.ids, record.position


def _starts(topic: str, letters: Sequence[Position], records: Reader) -> dict[Partition, int]:
    """Return where each partition may hold a tombstone that came after one of the letters."""
    oldest = min((letter.timestamp for letter in letters), default=0)
    starts = records.first_offsets_since(oldest)
    for letter in letters:
        partition = Partition(topic, letter.partition)
        if partition in starts:
            starts[partition] = min(starts[partition], letter.offset)
    return starts
