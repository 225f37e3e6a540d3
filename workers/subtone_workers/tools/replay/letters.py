"""Lists dead letters, and sends them back to where they came from."""

from collections.abc import Iterator

from subtone_schemas.settings import Settings
from subtone_workers.core.records.dead_letters import FACT_PREFIX, DeadLetter, facts_of
from subtone_workers.core.records.record import Outgoing, Partition, Record, replay_headers
from subtone_workers.core.records.tombstones import TOMBSTONE_HEADERS
from subtone_workers.runtime.kafka.publisher import publisher
from subtone_workers.runtime.kafka.reading import reader, record_at
from subtone_workers.tools.replay.erased import ErasedLetters

REPLAY_GROUP = "subtone-replay"
_NEVER_REPLAYED = {"empty": "empty", "not_internal": "written to an internal topic by another program"}


def list_letters(settings: Settings, *, replayed_too: bool) -> Iterator[tuple[DeadLetter, bytes | None]]:
    with reader(settings, settings.topics.dead_letter, None if replayed_too else REPLAY_GROUP) as letters:
        for record in letters.until_now():
            if letter := facts_of(record):
                yield letter, record.value


def replay(settings: Settings) -> Iterator[tuple[DeadLetter, str]]:
    """Send each letter that was not yet replayed to its topic, and yield what became of it."""
    ours = set(settings.all_topics) - {settings.topics.dead_letter}
    erased = ErasedLetters(settings, (letter for letter, _ in list_letters(settings, replayed_too=False)))
    sent = set()
    progress = {}
    with (
        reader(settings, settings.topics.dead_letter, REPLAY_GROUP) as letters,
        publisher(settings, compress=True) as sender,
    ):
        for record in letters.until_now():
            progress[Partition(record.topic, record.partition)] = record.offset + 1
            letter = facts_of(record)
            # Each group that reads a topic sets the same record aside.
            if letter is None or (letter.topic, letter.position) in sent:
                continue
            sent.add((letter.topic, letter.position))
            if letter.topic not in ours:
                yield letter, "from a topic that these settings do not name"
            elif letter.reason in _NEVER_REPLAYED:
                yield letter, _NEVER_REPLAYED[letter.reason]
            elif not (original := _original(settings, letter, record)):
                yield letter, "cut short, and the original has expired"
            elif erased.covers(letter, original):
                yield letter, "erased"
            else:
                timestamp = letter.timestamp if letter.timestamp > 0 else None
                sender.send(letter.topic, _replayed(letter, original), letter.partition, timestamp)
                yield letter, "replayed"
        sender.confirm()
        if progress:
            letters.commit(progress)


def _original(settings: Settings, letter: DeadLetter, record: Record) -> Record | None:
    return record_at(settings, Partition(letter.topic, letter.partition), letter.offset) if letter.truncated else record


def _replayed(letter: DeadLetter, original: Record) -> Outgoing:
    headers = []
    for name, value in original.headers:
        if name in TOMBSTONE_HEADERS or not name.startswith(FACT_PREFIX):
            headers.append((name, value or b""))
    return original.key, original.value, headers + replay_headers(letter.position)
