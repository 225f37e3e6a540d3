from contextlib import ExitStack

import pytest

from subtone_schemas.settings import Settings
from subtone_workers.core.runners.registry import RUNNERS
from tests.support.serving import Gate, serving, store_echo_model

TICKETS = {"ticket": {"id": "ticket_id", "text": ["subject", "details.description"], "tasks": ["queue"]}}


@pytest.fixture(scope="module")
def starters(tmp_path_factory):
    """A server with default settings."""
    with serving(Settings(home=tmp_path_factory.mktemp("home"))) as server:
        yield server


@pytest.fixture
def gate(monkeypatch):
    gate = Gate()
    monkeypatch.setitem(RUNNERS, "echo", gate.runner_type())
    return gate


@pytest.fixture
def serve_echoes(gate, tmp_path):
    """Start a server, given its `[serve]`, of the tasks `echo` and `other` for texts, and `queue` for tickets."""
    with ExitStack() as stack:

        def serve(**options):
            settings = Settings(home=tmp_path, kinds=TICKETS, serve=options)
            kind_by_task = {"echo": "text", "other": "text", "queue": "ticket"}
            for task, kind in kind_by_task.items():
                store_echo_model(settings, task, kind)
            server = stack.enter_context(serving(settings, list(kind_by_task)))
            gate.blocks.clear()
            gate.texts_read.clear()
            return server

        yield serve
        gate.is_open.set()
