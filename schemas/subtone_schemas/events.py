"""Input events, in the form they have after decoding."""

from typing import Annotated, ClassVar, Literal

import msgspec

Kind = Literal["article", "question", "post"]
KINDS: tuple[Kind, ...] = ("article", "question", "post")
Offset = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Span = tuple[Offset, Offset]


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What every kind has. One of `title` and `body` holds text."""

    kind: ClassVar[Kind]
    id: str = ""
    title: str | None = None
    body: str | None = None


class Article(Event, kw_only=True):
    """A news article or an essay. One of `title` and `body` must hold text."""

    kind: ClassVar[Kind] = "article"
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

    kind: ClassVar[Kind] = "question"
    answers: tuple[Answer, ...] = ()

    @property
    def best_answer(self) -> str | None:
        return next((answer.text for answer in self.answers if answer.best), None)


class Post(Event, kw_only=True):
    """A post in a discussion. Each claim is a start and an end, in characters of `body`."""

    kind: ClassVar[Kind] = "post"
    thread: str | None = None
    author: str | None = None
    claims: tuple[Span, ...] | None = None


class Feedback(msgspec.Struct, gc=False):
    """The right label for a record, for one task."""

    id: str
    task: str
    label: str


EVENT_TYPES: dict[Kind, type[Event]] = {"article": Article, "question": Question, "post": Post}
