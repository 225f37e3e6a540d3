"""Checks each step of a connection to a broker: DNS, TCP, TLS and the login."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.kafka.clients import async_connection
from subtone_workers.runtime.kafka.tokens import fetch_token
from subtone_workers.tools.doctor.finding import Area, SetupFinding

_TIMEOUT_SECONDS = 5
_DEFAULT_PORT = 9092
_HIGHEST_PORT = 65535
# Its length, the API's key and version, a correlation id, and no client id. It needs no login.
_API_VERSIONS_REQUEST = bytes.fromhex("0000000a 0012 0000 00000001 ffff")
_TLS_ALERT = b"\x15"
_TLS_HANDSHAKE = b"\x16"


class _Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


_Step = Callable[[Settings, _Address], str | None]
"""Raises if it fails, and else returns what there is to tell."""


def bootstrap_servers(settings: Settings) -> list[str]:
    return list(async_connection(settings)["bootstrap_servers"])


def check_connection(settings: Settings, server: str) -> list[SetupFinding]:
    """Try each step in turn, up to the first that fails."""
    address = _parse_address(server)
    if address is None:
        return [SetupFinding.failed("DNS", f"{server} is not HOST:PORT")]

    steps: dict[Area, _Step] = {"DNS": _resolve, "connection": _connect, "TLS": _check_tls, "login": _check_login}
    findings = []
    for area, step in steps.items():
        try:
            detail = step(settings, address)
        except (OSError, KafkaError, SubtoneError, ValueError, KeyError) as error:
            reason = str(error) or type(error).__name__
            if area == "login" and not settings.kafka.sasl_mechanism:
                reason += "; the broker may want a SASL login"
            findings.append(SetupFinding.failed(area, f"{address}: {reason}"))
            break
        if detail:
            findings.append(SetupFinding.passed(area, detail))
    return findings


def _parse_address(server: str) -> _Address | None:
    if ":" not in server:
        return _Address(server.strip("[]"), _DEFAULT_PORT)
    host, _, port = server.rpartition(":")
    if not port.isdecimal() or int(port) > _HIGHEST_PORT:
        return None
    return _Address(host.strip("[]"), int(port))


def _resolve(settings: Settings, address: _Address) -> str:
    socket.getaddrinfo(address.host, address.port)
    return f"{address.host} resolves"


def _connect(settings: Settings, address: _Address) -> str:
    with socket.create_connection(address, _TIMEOUT_SECONDS):
        return f"{address} answers"


def _check_tls(settings: Settings, address: _Address) -> str | None:
    with socket.create_connection(address, _TIMEOUT_SECONDS) as connection:
        if not settings.kafka.protocol.endswith("SSL"):
            _require_plaintext(connection)
            return None
        with settings.kafka.ssl_context().wrap_socket(connection, server_hostname=address.host) as secured:
            # With TLS 1.3, a refused client certificate shows only once data is read.
            if not _first_byte_of_reply(secured):
                raise ssl.SSLError("the broker hung up; it may want a client certificate that it trusts")
    return "the broker's certificate is trusted"


def _require_plaintext(connection: socket.socket) -> None:
    first_byte = _first_byte_of_reply(connection)
    if not first_byte:
        raise ssl.SSLError("the broker may speak TLS, and the settings do not")
    if first_byte in (_TLS_ALERT, _TLS_HANDSHAKE):
        raise ssl.SSLError("the broker speaks TLS, and the settings do not")


def _first_byte_of_reply(connection: socket.socket) -> bytes:
    connection.sendall(_API_VERSIONS_REQUEST)
    return connection.recv(1)


def _check_login(settings: Settings, address: _Address) -> str:
    mechanism = settings.kafka.sasl_mechanism
    if mechanism == "OAUTHBEARER":
        fetch_token(settings.kafka)
    asyncio.run(_request_metadata(settings, address))
    if mechanism:
        return f"{mechanism} accepted"
    return "no SASL login needed"


async def _request_metadata(settings: Settings, address: _Address) -> None:
    options = async_connection(settings)
    del options["bootstrap_servers"]
    connection = await create_conn(address.host, address.port, request_timeout_ms=1000 * _TIMEOUT_SECONDS, **options)
    with closing(connection):
        await connection.send(MetadataRequest([]))
