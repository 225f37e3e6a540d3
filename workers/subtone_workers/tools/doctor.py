"""Tells why a role cannot run, by trying each step of a connection on its own."""

import asyncio
import socket
import ssl
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest
from kafka import KafkaAdminClient
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    GroupAuthorizationFailedError,
    NotCoordinatorError,
)

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.runtime.kafka.admin import admin_client, cleanup_policy, partition_counts
from subtone_workers.runtime.kafka.clients import async_connection, fetch_token
from subtone_workers.runtime.models.serving import ModelLoader

_TIMEOUT = 5
_TLS_RECORD_TYPES = (b"\x15", b"\x16")


@dataclass(frozen=True)
class Finding:
    area: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Need:
    """An ACL. Each of READ and WRITE implies DESCRIBE."""

    resource: str
    name: str
    operation: str


@dataclass(frozen=True)
class ModelChecks:
    findings: list[Finding]
    kinds: list[Kind]
    keeps_state: bool


def check_models(settings: Settings, tasks: Sequence[str] | None) -> ModelChecks:
    findings = []
    kinds = {}
    keeps_state = False
    for task in tasks or sorted(task for kind in settings.all_kinds for task in kind.tasks):
        try:
            runner = ModelLoader(settings).load_live(task)
            kinds[runner.manifest.kind] = settings.kind(runner.manifest.kind)
        except (SubtoneError, OSError) as error:
            findings.append(Finding("model", False, str(error)))
        else:
            findings.append(Finding("model", True, f"{task} {runner.version}"))
            keeps_state |= runner.keeps_state
    return ModelChecks(findings, list(kinds.values()), keeps_state)


def needs_of(role: str, settings: Settings, kinds: Collection[Kind], group: str) -> list[Need]:
    topics = settings.topics
    raw = sorted(topic for kind in kinds for topic in kind.topics)
    labeled = sorted(kind.output for kind in kinds)
    reads, writes = {
        "worker": (raw, labeled),
        "archive": ([*raw, *labeled, topics.feedback], []),
        "monitor": ([*labeled, topics.by_outlet, topics.state], [topics.by_outlet, topics.state, topics.alerts]),
        "stateful worker": ([*raw, topics.by_issue, topics.state], [*labeled, topics.by_issue, topics.state]),
        "index": ([*labeled, topics.state], [topics.state]),
    }[role]
    return [
        *(Need("topic", topic, "READ") for topic in reads),
        *(Need("topic", topic, "WRITE") for topic in (*writes, topics.dead_letter)),
        Need("group", group, "READ"),
    ]


def check_cluster(settings: Settings, needs: Sequence[Need]) -> Iterator[Finding]:
    reached = False
    for server in async_connection(settings)["bootstrap_servers"]:
        host, _, port = server.rpartition(":") if ":" in server else (server, "", "9092")
        if not port.isdecimal() or int(port) > 65535:
            yield Finding("DNS", False, f"{server} is not HOST:PORT")
            continue
        findings = list(_check_server(settings, host.strip("[]"), int(port)))
        reached |= findings[-1].ok
        yield from findings
    if reached:
        try:
            with admin_client(settings) as admin:
                yield from _check_rights(admin, needs)
                if any(need.name == settings.topics.state for need in needs):
                    yield from _check_compaction(admin, settings.topics.state)
        except SubtoneError as error:
            yield Finding("connection", False, f"the addresses that the brokers advertise may be wrong: {error}")


def _check_server(settings: Settings, host: str, port: int) -> Iterator[Finding]:
    kafka, area = settings.kafka, "DNS"
    try:
        socket.getaddrinfo(host, port)
        yield Finding(area, True, f"{host} resolves")
        area = "connection"
        with socket.create_connection((host, port), _TIMEOUT) as connection:
            yield Finding(area, True, f"{host}:{port} answers")
            area = "TLS"
            if kafka.protocol.endswith("SSL"):
                with kafka.ssl_context().wrap_socket(connection, server_hostname=host) as secure:
                    # With TLS 1.3, a refused client certificate shows only once data is read.
                    if not _ask_versions(secure):
                        raise ssl.SSLError("the broker hung up; it may want a client certificate that it trusts")
                yield Finding(area, True, "the broker's certificate is trusted")
            elif (reply := _ask_versions(connection)) in (b"", *_TLS_RECORD_TYPES):
                raise ssl.SSLError(f"the broker {'speaks' if reply else 'may speak'} TLS, and the settings do not")
        area = "login"
        if kafka.sasl_mechanism == "OAUTHBEARER":
            fetch_token(kafka)
        asyncio.run(_log_in(settings, host, port))
        yield Finding(
            area, True, f"{kafka.sasl_mechanism} accepted" if kafka.sasl_mechanism else "no SASL login needed"
        )
    except (OSError, KafkaError, SubtoneError, ValueError, KeyError) as error:
        hint = "; the broker may want a SASL login" if area == "login" and not kafka.sasl_mechanism else ""
        yield Finding(area, False, f"{host}:{port}: {str(error) or type(error).__name__}{hint}")


def _ask_versions(connection: socket.socket) -> bytes:
    """Send an ApiVersions request, which needs no login, and return the first byte of the answer."""
    connection.sendall(bytes.fromhex("0000000a 0012 0000 00000001 ffff"))
    return connection.recv(1)


async def _log_in(settings: Settings, host: str, port: int) -> None:
    options = async_connection(settings)
    del options["bootstrap_servers"]
    with closing(await create_conn(host, port, request_timeout_ms=1000 * _TIMEOUT, **options)) as connection:
        await connection.send(MetadataRequest([]))


def _check_rights(admin: KafkaAdminClient, needs: Sequence[Need]) -> Iterator[Finding]:
    for need in needs:
        if need.resource == "group":
            described = _describe_group(admin, need.name)
            if described and not described.get("authorized_operations"):
                yield Finding("ACL", True, f"may see group {need.name}; Kafka tells the rest once the role has run")
                continue
        elif partition_counts(admin, [need.name])[need.name] == 0:
            yield Finding("topic", False, f"{need.name} is missing; `subtone topics --create` makes it")
            continue
        else:
            described = admin.describe_topics([need.name])[0]
        allowed = need.operation in (described.get("authorized_operations") or ())
        yield Finding("ACL", allowed, f"{'may' if allowed else 'may not'} {need.operation} {need.resource} {need.name}")


def _check_compaction(admin: KafkaAdminClient, topic: str) -> Iterator[Finding]:
    if not partition_counts(admin, [topic])[topic]:
        return
    policy = cleanup_policy(admin, topic)
    if policy is None:
        yield Finding("topic", True, f"may not read the settings of {topic}; see that its cleanup.policy is compact")
    elif policy == "compact":
        yield Finding("topic", True, f"{topic} is compacted")
    else:
        yield Finding("topic", False, f"{topic} has cleanup.policy={policy}, so state expires; set it to compact")


def _describe_group(admin: KafkaAdminClient, group: str, tries: int = 10) -> dict[str, Any]:
    try:
        return dict(admin.describe_groups([group], include_authorized_operations=True)[group])
    except GroupAuthorizationFailedError:
        return {}
    except (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
        # A new cluster sets up its coordinator when first asked.
        if not tries:
            raise
        time.sleep(0.5)
        return _describe_group(admin, group, tries - 1)
