"""Who may ask: whoever has the token, or without one any program, but no web page."""

import hmac
import ipaddress
import re
from collections.abc import Mapping
from http import HTTPStatus

from subtone_schemas.errors import SubtoneError
from subtone_schemas.serve_settings import ServeSettings
from subtone_workers.roles.serve.replies import RequestError

_TOKEN = re.compile(r"[!-~]+")
_SCHEME_OR_PORT = re.compile(r"^[a-z][a-z0-9+.-]*://|:\d*$")


def read_token(settings: ServeSettings) -> str | None:
    if settings.token_file:
        token = settings.token_file.read_text(encoding="utf-8-sig", errors="replace").strip()
    elif settings.token is not None:
        token = settings.token.get_secret_value().strip()
    else:
        return None
    if not _TOKEN.fullmatch(token):
        raise SubtoneError("the token must be one word of printable ASCII; `openssl rand -hex 32` makes one")
    return token


class Access:
    def __init__(self, settings: ServeSettings, token: str | None) -> None:
        self._token = token
        self._allowed_hosts = set(map(_host_name, settings.allowed_hosts))
        is_on_loopback = _is_loopback(settings.host)
        self._knows_its_names = is_on_loopback or bool(self._allowed_hosts)
        if not (token or is_on_loopback or settings.allow_anonymous):
            raise SubtoneError(
                f"other machines can reach {settings.host}, so it needs a token: set SUBTONE_SERVE__TOKEN, or give "
                "--token-file. If something else checks the callers, give --allow-anonymous"
            )

    @property
    def needs_token(self) -> bool:
        return self._token is not None

    def check(self, headers: Mapping[str, str]) -> None:
        if self._token:
            _check_token(headers.get("Authorization", ""), self._token)
            return
        # Any page can make its visitor's browser post to loopback, but cannot keep the browser from telling so.
        origin = headers.get("Origin")
        if origin is not None and _host_name(origin) not in self._allowed_hosts:
            message = "a server without a token answers no web page, unless serve.allowed_hosts names the page's host"
            raise RequestError(HTTPStatus.FORBIDDEN, "forbidden_origin", message)
        if self._knows_its_names:
            self._check_host(_host_name(headers.get("Host", "localhost")))

    def _check_host(self, name: str) -> None:
        """By DNS rebinding, a page's own name comes to stand for loopback. An address cannot be rebound."""
        if name in ("127.0.0.1", "localhost") or name in self._allowed_hosts or _address(name):
            return
        message = "the Host header names another machine; behind a proxy, add that name to serve.allowed_hosts"
        raise RequestError(HTTPStatus.FORBIDDEN, "forbidden_host", message)


def _check_token(authorization: str, token: str) -> None:
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "bearer":
        message = "send the token in a header, as `Authorization: Bearer TOKEN`"
    elif not (given.isascii() and hmac.compare_digest(given.strip(), token)):
        message = "the token is wrong"
    else:
        return
    raise RequestError(HTTPStatus.UNAUTHORIZED, "unauthorized", message, headers={"WWW-Authenticate": "Bearer"})


def _host_name(host_or_origin: str) -> str:
    return _SCHEME_OR_PORT.sub("", host_or_origin.lower()).strip("[]")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    if address is None:
        return host.lower() == "localhost"
    return address.is_loopback
