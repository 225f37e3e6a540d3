"""What the server answers, apart from how it is sent."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

import msgspec

JSON = "application/json"


class Reply(NamedTuple):
    body: bytes
    headers: Mapping[str, str] = {"Content-Type": JSON}
    status: int = HTTPStatus.OK


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request was refused. `reason` is a code for programs, and `index` is the place of the event at fault."""

    error: str
    reason: str
    index: int | None = None


class RequestError(Exception):
    """This request gets no labels. The message holds none of its text."""

    def __init__(
        self,
        status: int,
        reason: str,
        message: str,
        *,
        index: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        problem = Problem(message, reason, index)
        self.reply = Reply(msgspec.json.encode(problem), {"Content-Type": JSON, **(headers or {})}, status)


def json_reply(content: object, status: int = HTTPStatus.OK) -> Reply:
    return Reply(msgspec.json.encode(content), status=status)


def check_event_count(count: int, limit: int) -> None:
    if count > limit:
        message = f"a request may hold {limit:,} events; send fewer at a time, or raise serve.max_events"
        raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", message)
