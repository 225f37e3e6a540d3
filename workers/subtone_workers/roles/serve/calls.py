"""Answers several requests with one call of the labeling function."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple, Protocol

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder
from subtone_workers.core.labeling import Runners, label_events
from subtone_workers.core.text.batch import IsOverdue
from subtone_workers.roles.serve.replies import Reply, RequestError


class Decoders(NamedTuple):
    """For one kind."""

    of_events: EventDecoder
    """Reads the user's own layout."""
    of_texts: EventDecoder
    """Reads a `title` and a `body`, wherever the user's events have them."""


class Call(Protocol):
    """A request for labels, in either protocol."""

    body: bytes

    def read(self, decoders: Decoders) -> Sequence[Decoded | BadRecordError]:
        """Raise `RequestError` if the body as a whole is at fault."""

    def write(self, labeled: Sequence[LabeledEvent]) -> Reply: ...


class Answers(NamedTuple):
    replies: list[Reply]
    """One for each call, or none if all were abandoned."""
    published: list[LabeledEvent]


def answer_calls(runners: Runners, decoders: Decoders, calls: Sequence[Call], is_abandoned: IsOverdue) -> Answers:
    """A bad event fails its own request, and no other."""
    decoded: list[Any] = []
    rows_or_refusals: list[slice | Reply] = []
    for call in calls:
        try:
            its_decoded = call.read(decoders)
            _refuse_bad_events(its_decoded)
        except RequestError as error:
            rows_or_refusals.append(error.reply)
            continue
        rows_or_refusals.append(slice(len(decoded), len(decoded) + len(its_decoded)))
        decoded += its_decoded

    outcomes: Sequence[Any] = label_events(runners, decoded, now(), is_overdue=is_abandoned)
    answers = Answers(replies=[], published=[])
    if len(outcomes) < len(decoded):
        return answers
    for call, rows in zip(calls, rows_or_refusals, strict=True):
        if isinstance(rows, Reply):
            answers.replies.append(rows)
        else:
            _add_answer(answers, call, outcomes[rows])
    return answers


def _add_answer(answers: Answers, call: Call, outcomes: Sequence[Any]) -> None:
    try:
        _refuse_bad_events(outcomes)
    except RequestError as error:
        answers.replies.append(error.reply)
        return
    answers.replies.append(call.write(outcomes))
    answers.published.extend(outcomes)


def _refuse_bad_events(outcomes: Sequence[object]) -> None:
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, BadRecordError):
            message = f"event {index}: {outcome}"
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, outcome.reason, message, index=index)
