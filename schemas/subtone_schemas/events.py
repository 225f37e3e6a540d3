"""Input events, in the form they have after decoding."""

from functools import cache
from typing import Annotated, ClassVar, cast

import msgspec

Offset = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Span = tuple[Offset, Offset]
GROUPING_FIELDS = ("time", "by")
"""When an event happened, and its group in drift and reports. An article has `published_at` and `outlet` for these."""


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What every kind has. One of `title` and `body` holds text."""

    kind: ClassVar[str]
    id: str = ""
    title: str | None = None
    body: str | None = None


class Article(Event, kw_only=True):
    """A news article or an essay. One of `title` and `body` must hold text."""

    kind: ClassVar[str] = "article"
    outlet: str | None = None
    authors: tuple[str, ...] = ()
    published_at: str | None = None
    url: str | None = None
    tags: tuple[str, ...] = ()


class Answer(msgspec.Struct, gc=False):
    """An answer to a question."""

    text: str
    best: bool = False


class Question(Event, kw_only=True):
    """A question from a forum or a search box. One of `title` and `body` must hold text."""

    kind: ClassVar[str] = "question"
    answers: tuple[Answer, ...] = ()

    @property
    def best_answer(self) -> str | None:
        for answer in self.answers:
            if answer.best:
                return answer.text
        return None


class Post(Event, kw_only=True):
    """A post in a discussion. Each claim is a start and an end, in characters of `body`."""

    kind: ClassVar[str] = "post"
    thread: str | None = None
    author: str | None = None
    claims: tuple[Span, ...] | None = None


class Feedback(msgspec.Struct, gc=False):
    """The right label for a record, for one task, or else the list of all its right `labels`, which may be empty."""

    id: str
    task: str
    label: str | None = None
    labels: list[str] | None = None


@cache
def event_type(kind: str) -> type[Event]:
    """Return the type of a kind's events. A kind with no type above has an id, a title and a body."""
    for richer_type in (Article, Question, Post):
        if richer_type.kind == kind:
            return richer_type
    text_type = msgspec.defstruct("Text", [], bases=(Event,), namespace={"kind": kind})
    return cast(type[Event], text_type)


@cache
def grouped_type(kind: str) -> type[Event]:
    """Return a kind's type with the `GROUPING_FIELDS`. Only a kind whose settings name one of them reads them."""
    plain_type = event_type(kind)
    if plain_type is Article:
        return Article
    fields = [(name, str | None, None) for name in GROUPING_FIELDS]
    return cast(type[Event], msgspec.defstruct(plain_type.__name__, fields, bases=(plain_type,), kw_only=True))
