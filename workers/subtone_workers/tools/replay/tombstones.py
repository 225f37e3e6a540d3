"""Reads from Kafka the tombstones that may have come after some dead letters, since no archiver may have read them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from subtone_schemas.kinds import Kind
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.records.dead_letters import DeadLetter
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.core.records.tombstones import Tombstone, decode_records, tombstone_ids, tombstone_position
from subtone_workers.runtime.kafka.admin import readable_topics
from subtone_workers.runtime.kafka.reading import reader

TombstonesById = dict[str, list[Position]]


def input_tombstones(
    settings: Settings, kind: Kind, decoder: EventDecoder, letters: Sequence[DeadLetter]
) -> TombstonesById:
    """A tombstone on any of a kind's topics erases the record, whichever of them it came from."""
    own_letters = [letter for letter in letters if letter.topic in kind.topics]
    topics = {letter.topic for letter in own_letters}
    # Like a role, a replay does without a topic that is not there.
    topics |= readable_topics(settings, set(kind.topics) - topics)

    tombstones = defaultdict(list)
    for topic in sorted(topics):
        for records in _batches_since(settings, topic, own_letters):
            for record, outcome in zip(records, decode_records(decoder, records), strict=True):
                if isinstance(outcome, Tombstone):
                    for record_id in outcome.ids:
                        tombstones[record_id].append(record.position)
    return tombstones


def output_tombstones(settings: Settings, kind: Kind, letters: Sequence[DeadLetter]) -> TombstonesById:
    """Return the tombstones that workers passed on, at the positions of their inputs."""
    own_letters = [letter for letter in letters if letter.topic == kind.output]
    tombstones = defaultdict(list)
    for records in _batches_since(settings, kind.output, own_letters):
        for record in records:
            if record.value is None:
                for record_id in tombstone_ids(record):
                    tombstones[record_id].append(tombstone_position(record))
    return tombstones


def _batches_since(settings: Settings, topic: str, letters: Sequence[DeadLetter]) -> Iterator[list[Record]]:
    """Yield all of a topic that may have come after one of the letters, by its timestamp or by its offset."""
    oldest_timestamp = min((letter.timestamp for letter in letters), default=0)
    with reader(settings, topic) as topic_reader:
        starts = topic_reader.first_offsets_since(oldest_timestamp)
        for letter in letters:
            partition = Partition(letter.topic, letter.partition)
            if partition in starts:
                starts[partition] = min(starts[partition], letter.offset)
        topic_reader.seek(starts)
        yield from topic_reader.batches_until_now()
