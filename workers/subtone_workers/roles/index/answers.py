"""What became of an update."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

_GRAVEST_FIRST = ("busy", "refused", "updated", "unchanged", "missing")


class Answer(NamedTuple):
    outcome: Literal["updated", "unchanged", "missing", "busy", "refused"]
    cause: str = ""
    """The type of the index's error, and not its reason, which may quote the document."""


def answer_for_copies(newest_first: Sequence[Answer], *, is_erasure: bool) -> Answer:
    """Return one answer for all the copies of a document, in the indices behind an alias.

    An erasure is done once it has reached every copy. A label can do without an older copy that refuses it.
    """
    answers = [answer for answer in newest_first if answer.outcome != "missing"]
    if not is_erasure:
        answers[1:] = [answer for answer in answers[1:] if answer.outcome != "refused"]
    return min(answers, key=lambda answer: _GRAVEST_FIRST.index(answer.outcome), default=Answer("missing"))
