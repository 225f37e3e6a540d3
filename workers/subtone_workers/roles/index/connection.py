"""HTTP requests to the cluster, with failures sorted by what to do next. Needs the `index` extra."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec
import urllib3
from opensearchpy import OpenSearch

from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_schemas.features import IndexSettings

_TIMEOUT_SECONDS = 15
_PASSING = {408, 409, 429}
_AWAY = {"cluster_block_exception", "index_closed_exception", "index_not_found_exception"}
_LOGIN_HINTS = {
    401: "; check [index] username and password",
    403: "; the login must be allowed to write documents, and to read and change the index's mapping",
}


class TooLargeError(SubtoneError):
    """The request, or its reply, has too many bytes. A part of it may do."""


class TooLateError(Exception):
    """The request was broken off at its deadline, so the cluster does nothing with it."""


class ForbiddenError(SubtoneError):
    """The login lacks a permission."""


class Connection:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._place = f"the index {name} at {settings.url}"
        tls: dict[str, Any] = {"ssl_context": settings.ssl_context()} if settings.url.startswith("https") else {}
        # Only its pool is used: the client's own calls would read a reply of any size, and parse the user's numbers.
        self._node: Any = OpenSearch(settings.url, http_auth=settings.login, **tls).transport.get_connection()

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        action: str,
        most_reply_bytes: int | None = None,
        deadline: float | None = None,
        bad_request_hint: str = "",
    ) -> bytes:
        """Return the reply's body. `action` completes "cannot ... the index", and `deadline` is monotonic."""
        failure = f"cannot {action} {self._place}"
        try:
            response = self._open(method, path, body, deadline)
            reply: bytes = response.read(most_reply_bytes)
        except urllib3.exceptions.SSLError as error:
            raise SubtoneError(f"{failure}: TLS failed; check [index] ca_file and cert_file ({error})") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise TryAgainError(f"{failure}: {type(error).__name__}") from None
        is_cut_off = len(reply) == most_reply_bytes
        if is_cut_off:
            response.close()
        response.release_conn()
        if response.status == 413 or is_cut_off:
            raise TooLargeError(f"{failure}: HTTP 413")
        if response.status < 300:
            return reply
        cause = _cause(reply)
        failure = f"{failure}: HTTP {response.status} {cause}"
        if will_pass(response.status, cause):
            raise TryAgainError(failure)
        hints = _LOGIN_HINTS | {400: bad_request_hint, 500: bad_request_hint}
        error_type = ForbiddenError if response.status == 403 else SubtoneError
        raise error_type(failure + hints.get(response.status, ""))

    def _open(self, method: str, path: str, body: bytes | None, deadline: float | None) -> Any:
        content: bytes | Iterator[bytes] | None = body
        headers = dict(self._node.headers)
        if body and deadline is not None:
            content = _finished_by(deadline, body)
            headers["content-length"] = str(len(body))
        return self._node.pool.urlopen(
            method,
            self._node.url_prefix + path,
            content,
            headers,
            retries=False,
            timeout=_TIMEOUT_SECONDS,
            preload_content=False,
        )


def will_pass(status: int, cause: str) -> bool:
    # A mapping that cannot be changed is reported as a server's error.
    return status in _PASSING or (status >= 500 and cause != "mapper_exception") or cause in _AWAY


def _finished_by(deadline: float, body: bytes) -> Iterator[bytes]:
    """Look at the clock before the last byte, since a process can be frozen while it connects or sends."""
    yield body[:-1]
    if time.monotonic() > deadline:
        raise TooLateError
    yield body[-1:]


def _cause(reply: bytes) -> str:
    """Return the type of the error. Its reason may quote a document."""
    try:
        return str(msgspec.json.decode(reply)["error"]["type"])[:80]
    except (ValueError, LookupError, TypeError):
        return ""
