"""Plays the script: sends its events to Kafka, and its documents to the index."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError

from benchmarks.chaos.script import Action, Script, bad_value, own_fields, own_version
from benchmarks.programs import ask
from benchmarks.rig import Rig

_CODECS = ("none", "gzip", "lz4", "snappy", "zstd")
_STEPS = 30
_SHORTEST_STEP_SECONDS = 0.05
_DOCUMENTS_A_REQUEST = 5000
_ACTIONS = list(Action)
_encode = msgspec.json.Encoder().encode


class _Outgoing(NamedTuple):
    topic: str
    value: bytes | None
    key: str


class Feed:
    def __init__(self, rig: Rig, script: Script, index_url: str) -> None:
        self._rig = rig
        self._script = script
        self._index_url = index_url
        self._bursts = 0
        self.sent = 0
        """How many of the script's events have been handed to a producer."""

    def send(self, numbers: range) -> None:
        """Return once the broker has them all. Even a small burst takes a while, so that a fault can fall within it."""
        errors: list[KafkaError] = []
        self._bursts += 1
        producer = self._rig.producer(
            compression_type=_CODECS[self._bursts % len(_CODECS)],
            queue_buffering_max_messages=0,
            delivery_report_only_error=True,
        )

        def record_error(error: KafkaError | None, _: object) -> None:
            if error:
                errors.append(error)

        step = 1 + len(numbers) // _STEPS
        for start in range(0, len(numbers), step):
            next_step_at = time.monotonic() + _SHORTEST_STEP_SECONDS
            for number in numbers[start : start + step]:
                producer.produce(*self._outgoing(number), on_delivery=record_error)
            self.sent = number + 1
            time.sleep(max(0, next_step_at - time.monotonic()))
        if producer.flush(300) or errors:
            raise RuntimeError(f"could not send a burst: {errors[:1]}")

    def add_documents(self, records: Sequence[int]) -> None:
        for start in range(0, len(records), _DOCUMENTS_A_REQUEST):
            lines = []
            for record in records[start : start + _DOCUMENTS_A_REQUEST]:
                target = {"_id": self._script.id(record), "version": own_version(record), "version_type": "external"}
                lines += [_encode({"index": target}), _encode(own_fields(record))]
            response = ask(f"{self._index_url}/_bulk?filter_path=errors", "POST", b"\n".join([*lines, b""]))
            if response["errors"]:
                raise RuntimeError("the index refused a document")

    def _outgoing(self, number: int) -> _Outgoing:
        script = self._script
        topics = self._rig.topics
        raw_topic = topics.articles_raw if script.is_article[number] else topics.questions_raw
        match _ACTIONS[script.actions[number]]:
            case Action.NEW | Action.EDIT:
                return _Outgoing(raw_topic, _encode(script.event(number)), script.key(number))
            case Action.TOMBSTONE:
                return _Outgoing(raw_topic, None, script.id(number))
            case Action.FEEDBACK:
                return _Outgoing(topics.feedback, _encode(script.feedback(number)), script.id(number))
            case Action.BAD:
                return _Outgoing(raw_topic, bad_value(number), f"bad{number}")
        return _Outgoing(topics.feedback, bad_value(number), f"bad{number}")
