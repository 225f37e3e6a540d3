"""Lists dead letters, and sends them back to where they came from."""

from collections.abc import Iterator
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from subtone_schemas.settings import Settings
from subtone_workers.cluster.records import publisher, reader, record_at, until_now
from subtone_workers.streaming.dead_letters import FACT_PREFIX

REPLAY_GROUP = "subtone-replay"


class DeadLetter(msgspec.Struct):
    """Why a record was set aside, and where it stood."""

    topic: str
    partition: int
    offset: int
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


def replay(settings: Settings) -> Iterator[tuple[DeadLetter, str]]:
    """Send each letter that was not yet replayed to its topic, and yield what became of it."""
    ours = {name for key, name in settings.topics.model_dump().items() if key != "dead_letter"}
    sent: set[tuple[str, int, int]] = set()
    progress = {}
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
            else:
                headers = [(name, value or b"") for name, value in original.headers if not name.startswith(FACT_PREFIX)]
                sender.send(letter.topic, (original.key, original.value, headers), letter.partition)
                yield letter, "replayed"
        sender.confirm()
        if progress:
            consumer.commit(progress)
