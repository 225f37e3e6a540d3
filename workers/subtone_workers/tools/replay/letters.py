"""Lists dead letters, and sends them back to where they came from."""

from collections.abc import Iterator
from typing import NamedTuple

from subtone_schemas.namespaces import namespaced
from subtone_schemas.settings import Settings
from subtone_workers.core.records.dead_letters import FACT_PREFIX, DeadLetter, facts_of
from subtone_workers.core.records.labeled import OUTPUT_HEADERS
from subtone_workers.core.records.record import Outgoing, Partition, Record, replay_headers
from subtone_workers.runtime.kafka.publisher import Publisher, publisher
from subtone_workers.runtime.kafka.reading import reader, record_at
from subtone_workers.tools.replay.erased import ErasedLetters

_REPLAY_GROUP = "subtone-replay"
_NEVER_REPLAYED = {"empty": "empty", "not_internal": "written to an internal topic by another program"}
"""The outcome that the user is told, by the letter's reason."""


class ListedLetter(NamedTuple):
    letter: DeadLetter
    value: bytes | None


class Replay(NamedTuple):
    letter: DeadLetter
    outcome: str
    """Either "replayed", or why the letter was skipped."""


def list_letters(settings: Settings, *, replayed_too: bool) -> Iterator[ListedLetter]:
    group = None if replayed_too else _replay_group(settings)
    with reader(settings, settings.topics.dead_letter, group) as letter_reader:
        for record in letter_reader.until_now():
            letter = facts_of(record)
            if letter:
                yield ListedLetter(letter, record.value)


def replay(settings: Settings) -> Iterator[Replay]:
    """Send each letter that was not yet replayed to its topic, and yield what became of it."""
    pending = [listed.letter for listed in list_letters(settings, replayed_too=False)]
    erased = ErasedLetters(settings, pending)
    handled = set()
    next_offsets = {}
    with (
        reader(settings, settings.topics.dead_letter, _replay_group(settings)) as letter_reader,
        publisher(settings, compress=True) as sender,
    ):
        replayer = _Replayer(settings, erased, sender)
        for record in letter_reader.until_now():
            next_offsets[Partition(record.topic, record.partition)] = record.offset + 1
            letter = facts_of(record)
            # Each group that reads a topic sets the same record aside.
            if letter is None or (letter.topic, letter.position) in handled:
                continue
            handled.add((letter.topic, letter.position))
            yield Replay(letter, replayer.replay(letter, record))
        sender.confirm()
        if next_offsets:
            letter_reader.commit(next_offsets)


def _replay_group(settings: Settings) -> str:
    return namespaced(settings.namespace, _REPLAY_GROUP)


class _Replayer:
    def __init__(self, settings: Settings, erased: ErasedLetters, sender: Publisher) -> None:
        self._settings = settings
        self._erased = erased
        self._sender = sender
        self._known_topics = set(settings.all_topics) - {settings.topics.dead_letter}

    def replay(self, letter: DeadLetter, record: Record) -> str:
        """Send one letter unless it must be skipped, and return the outcome."""
        if letter.topic not in self._known_topics:
            return "from a topic that these settings do not name"
        if letter.reason in _NEVER_REPLAYED:
            return _NEVER_REPLAYED[letter.reason]
        original = self._original(letter, record)
        if original is None:
            return "cut short, and the original has expired"
        if self._erased.covers(letter, original):
            return "erased"
        timestamp = letter.timestamp if letter.timestamp > 0 else None
        self._sender.send(letter.topic, _outgoing(letter, original), letter.partition, timestamp)
        return "replayed"

    def _original(self, letter: DeadLetter, record: Record) -> Record | None:
        if letter.truncated:
            return record_at(self._settings, Partition(letter.topic, letter.partition), letter.offset)
        return record


def _outgoing(letter: DeadLetter, original: Record) -> Outgoing:
    """Return the record without the letter's headers, and with its first position."""
    headers = []
    for name, value in original.headers:
        if name in OUTPUT_HEADERS or not name.startswith(FACT_PREFIX):
            headers.append((name, value or b""))
    return original.key, original.value, headers + replay_headers(letter.position)
