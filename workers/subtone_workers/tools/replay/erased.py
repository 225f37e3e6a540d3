"""Tells which dead letters are of a record that was erased, so that a replay does not bring it back.

The archive's ledger knows of `forget`, and Kafka of the newest tombstones. Each is read when a letter first needs it.
"""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.kinds import Kind
from subtone_schemas.position import NO_PARTITION, Position
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.feedback_and_labeled import decode_feedback
from subtone_workers.core.records.dead_letters import DeadLetter
from subtone_workers.core.records.framing import json_of, key_of, value_of
from subtone_workers.core.records.labeled import labeled_of
from subtone_workers.core.records.order import is_erased
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.feedback import ErasedFeedback, task_kinds
from subtone_workers.runtime.archive.search import IdSearch
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.kafka.decoders import decoder_for, registry_reader
from subtone_workers.tools.replay.tombstones import TombstonesById, input_tombstones, output_tombstones


class ErasedLetters:
    def __init__(self, settings: Settings, letters: Sequence[DeadLetter]) -> None:
        self._settings = settings
        self._archive = Archive(settings.archive_location)
        self._unframe = registry_reader(settings)
        self._by_input_topic: dict[str, _ErasedOfKind] = {}
        self._by_output_topic: dict[str, _ErasedOfKind] = {}
        for kind in settings.all_kinds:
            erased = _ErasedOfKind(settings, self._archive, kind, letters)
            self._by_input_topic |= dict.fromkeys(kind.topics, erased)
            self._by_output_topic[kind.output] = erased

    def covers(self, letter: DeadLetter, original: Record) -> bool:
        if original.value is None:
            return False
        # Its own topic tells the schema registry where to look.
        restored = replace(original, topic=letter.topic)
        if letter.topic in self._by_input_topic:
            return self._by_input_topic[letter.topic].covers_input(letter, restored)
        if letter.topic in self._by_output_topic:
            return self._by_output_topic[letter.topic].covers_output(letter, original)
        if letter.topic == self._settings.topics.feedback:
            return self._covers_feedback(letter, restored)
        return False

    def _covers_feedback(self, letter: DeadLetter, original: Record) -> bool:
        try:
            feedback = decode_feedback(json_of(original, self._unframe))
        except BadRecordError:
            return False
        return self._erased_feedback.covers(feedback.id, feedback.task, letter.timestamp)

    @cached_property
    def _erased_feedback(self) -> ErasedFeedback:
        return ErasedFeedback(IdSearch(self._archive), self._archive.all_erased_ids(), task_kinds(self._settings))


class _ErasedOfKind:
    """Judges the letters from one kind's input topics and from its output topic."""

    def __init__(self, settings: Settings, archive: Archive, kind: Kind, letters: Sequence[DeadLetter]) -> None:
        self._settings = settings
        self._archive = archive
        self._kind = kind
        self._letters = letters
        self._decoder = decoder_for(kind, settings)

    def covers_input(self, letter: DeadLetter, original: Record) -> bool:
        for record_id in self._ids_of(original):
            if self._is_erased(record_id, letter.position, self._input_tombstones):
                return True
        return False

    def covers_output(self, letter: DeadLetter, original: Record) -> bool:
        try:
            event = labeled_of(original)
        except BadRecordError:
            return False
        position = event.position
        if not event.source:
            position = Position(letter.timestamp, NO_PARTITION, 0)
        return self._is_erased(event.id, position, self._output_tombstones)

    def _is_erased(self, record_id: str, position: Position, tombstones: TombstonesById) -> bool:
        erasures = self._ledger.of(record_id) + tombstones.get(record_id, [])
        return is_erased(position, erasures)

    def _ids_of(self, record: Record) -> Sequence[str]:
        """A record that still cannot be read is known by its key."""
        key = key_of(record, self._decoder.unframe)
        decoded = self._decoder.decode_or_error(value_of(record, self._decoder.unframe), key)
        if isinstance(decoded, tuple):
            event, _ = decoded
            return [event.id]
        if isinstance(decoded, Deletion):
            # It has yet to erase anything, and must be replayed.
            return []
        try:
            return self._decoder.ids_of_key(key or b"")
        except BadRecordError:
            return []

    @cached_property
    def _ledger(self) -> Erasures:
        return Erasures(self._archive, self._kind.name)

    @cached_property
    def _input_tombstones(self) -> TombstonesById:
        return input_tombstones(self._settings, self._kind, self._decoder, self._letters)

    @cached_property
    def _output_tombstones(self) -> TombstonesById:
        return output_tombstones(self._settings, self._kind, self._letters)
