"""Lists dead letters, and sends them back to where they came from."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from subtone_schemas.events import KINDS
from subtone_schemas.settings import Settings
from subtone_workers.archive import selection
from subtone_workers.archive.store import Archive
from subtone_workers.cluster.records import publisher, reader, record_at, until_now
from subtone_workers.inputs.configured import decoder_for
from subtone_workers.inputs.decoder import id_of_key
from subtone_workers.streaming.dead_letters import FACT_PREFIX, FIRST_OFFSET

REPLAY_GROUP = "subtone-replay"


class DeadLetter(msgspec.Struct):
    """Why a record was set aside, and where it stood."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    reason: str
    detail: str
    group: str
    truncated: bool = False


def facts_of(record: Any) -> DeadLetter | None:
    """Return None for a record that Subtone did not write."""
    facts = {
        name.removeprefix(FACT_PREFIX): (value or b"").decode(errors="replace")
        for name, value in record.headers
        if name.startswith(FACT_PREFIX)
    }
    try:
        return msgspec.convert(facts, DeadLetter, strict=False)
    except msgspec.ValidationError:
        return None


def list_letters(settings: Settings, *, replayed_too: bool) -> Iterator[tuple[DeadLetter, bytes | None]]:
    with reader(settings, [settings.topics.dead_letter], None if replayed_too else REPLAY_GROUP) as consumer:
        yield from ((letter, record.value) for record in until_now(consumer) if (letter := facts_of(record)))


def _erasure_check(settings: Settings) -> Callable[[DeadLetter, Any], bool]:
    archive = Archive(settings.archive_location)
    by_topic = {settings.topics.raw(kind): (decoder_for(kind, settings), archive.ledger(kind)) for kind in KINDS}

    def is_erased(letter: DeadLetter, record: Any) -> bool:
        if letter.topic not in by_topic:
            return False
        decoder, ledger = by_topic[letter.topic]
        decoded = decoder.attempt(record.value, record.key)
        record_id = decoded[0].id if isinstance(decoded, tuple) else id_of_key(record.key or b"")
        return selection.is_erased(record_id, (letter.timestamp, letter.partition, letter.offset), ledger)

    return is_erased


def replay(settings: Settings) -> Iterator[tuple[DeadLetter, str]]:
    """Send each letter that was not yet replayed to its topic, and yield what became of it."""
    ours = {name for key, name in settings.topics.model_dump().items() if key != "dead_letter"}
    sent: set[tuple[str, int, int]] = set()
    progress, is_erased = {}, _erasure_check(settings)
    with (
        reader(settings, [settings.topics.dead_letter], REPLAY_GROUP) as consumer,
        publisher(settings, compress=True) as sender,
    ):
        for record in until_now(consumer):
            progress[TopicPartition(record.topic, record.partition)] = OffsetAndMetadata(record.offset + 1, "", -1)
            letter = facts_of(record)
            # Each group that reads a topic sets the same record aside.
            if letter is None or (place := (letter.topic, letter.partition, letter.offset)) in sent:
                continue
            sent.add(place)
            if letter.topic not in ours:
                yield letter, "from a topic that these settings do not name"
            elif letter.reason == "empty":
                yield letter, "empty"
            elif (original := record_at(settings, *place) if letter.truncated else record) is None:
                yield letter, "cut short, and the original has expired"
            elif is_erased(letter, original):
                yield letter, "erased"
            else:
                headers = [(name, value or b"") for name, value in original.headers if not name.startswith(FACT_PREFIX)]
                headers.append((FIRST_OFFSET, b"%d" % letter.offset))
                timestamp = letter.timestamp if letter.timestamp > 0 else None
                sender.send(letter.topic, (original.key, original.value, headers), letter.partition, timestamp)
                yield letter, "replayed"
        sender.confirm()
        if progress:
            consumer.commit(progress)
