"""Builds every Kafka client's connection from the one settings model."""

import asyncio
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.kafka.limits import KEEP_ALIVE_OPTIONS
from subtone_workers.runtime.kafka.tokens import check_libraries, fetch_token

_BOOTSTRAP_TIMEOUT_MS = 8_000


def explained_error(settings: Settings, error: Exception) -> SubtoneError:
    return SubtoneError(f"Kafka at {settings.broker}: {error}. `subtone doctor` can tell why.")


def _connection(settings: Settings, token_provider: object) -> dict[str, Any]:
    kafka = settings.kafka
    options: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in settings.broker.split(",")],
        "client_id": "subtone",
        "security_protocol": kafka.protocol,
    }
    if kafka.protocol.endswith("SSL"):
        options["ssl_context"] = kafka.ssl_context()
    if kafka.uses_token:
        check_libraries(kafka)
        options["sasl_mechanism"] = "OAUTHBEARER"
        options["sasl_oauth_token_provider"] = token_provider
    elif kafka.login:
        username, password = kafka.login
        options["sasl_mechanism"] = kafka.sasl_mechanism
        options["sasl_plain_username"] = username
        options["sasl_plain_password"] = password
    return options


def async_connection(settings: Settings) -> dict[str, Any]:
    """Return the options that aiokafka's clients need to connect."""
    from aiokafka.abc import AbstractTokenProvider

    class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
        async def token(self) -> str:
            return await asyncio.to_thread(fetch_token, settings.kafka)

        def extensions(self) -> dict[str, str]:
            return settings.kafka.extensions

    return _connection(settings, TokenProvider())


def blocking_connection(settings: Settings) -> dict[str, Any]:
    """Return the options that kafka-python's clients need to connect."""
    from kafka.net.sasl.oauth import AbstractTokenProvider

    class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
        def token(self) -> str:
            return fetch_token(settings.kafka)

        def extensions(self) -> dict[str, str]:
            return settings.kafka.extensions

    return _connection(settings, TokenProvider()) | KEEP_ALIVE_OPTIONS | {"bootstrap_timeout_ms": _BOOTSTRAP_TIMEOUT_MS}
