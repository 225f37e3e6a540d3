"""What each path answers."""

from collections import Counter
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.metadata import version

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from subtone_schemas.serve_settings import ServeSettings
from subtone_workers.roles.serve.batching import Batcher
from subtone_workers.roles.serve.bodies import Ticket, read_body
from subtone_workers.roles.serve.catalog import Catalog, Choice
from subtone_workers.roles.serve.event_lists import LabelCall
from subtone_workers.roles.serve.inference import InferCall, model_metadata
from subtone_workers.roles.serve.metrics import ServeMetrics
from subtone_workers.roles.serve.openapi import describe
from subtone_workers.roles.serve.replies import Reply, RequestError, json_reply
from subtone_workers.roles.serve.tensors import JSON_LENGTH_HEADER, ServerMetadata
from subtone_workers.runtime.health import Health
from subtone_workers.runtime.label_metrics import ModelMetrics
from subtone_workers.runtime.metrics import new_registry

Endpoint = Callable[[web.Request], Awaitable[Reply]]
_QUERY_KEYS = frozenset(("task", "kind"))


class Endpoints:
    """`OPERATIONS` in openapi.py gives the paths of each public method."""

    def __init__(self, settings: ServeSettings, catalog: Catalog, health: Health, *, needs_token: bool) -> None:
        self._settings = settings
        self._catalog = catalog
        self._health = health
        self._needs_token = needs_token
        self._version = version("subtone")
        self._queued_bytes: Counter[str] = Counter()
        self.registry = new_registry()
        self.metrics = ServeMetrics(self.registry, self._queued_bytes)
        ModelMetrics(catalog.followed, self.registry)
        self._batcher = Batcher(self.metrics)

    async def label(self, request: web.Request) -> Reply:
        choice = await self._choice_in_query(request)
        with self._ticket(choice) as ticket:
            body = await read_body(request, ticket, self._settings)
            return await self._batcher.answer(choice.kind, choice.runners, LabelCall(body, self._settings.max_events))

    async def infer(self, request: web.Request) -> Reply:
        choice = await self._choice_in_path(request)
        with self._ticket(choice) as ticket:
            body = await read_body(request, ticket, self._settings)
            json_length = request.headers.get(JSON_LENGTH_HEADER)
            call = InferCall(body, json_length, choice.runners[0], choice.kind, self._settings.max_events)
            return await self._batcher.answer(choice.kind, choice.runners, call)

    async def model_metadata(self, request: web.Request) -> Reply:
        choice = await self._choice_in_path(request)
        return json_reply(model_metadata(choice.runners[0]))

    async def model_ready(self, request: web.Request) -> Reply:
        choice = await self._choice_in_path(request)
        return json_reply({"name": choice.runners[0].task, "ready": True})

    async def server_metadata(self, request: web.Request) -> Reply:
        return json_reply(ServerMetadata("subtone", self._version, extensions=["binary_tensor_data"]))

    async def live(self, request: web.Request) -> Reply:
        return _probe_reply("live", self._health.is_alive())

    async def ready(self, request: web.Request) -> Reply:
        return _probe_reply("ready", self._health.is_ready())

    async def prometheus(self, request: web.Request) -> Reply:
        return Reply(generate_latest(self.registry), {"Content-Type": CONTENT_TYPE_LATEST})

    async def openapi(self, request: web.Request) -> Reply:
        return json_reply(describe(self._version, self._catalog.kind_by_task, needs_token=self._needs_token))

    def _ticket(self, choice: Choice) -> Ticket:
        return Ticket(self._queued_bytes, choice.runners[0].task, self._settings)

    async def _choice_in_query(self, request: web.Request) -> Choice:
        query = request.query
        if not _QUERY_KEYS.issuperset(query):
            raise RequestError(HTTPStatus.BAD_REQUEST, "bad_query", "the query takes only `task` and `kind`")
        kind_name = query.get("kind")
        default_tasks = self._catalog.default_tasks(kind_name) if kind_name else ()
        tasks = query.getall("task", default_tasks)
        if not tasks:
            message = f"name a task, as in ?task=NAME; the tasks are {', '.join(self._catalog.kind_by_task)}"
            raise RequestError(HTTPStatus.BAD_REQUEST, "bad_query", message)
        return await self._catalog.choose(tasks, kind_name)

    async def _choice_in_path(self, request: web.Request) -> Choice:
        choice = await self._catalog.choose([request.match_info["task"]])
        (runner,) = choice.runners
        if request.match_info.get("version", runner.version) != runner.version:
            message = f"only the live version of {runner.task} is served, which is {runner.version}"
            raise RequestError(HTTPStatus.NOT_FOUND, "unknown_version", message)
        return choice


def _probe_reply(name: str, is_well: bool) -> Reply:
    return json_reply({name: is_well}, HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE)
