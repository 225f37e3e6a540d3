"""What is sent, and so what must come of it. All follows from an event's number, so no text is held in memory."""

import random
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["article", "question"]
KINDS: tuple[Kind, ...] = ("article", "question")
TASKS: dict[Kind, str] = {"article": "hyperpartisan", "question": "intent"}
OUTLETS = ("Post", "Times", "Herald", "Courier", "Gazette", "Tribune")
SHIFT_DAYS = {"Post": 80, "Herald": 110, "Gazette": 140}
NEVER = -1

_FEEDBACK_LABELS = {"article": ("hyperpartisan", "mainstream"), "question": ("conversational", "informational")}
_ARTICLE_SHARE = 0.03
_FEWEST_ARTICLES = 4000
_FURTHEST_FOLLOW_UP = 500_000
_SHARED_KEYS = 5000
_TEXTS = 4093
_SENTENCES_A_BODY = 5
_DIGITS = 9
_FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)
_DAYS = 200
_WORDS = "how why do you think what is the best way to fix my car cat movie love tax visa should would like".split()
_CALM = (
    "The council approved the budget on Tuesday, according to a statement.",
    "Officials said that the road would open again in the spring.",
    "The company reported that its sales rose in the third quarter.",
    "A spokesman for the agency declined to comment on the report.",
    "The committee is expected to meet again next week.",
)
_HEATED = (
    "The corrupt elites are lying to you again, and the media will not tell you.",
    "These radicals hate our country and everything that it stands for.",
    "It is a disgusting, shameful attack on the freedom of real Americans.",
    "Of course the hypocrites in Washington think that you are too stupid to notice.",
)


class Action(IntEnum):
    NEW = 0
    EDIT = 1
    TOMBSTONE = 2
    FEEDBACK = 3
    BAD = 4
    BAD_FEEDBACK = 5


_ACTION_SHARES = (0.9439, 0.04, 0.005, 0.01, 0.001, 0.0001)


class Script:
    """A record is known by the number of its first event. Each array has an entry for every event."""

    def __init__(self, events: int, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.events = events
        self.actions = rng.choice(len(Action), events, p=_ACTION_SHARES).astype(np.int8)
        self.actions[0] = Action.NEW
        self.records = self._draw_records(rng)
        article_share = min(0.5, max(_ARTICLE_SHARE, _FEWEST_ARTICLES / events))
        self.is_article = (rng.random(events) < article_share)[self.records]
        self._drop_repeated_tombstones()
        self.tombstones = self._last_by_record(Action.TOMBSTONE)
        self.latest = self._last_by_record(Action.NEW, Action.EDIT)
        self._drop_feedback_in_doubt()
        self.latest_feedback = self._last_by_record(Action.FEEDBACK)
        self.is_kept = self.latest > self.tombstones
        self._questions = _questions(random.Random(seed))
        self._calm_bodies = _bodies(random.Random(seed), heated_share=0.15)
        self._heated_bodies = _bodies(random.Random(seed), heated_share=0.7)

    def are(self, *actions: Action) -> NDArray[np.bool_]:
        return np.isin(self.actions, actions)

    def are_of(self, kind: Kind) -> NDArray[np.bool_]:
        return self.is_article if kind == "article" else ~self.is_article

    def are_erased_versions(self, numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
        return numbers < self.tombstones[self.records[numbers]]

    def kind(self, number: int) -> Kind:
        return "article" if self.is_article[number] else "question"

    def id(self, number: int) -> str:
        return f"r{self.records[number]}"

    def key(self, number: int) -> str:
        """Questions that nothing follows share their keys, so that each key has a long order to keep."""
        stands_alone = self.latest[number] == number and self.tombstones[number] == NEVER
        if stands_alone and not self.is_article[number]:
            return f"key{number % _SHARED_KEYS}"
        return self.id(number)

    def title(self, number: int) -> str:
        """A title ends with its event's number."""
        if self.is_article[number]:
            words = "News from the capital"
        else:
            words = self._questions[number % _TEXTS]
        return f"{words} {number:0{_DIGITS}}"

    def event(self, number: int) -> dict[str, Any]:
        """Return a new record or an edit. An edit has another text, and the same outlet and date."""
        event = {"id": self.id(number), "title": self.title(number)}
        if self.is_article[number]:
            record = int(self.records[number])
            outlet = OUTLETS[record % len(OUTLETS)]
            day = _DAYS * record / self.events
            has_shifted = day >= SHIFT_DAYS.get(outlet, _DAYS)
            bodies = self._heated_bodies if has_shifted else self._calm_bodies
            event["body"] = bodies[number % _TEXTS]
            event["outlet"] = outlet
            event["published_at"] = f"{_FIRST_DAY + timedelta(day):%Y-%m-%dT%H:%M:%SZ}"
        return event

    def feedback(self, number: int) -> dict[str, str]:
        kind = self.kind(number)
        return {"id": self.id(number), "task": TASKS[kind], "label": _FEEDBACK_LABELS[kind][number % 2]}

    def articles(self, numbers: range) -> list[int]:
        """Return the articles that begin among these events."""
        part = slice(numbers.start, numbers.stop)
        is_first = self.is_article[part] & (self.actions[part] == Action.NEW)
        return [numbers.start + int(offset) for offset in np.flatnonzero(is_first)]

    def _draw_records(self, rng: np.random.Generator) -> NDArray[np.int32]:
        """An edit, tombstone or feedback follows its record at any distance, from at once to some bursts later."""
        records = np.arange(self.events, dtype=np.int32)
        firsts = np.flatnonzero(self.are(Action.NEW))
        follow_ups = np.flatnonzero(self.are(Action.EDIT, Action.TOMBSTONE, Action.FEEDBACK))
        earlier_records = np.searchsorted(firsts, follow_ups)
        distances = np.minimum(earlier_records, _FURTHEST_FOLLOW_UP) ** rng.random(len(follow_ups))
        records[follow_ups] = firsts[earlier_records - distances.astype(int)]
        return records

    def _drop_repeated_tombstones(self) -> None:
        """On the labeled topic, a tombstone is known only by its key."""
        last = self._last_by_record(Action.TOMBSTONE)
        is_repeated = self.are(Action.TOMBSTONE) & (last[self.records] != np.arange(self.events))
        self.actions[is_repeated] = Action.BAD

    def _drop_feedback_in_doubt(self) -> None:
        """Feedback has a topic of its own, so only clocks could tell which life of a record it belongs to."""
        numbers = np.flatnonzero(self.are(Action.FEEDBACK))
        records = self.records[numbers]
        tombstones = self.tombstones[records]
        is_in_doubt = (tombstones != NEVER) & (tombstones < np.maximum(numbers, self.latest[records]))
        self.actions[numbers[is_in_doubt]] = Action.BAD

    def _last_by_record(self, *actions: Action) -> NDArray[np.int32]:
        numbers = np.flatnonzero(self.are(*actions)).astype(np.int32)
        last = np.full(self.events, NEVER, np.int32)
        np.maximum.at(last, self.records[numbers], numbers)
        return last


def record_of(record_id: str) -> int:
    return int(record_id[1:])


def number_of(title: str) -> int:
    return int(title[-_DIGITS:])


def bad_value(number: int) -> bytes:
    return b"broken %d" % number


def own_fields(record: int) -> dict[str, Any]:
    """What the owner of the index keeps in an article's document."""
    return {"headline": f"Article {record}", "views": record}


def own_version(record: int) -> int:
    return 1 + record % 7


def _questions(rng: random.Random) -> list[str]:
    return [" ".join(rng.choices(_WORDS, k=rng.randint(4, 20))) for _ in range(_TEXTS)]


def _bodies(rng: random.Random, heated_share: float) -> list[str]:
    bodies = []
    for _ in range(_TEXTS):
        sentences = []
        for _ in range(_SENTENCES_A_BODY):
            pool = _HEATED if rng.random() < heated_share else _CALM
            sentences.append(rng.choice(pool))
        bodies.append(" ".join(sentences))
    return bodies
