"""The demo's steps: set up a broker and a worker, stream files through them, and write the report."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from subtone_schemas.connection import KafkaSettings
from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article, Question
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings, Topics, labeled_topic_key, raw_topic_key
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.drift.grouping import Grouping
from subtone_workers.core.records.record import Outgoing
from subtone_workers.runtime.kafka.admin import admin_client, create_missing
from subtone_workers.runtime.models.serving import ModelLoader
from subtone_workers.tools.demo.display import Display
from subtone_workers.tools.demo.embedded import embedded_broker
from subtone_workers.tools.demo.stream import sample_stream
from subtone_workers.tools.demo.worker import running_worker
from subtone_workers.tools.publish import records_of
from subtone_workers.tools.report.figures import build_report
from subtone_workers.tools.report.page import as_html

SAMPLES: dict[str, Path] = {
    Article.kind: Path(__file__).with_name("articles.jsonl"),
    Question.kind: Path(__file__).with_name("questions.jsonl"),
}
_STREAMING_SECONDS = 15


class OwnFile(NamedTuple):
    """A user's records, to stream in place of the samples."""

    path: Path
    kind: str


def run_demo(settings: Settings, own_file: OwnFile | None, report_path: Path, *, embedded: bool) -> None:
    if own_file:
        files = {own_file.kind: own_file.path}
        own_path = own_file.path
    else:
        files = SAMPLES
        own_path = None
        # The user's field mappings do not fit the samples.
        settings = settings.model_copy(update={"input": {}, "kinds": {}})
    settings = _with_demo_topics(settings)
    kinds = [settings.kind(name) for name in files]
    tasks = _default_tasks(settings, kinds)

    display = Display()
    with _prepared_broker(settings, kinds, embedded=embedded) as settings:
        display.begin(settings.broker, own_path, embedded=embedded)
        with running_worker(settings, tasks) as worker:
            for kind in kinds:
                for event in worker.label(kind, _good_records(kind, files[kind.name], display)):
                    display.show(event)
            if not own_file:
                display.note("\nStreaming three months of made-up articles, in which one outlet changes its tone...")
                for event in worker.label(settings.kind(Article.kind), sample_stream()):
                    display.count(event)
    display.summarize()

    grouping = Grouping.of(kinds[0])
    report = build_report(display.events, settings.drift, (), time.time(), grouping)
    if report.entries and grouping.by:
        report_path.write_bytes(as_html(report))
        display.show_report(report.alerts, report_path)
    display.note("\nNext: subtone label FILE --kind article, or subtone worker --broker HOST:PORT")


def _with_demo_topics(settings: Settings) -> Settings:
    """Give the demo topics of its own, so that samples never reach the readers of a real cluster."""
    names = Topics().shared
    for kind in settings.kind_names:
        names[raw_topic_key(kind)] = f"{kind}s.raw"
        names[labeled_topic_key(kind)] = f"{kind}s.labeled"
    demo_names = {key: f"subtone.demo.{name}" for key, name in names.items()}
    topics = Topics.model_validate(demo_names)
    # The demo reads plain labeled events, and a route would lead to a real topic.
    kinds = {name: entry.model_copy(update={"enrich": None, "routes": []}) for name, entry in settings.kinds.items()}
    return settings.model_copy(update={"topics": topics, "kinds": kinds, "group": "subtone-demo", "metrics_port": 0})


def _default_tasks(settings: Settings, kinds: Sequence[Kind]) -> list[str]:
    """Loading the models here lets a broken one fail with its own message, before a worker starts."""
    loader = ModelLoader(settings)
    tasks = []
    for kind in kinds:
        tasks += [runner.task for runner in loader.load_for_kind(kind)]
    return tasks


@contextmanager
def _prepared_broker(settings: Settings, kinds: Sequence[Kind], *, embedded: bool) -> Iterator[Settings]:
    """Yield the settings that reach a broker with the demo's topics."""
    topics = []
    for kind in kinds:
        topics += [*kind.topics, kind.output]
    if embedded:
        with embedded_broker(topics) as address:
            yield settings.model_copy(update={"broker": address, "kafka": KafkaSettings()})
        return
    topics.append(settings.topics.dead_letter)
    with admin_client(settings) as admin:
        create_missing(admin, settings.topics, topics, partitions=1, replication=None)
    yield settings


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
