"""Labels the archive's events again with the live models, and publishes the labels."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.kinds import Kind, plural
from subtone_schemas.labeled import LabeledEvent, Source
from subtone_schemas.position import NOWHERE, Position
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.labeling import label_events
from subtone_workers.core.records.record import Outgoing
from subtone_workers.roles.label.routes import Router
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import Table
from subtone_workers.runtime.kafka.publisher import Publisher, publisher
from subtone_workers.runtime.kafka.topic_names import topic_names_by_id
from subtone_workers.runtime.models.serving import ModelLoader

_CHECKPOINT_SECONDS = 2
_BATCHES_A_SECOND = 10
_RUN_ID_LENGTH = 16


class Relabeled(NamedTuple):
    id: str
    error: BadRecordError | None
    """What kept the record from being labeled, if anything did."""


class _Promotion(NamedTuple):
    """A task's live version, and since when. Going back to a version is a new promotion, and starts a new run."""

    version: str | None
    at: str


class _Checkpoints:
    """The ids that a run has published, as a table in the archive."""

    def __init__(self, archive: Archive, folder: str, run_id: str) -> None:
        self._archive = archive
        self._all_runs = Table(folder, ("id",))
        self._this_run = Table(f"{folder}/{run_id}", ("id",))
        self._unsaved_ids: list[str] = []

    def saved_ids(self) -> pa.Table:
        return self._archive.all_keys(self._this_run).select(["id"])

    def add(self, record_id: str) -> None:
        self._unsaved_ids.append(record_id)

    def save(self) -> None:
        rows = self._this_run.rows({"id": self._unsaved_ids}, [NOWHERE] * len(self._unsaved_ids))
        self._archive.write(self._this_run.folder, rows)
        self._unsaved_ids = []

    def delete_all_runs(self) -> None:
        for name in self._archive.files(self._all_runs):
            self._archive.folder.delete(name)


class Backfill:
    """One run. It saves checkpoints, so a run with the same models goes on where the last one stopped."""

    def __init__(
        self,
        settings: Settings,
        kind: Kind,
        tasks: Sequence[str] | None,
        since: int = 0,
        *,
        topic: str | None = None,
        with_routes: bool = False,
    ) -> None:
        """`since` is a timestamp in milliseconds, and `topic` takes the place of the kind's output."""
        _check_destinations(settings, kind, topic, with_routes)
        self.topic = topic or kind.output
        self._settings = settings
        self._kind = kind
        self._since = since
        self._archive = Archive(settings.archive_location)

        loader = ModelLoader(settings)
        self._model_store = loader.store
        self.models = loader.load_for_kind(kind, tasks)
        for runner in self.models:
            if runner.keeps_state:
                raise SubtoneError(f"{runner.task} judges each event against those before it, and has no backfill")
        self._tasks = [runner.manifest.task for runner in self.models]
        self._promotions = self._latest_promotions()
        self._router = Router(kind, self.models if with_routes else [])
        self._with_routes = with_routes

        self._erasures = Erasures(self._archive, kind.name)
        # Reading the archive applies the erasures up to now.
        self._erasures.take_new()
        self._newly_erased_ids: set[str] = set()
        if not self._archive.files(tables.raw(kind.name)):
            raise SubtoneError(
                f"{self._archive.folder.root} holds no {plural(kind.name)}; `subtone archive` writes them"
            )

        folder = f"backfills/{kind.name}/{'+'.join(self._tasks)}"
        self._checkpoints = _Checkpoints(self._archive, folder, self._run_id())
        self.done_before = self._checkpoints.saved_ids()
        self._topics_by_id = _input_topics_by_id(settings, kind)

    def run(self, rate: float) -> Iterator[Relabeled]:
        """Label and publish at most `rate` events a second."""
        saved_at = time.monotonic()
        with publisher(self._settings) as sender:
            for rows in self._throttled_batches(rate):
                yield from self._relabel(rows, sender)
                if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                    sender.confirm()
                    self._checkpoints.save()
                    self._erasures.refresh()
                    self._newly_erased_ids.update(erasure.id for erasure in self._erasures.take_new())
                    self._require_same_models()
                    saved_at = time.monotonic()
        self._require_same_models()
        self._checkpoints.delete_all_runs()

    def _throttled_batches(self, rate: float) -> Iterator[pa.Table]:
        batch_size = max(1, int(rate / _BATCHES_A_SECOND))
        next_batch_at = time.monotonic()
        for rows in self._archive.read(tables.raw(self._kind.name), skipping=self.done_before, since=self._since):
            for start in range(0, len(rows), batch_size):
                batch = rows.slice(start, batch_size)
                time.sleep(max(0, next_batch_at - time.monotonic()))
                next_batch_at = time.monotonic() + len(batch) / rate
                yield batch

    def _relabel(self, rows: pa.Table, sender: Publisher) -> Iterator[Relabeled]:
        events = list(tables.events_of(self._kind.name, rows))
        positions = tables.positions_of(rows)
        outcomes = label_events(self.models, [(event, None) for event in events], now(), "backfill")
        for event, position, outcome in zip(events, positions, outcomes, strict=True):
            if isinstance(outcome, BadRecordError):
                yield Relabeled(event.id, outcome)
            elif not self._was_erased_meanwhile(event.id, position):
                # The input's own position, so that this label cannot replace that of a later edit.
                outcome.source = self._source_at(position)
                self._publish(outcome, sender)
                self._checkpoints.add(event.id)
                yield Relabeled(event.id, None)

    def _publish(self, event: LabeledEvent, sender: Publisher) -> None:
        output: Outgoing = (event.id.encode(), msgspec.json.encode(event), [])
        sender.send(self.topic, output)
        for topic, copies in self._router.copies([output], [event]).items():
            if copies:
                sender.send(topic, output)

    def _was_erased_meanwhile(self, record_id: str, position: Position) -> bool:
        return record_id in self._newly_erased_ids and self._erasures.covers(record_id, position)

    def _source_at(self, position: Position) -> Source:
        """An id that Kafka no longer knows gets the first topic's name. Order follows from the id, not the name."""
        topic = self._topics_by_id.get(position.topic_id, self._kind.topics[0])
        return Source.at(topic, position)

    def _run_id(self) -> str:
        description: list[object] = [self._promotions, self._since, self.topic]
        efforts = [self._settings.effort_for(task) for task in self._tasks]
        # Checkpoints of format 1 know no effort.
        if set(efforts) != {"auto"}:
            description.append(efforts)
        if self._with_routes:
            description.append("with routes")
        return hashlib.sha256(msgspec.json.encode(description)).hexdigest()[:_RUN_ID_LENGTH]

    def _require_same_models(self) -> None:
        if self._latest_promotions() != self._promotions:
            raise SubtoneError("another model was made live meanwhile; run the backfill again to label with it")

    def _latest_promotions(self) -> list[_Promotion]:
        promotions = []
        for task in self._tasks:
            latest = _Promotion(None, "")
            for entry in self._model_store.history(task):
                if entry.live != latest.version:
                    latest = _Promotion(entry.live, entry.at)
            promotions.append(latest)
        return promotions


def _check_destinations(settings: Settings, kind: Kind, topic: str | None, with_routes: bool) -> None:
    """The archive holds only the fields that Subtone reads, so a backfill cannot write the user's own event."""
    if topic != kind.output and topic in settings.all_topics:
        raise SubtoneError(f"{topic} has another use in the settings, and cannot take a backfill")
    if not kind.enrich:
        return
    cause = f"the kind {kind.name} is enriched, and the archive does not hold the original events"
    if with_routes:
        raise SubtoneError(f"{cause}, which its routes carry")
    if not topic:
        raise SubtoneError(f"{cause}; --topic names a topic for plain labeled events")


def _input_topics_by_id(settings: Settings, kind: Kind) -> dict[str, str]:
    """With one topic there is nothing to tell apart, and so no need for the right to describe it."""
    if len(kind.topics) == 1:
        return {}
    return topic_names_by_id(settings, kind.topics)
