"""HTTP requests to the cluster, with failures sorted by what to do next. Needs the `index` extra."""

import re
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import msgspec
import urllib3
from opensearchpy import OpenSearch

from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_workers.roles.index.logins import login_advice, login_headers
from subtone_workers.roles.index.replies import FIRST_FAILURE_STATUS

_TIMEOUT_SECONDS = 15
_MAX_CAUSE_LENGTH = 80
_TRANSIENT_STATUSES = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS}
_TRANSIENT_CAUSES = {"cluster_block_exception", "index_closed_exception", "index_not_found_exception"}
_AWS_REFUSAL = re.compile(rb'\{\s*"[Mm]essage"')


class TooLargeError(SubtoneError):
    """The request, or its reply, has too many bytes. A part of it may do."""


class TooLateError(Exception):
    """The request was broken off at its deadline, so the cluster does nothing with it."""


class ForbiddenError(SubtoneError):
    """The login lacks a permission."""


class Connection:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._description = f"the index {name} at {settings.url}"
        self._login_headers = login_headers(settings)
        self._login_advice = login_advice(settings)
        options: dict[str, Any] = {"http_auth": settings.login}
        if settings.url.startswith("https"):
            options["ssl_context"] = settings.ssl_context()
        # Only its pool is used: the client's own calls would read a reply of any size, and parse the user's numbers.
        self._node: Any = OpenSearch(settings.url, **options).transport.get_connection()

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        action: str,
        max_reply_bytes: int | None = None,
        deadline: float | None = None,
        bad_request_hint: str = "",
    ) -> bytes:
        """Return the reply's body. `action` completes "cannot ... the index", and `deadline` is monotonic."""
        failure = f"cannot {action} {self._description}"
        try:
            response = self._open(method, path, body, deadline)
            reply: bytes = response.read(max_reply_bytes)
        except urllib3.exceptions.SSLError as error:
            raise SubtoneError(f"{failure}: TLS failed; check [index] ca_file and cert_file ({error})") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise TryAgainError(f"{failure}: {type(error).__name__}") from None

        is_cut_off = len(reply) == max_reply_bytes
        if is_cut_off:
            response.close()
        response.release_conn()
        if is_cut_off or response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise TooLargeError(f"{failure}: HTTP 413")
        if response.status >= FIRST_FAILURE_STATUS:
            raise _error_for(response.status, reply, failure, bad_request_hint, self._login_advice)
        return reply

    def _open(self, method: str, path: str, body: bytes | None, deadline: float | None) -> Any:
        content: bytes | Iterator[bytes] | None = body
        full_path = self._node.url_prefix + path
        headers = self._node.headers | self._login_headers(method, self._node.host + full_path, body)
        if body and deadline is not None:
            content = _finished_by(deadline, body)
            headers["content-length"] = str(len(body))
        return self._node.pool.urlopen(
            method,
            full_path,
            content,
            headers,
            retries=False,
            timeout=_TIMEOUT_SECONDS,
            preload_content=False,
        )


def is_transient(status: int, cause: str) -> bool:
    """Say whether the same request may work later."""
    if status in _TRANSIENT_STATUSES or cause in _TRANSIENT_CAUSES:
        return True
    # A mapping that cannot be changed is reported as a server's error.
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR and cause != "mapper_exception"


def _error_for(status: int, reply: bytes, failure: str, bad_request_hint: str, login_advice: str) -> Exception:
    cause = _cause(reply)
    message = f"{failure}: HTTP {status} {cause}"
    if is_transient(status, cause):
        return TryAgainError(message)
    # In front of a domain, AWS refuses a signature with a 403 that has none of the index's own causes.
    is_refused_signature = status == HTTPStatus.FORBIDDEN and _AWS_REFUSAL.match(reply)
    if status == HTTPStatus.UNAUTHORIZED:
        return SubtoneError(f"{message}; {login_advice}")
    if is_refused_signature:
        return ForbiddenError(f"{message}; {login_advice}")
    if status == HTTPStatus.FORBIDDEN:
        needs = "the login must be allowed to write documents, and to read and change the index's mapping"
        return ForbiddenError(f"{message}; {needs}")
    if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.INTERNAL_SERVER_ERROR):
        return SubtoneError(message + bad_request_hint)
    return SubtoneError(message)


def _cause(reply: bytes) -> str:
    """Return the type of the error, and not its reason, which may quote a document."""
    try:
        error_type = msgspec.json.decode(reply)["error"]["type"]
    except (ValueError, LookupError, TypeError):
        return ""
    return str(error_type)[:_MAX_CAUSE_LENGTH]


def _finished_by(deadline: float, body: bytes) -> Iterator[bytes]:
    """Look at the clock before the last byte, since a process can be frozen while it connects or sends."""
    yield body[:-1]
    if time.monotonic() > deadline:
        raise TooLateError
    yield body[-1:]
