"""Builds every Kafka client's connection from the one settings model."""

import asyncio
import base64
import json
import urllib.parse
import urllib.request
from typing import Any

from subtone_schemas.connection import KafkaSettings
from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings

_TOKEN_TIMEOUT_SECONDS = 10
_BOOTSTRAP_TIMEOUT_MS = 8_000


def explained_error(settings: Settings, error: Exception) -> SubtoneError:
    return SubtoneError(f"Kafka at {settings.broker}: {error}. `subtone doctor` can tell why.")


def fetch_token(kafka: KafkaSettings) -> str:
    """Return an OAuth token. It is read anew for each connection, so it may be rotated."""
    if kafka.token_file:
        return kafka.token_file.read_text(encoding="utf-8-sig").strip()
    return _request_token(kafka)


def _request_token(kafka: KafkaSettings) -> str:
    """Ask the token endpoint, with OAuth's client credentials grant."""
    assert kafka.token_url and kafka.login
    form = {"grant_type": "client_credentials"}
    if kafka.token_scope:
        form["scope"] = kafka.token_scope
    request = urllib.request.Request(kafka.token_url, urllib.parse.urlencode(form).encode())
    login = ":".join(map(urllib.parse.quote_plus, kafka.login))
    encoded_login = base64.b64encode(login.encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {encoded_login}")
    context = kafka.ssl_context()
    context.load_default_certs()
    with urllib.request.urlopen(request, timeout=_TOKEN_TIMEOUT_SECONDS, context=context) as response:
        return str(json.load(response)["access_token"])


def _connection(settings: Settings, token_provider: object) -> dict[str, Any]:
    kafka = settings.kafka
    options: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in settings.broker.split(",")],
        "client_id": "subtone",
        "security_protocol": kafka.protocol,
    }
    if kafka.protocol.endswith("SSL"):
        options["ssl_context"] = kafka.ssl_context()
    if kafka.sasl_mechanism:
        options["sasl_mechanism"] = kafka.sasl_mechanism
    if kafka.sasl_mechanism == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = token_provider
    elif kafka.login:
        username, password = kafka.login
        options["sasl_plain_username"] = username
        options["sasl_plain_password"] = password
    return options


def async_connection(settings: Settings) -> dict[str, Any]:
    """Return the options that aiokafka's clients need to connect."""
    from aiokafka.abc import AbstractTokenProvider

    class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
        async def token(self) -> str:
            return await asyncio.to_thread(fetch_token, settings.kafka)

    return _connection(settings, TokenProvider())


def blocking_connection(settings: Settings) -> dict[str, Any]:
    """Return the options that kafka-python's clients need to connect."""
    from kafka.net.sasl.oauth import AbstractTokenProvider

    class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
        def token(self) -> str:
            return fetch_token(settings.kafka)

    return _connection(settings, TokenProvider()) | {"bootstrap_timeout_ms": _BOOTSTRAP_TIMEOUT_MS}
