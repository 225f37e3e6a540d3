"""Streams a file through a broker and a real worker."""

import logging
import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

import msgspec

from subtone_schemas.connection import KafkaSettings
from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings, Topics, labeled_topic_key, raw_topic_key
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.records.record import Outgoing
from subtone_workers.runtime.kafka.admin import admin_client, create_missing
from subtone_workers.runtime.kafka.publisher import publisher
from subtone_workers.runtime.kafka.reading import reader
from subtone_workers.runtime.models.serving import ModelLoader
from subtone_workers.tools.demo.display import Display
from subtone_workers.tools.demo.embedded import embedded_broker
from subtone_workers.tools.demo.stream import sample_stream
from subtone_workers.tools.publish import records_of
from subtone_workers.tools.report.figures import build_report
from subtone_workers.tools.report.page import as_html

SAMPLES: dict[str, Path] = {kind: Path(__file__).with_name(f"{kind}s.jsonl") for kind in ("article", "question")}
_STREAMING_SECONDS = 15
_WAITING_SECONDS = 60
# The embedded broker drops old records, so little may be waiting at a time.
_BYTES_IN_FLIGHT = 2**20
_RECORDS_IN_FLIGHT = 1000


def _with_demo_topics(settings: Settings) -> Settings:
    """Topics of its own, so that samples never reach the readers of a real cluster."""
    names = Topics().shared
    for kind in settings.kind_names:
        names[raw_topic_key(kind)] = f"{kind}s.raw"
        names[labeled_topic_key(kind)] = f"{kind}s.labeled"
    topics = Topics.model_validate({key: f"subtone.demo.{name}" for key, name in names.items()})
    return settings.model_copy(update={"topics": topics, "group": "subtone-demo", "metrics_port": 0})


def run_demo(settings: Settings, own_file: tuple[Path, str] | None, broker: str | None, page: Path) -> None:
    files = {own_file[1]: own_file[0]} if own_file else SAMPLES
    if not own_file:
        settings = settings.model_copy(update={"input": {}, "kinds": {}})
    settings = _with_demo_topics(settings)
    kinds = [settings.kind(name) for name in files]
    tasks = [runner.task for kind in kinds for runner in ModelLoader(settings).load_for_kind(kind)]
    display = Display()
    with ExitStack() as stack:
        used = [topic for kind in kinds for topic in (*kind.topics, kind.output)]
        if broker:
            with admin_client(settings) as admin:
                create_missing(admin, settings.topics, [*used, settings.topics.dead_letter], 1, None)
        else:
            address = stack.enter_context(embedded_broker(used))
            settings = settings.model_copy(update={"broker": address, "kafka": KafkaSettings()})
        display.begin(settings.broker, own_file and own_file[0], embedded=not broker)
        worker = stack.enter_context(_running_worker(settings, tasks))
        for kind in kinds:
            _stream(settings, kind, _good_records(kind, files[kind.name], display), worker, display.show)
        if not own_file:
            display.note("\nStreaming three months of made-up articles, in which one outlet changes its tone...")
            _stream(settings, settings.kind("article"), sample_stream(), worker, display.count)
    display.summarize()
    report = build_report(display.events, settings.drift, (), time.time())
    if report.entries:
        page.write_bytes(as_html(report))
        display.show_report(report.alerts, page)
    display.note("\nNext: subtone label FILE --kind article, or subtone worker --broker HOST:PORT")


def _work(settings: Settings, tasks: list[str]) -> None:
    from subtone_workers.roles.label.role import make_worker
    from subtone_workers.runtime.loop.batch_loop import run_role

    logging.basicConfig(level=logging.ERROR, format="worker: %(message)s")
    run_role(make_worker(settings, tasks), settings)


@contextmanager
def _running_worker(settings: Settings, tasks: list[str]) -> Iterator[BaseProcess]:
    process = multiprocessing.get_context("spawn").Process(target=_work, args=(settings, tasks), daemon=True)
    process.start()
    try:
        yield process
    finally:
        process.terminate()
        process.join(3)
        process.kill()


def _good_records(kind: Kind, path: Path, display: Display) -> Iterator[Outgoing]:
    deadline = time.monotonic() + _STREAMING_SECONDS
    for position, record in records_of(path, EventDecoder(kind)):
        if time.monotonic() > deadline:
            display.note(f"Stopped at {position} to keep the demo short; `subtone label` does a whole file.")
            return
        if isinstance(record, BadRecordError):
            display.skip(position, record)
        else:
            yield record


def _stream(
    settings: Settings,
    kind: Kind,
    records: Iterator[Outgoing],
    worker: BaseProcess,
    take: Callable[[LabeledEvent], None],
) -> None:
    in_flight: deque[int] = deque()
    with (
        reader(settings, kind.output, from_end=True) as labeled,
        publisher(settings) as sender,
    ):

        def receive() -> None:
            deadline = time.monotonic() + _WAITING_SECONDS
            while not (outputs := labeled.poll(200)):
                if not worker.is_alive() or time.monotonic() > deadline:
                    raise SubtoneError("the demo's worker published no labels")
            for output in outputs[: len(in_flight)]:
                in_flight.popleft()
                take(msgspec.json.decode(output.value or b"", type=LabeledEvent))

        for record in records:
            sender.send(kind.topics[0], record)
            in_flight.append(len(record[1] or b""))
            while len(in_flight) > _RECORDS_IN_FLIGHT or sum(in_flight) > _BYTES_IN_FLIGHT:
                receive()
        sender.confirm()
        while in_flight:
            receive()
