"""A real HTTP server in a thread of the test's process, and a model that answers when it is told to."""

import asyncio
import http.client
import json
import threading
from contextlib import closing, contextmanager
from typing import NamedTuple

import uvloop

from subtone_schemas.labeled import Result
from subtone_schemas.manifest import Manifest
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import StatelessRunner
from subtone_workers.roles.serve.access import Access, read_token
from subtone_workers.roles.serve.catalog import Catalog
from subtone_workers.roles.serve.server import Server
from subtone_workers.runtime.models.store import ModelStore

PATIENCE = 60


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["reason"]


def answer_on(connection):
    with closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class Client:
    def __init__(self, port):
        self.port = port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, path, body=None, headers=None):
        """Post the body, or get without one. Return the connection, for `answer_on`."""
        if isinstance(body, list | dict):
            body = json.dumps(body).encode()
        connection = self.connect()
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        return connection

    def ask(self, path, body=None, headers=None):
        return answer_on(self.send(path, body, headers))


class RunningServer(Client):
    def __init__(self, settings, tasks, loop):
        self._loop = loop
        self.catalog = Catalog(settings, tasks)
        self._server = Server(settings, self.catalog, Access(settings.serve, read_token(settings.serve)))
        url = asyncio.run_coroutine_threadsafe(self._server.start(), loop).result()
        super().__init__(int(url.rpartition(":")[2]))
        self._stopped = None

    def metric(self, name, **labels):
        return self._server.registry.get_sample_value(name, labels) or 0

    def begin_to_stop(self):
        self._stopped = self._stopped or asyncio.run_coroutine_threadsafe(self._server.stop(), self._loop)
        return self._stopped


@contextmanager
def serving(settings, tasks=None):
    on_free_port = settings.model_copy(update={"serve": settings.serve.model_copy(update={"port": 0})})
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            server = RunningServer(on_free_port, tasks, loop)
            try:
                yield server
            finally:
                server.begin_to_stop().result(PATIENCE)
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


class Gate:
    """Holds up each text that starts with `wait`, until it is opened."""

    def __init__(self):
        self.is_reached = threading.Event()
        self.is_open = threading.Event()
        self.blocks = []
        self.texts_read = []

    def runner_type(self):
        gate = self

        class EchoRunner(StatelessRunner):
            """Gives the title and the body as the label, and fails on `fail`."""

            def read(self, block):
                gate.blocks.append([event.body for event in block.events])
                results = []
                for event in block.events:
                    gate.pass_text(event.body or "")
                    label = f"{event.title or ''}|{event.body or ''}"
                    results.append(Result(label, {label: 0.75}, model=self.version))
                    if block.is_overdue():
                        break
                return results

        return EchoRunner

    def pass_text(self, text):
        self.texts_read.append(text)
        if text == "fail":
            raise ValueError(text)
        if text.startswith("wait"):
            self.is_reached.set()
            assert self.is_open.wait(PATIENCE)


def store_echo_model(settings, task, kind="text", version="one"):
    manifest = Manifest(task=task, kind=kind, labels=("any",), version=version, runner="echo", recipe="none")
    store = ModelStore(settings.model_store_location)
    store.add(Bundle.seal(manifest, {}))
    store.record(task, "promote", version)
