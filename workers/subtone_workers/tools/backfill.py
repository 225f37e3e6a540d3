"""Labels the archive's events again with the live models, and publishes the labels."""

import hashlib
import time
from collections.abc import Iterator, Sequence

import msgspec
import pyarrow as pa

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import Source
from subtone_schemas.position import NOWHERE
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.labeling import label_events
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.kafka.publisher import publisher
from subtone_workers.runtime.models.serving import ModelLoader

_SAVE_SECONDS = 2
_BATCHES_A_SECOND = 10


class Backfill:
    """The ids that are done are noted in the archive, so a run with the same models goes on where the last stopped."""

    def __init__(self, settings: Settings, kind: Kind, tasks: Sequence[str] | None, since: int = 0) -> None:
        self._settings, self._kind, self._since = settings, kind, since
        loader = ModelLoader(settings)
        self._archive = Archive(settings.archive_location)
        self._store = loader.store
        self.models = loader.load_for_kind(kind, tasks)
        for runner in self.models:
            if runner.keeps_state:
                raise SubtoneError(f"{runner.task} judges each event against those before it, and has no backfill")
        self._promotions = self._latest_promotions()
        tasks_name = "+".join(model.manifest.task for model in self.models)
        run = hashlib.sha256(msgspec.json.encode([self._promotions, since, kind.output])).hexdigest()
        self._all_runs = tables.Table(f"backfills/{kind.name}/{tasks_name}", ("id",))
        self._notes = tables.Table(f"{self._all_runs.folder}/{run[:16]}", ("id",))
        self._erasures = Erasures(self._archive, kind.name)
        # Reading the archive applies the erasures up to now.
        self._erasures.refresh()
        self._erased_since: set[str] = set()
        if not self._archive.files(tables.raw(kind.name)):
            raise SubtoneError(f"{self._archive.folder.root} holds no {kind.name}s; `subtone archive` writes them")
        self.done_before = self._archive.keys(self._notes, list(self._archive.files(self._notes))).select(["id"])

    def run(self, rate: float) -> Iterator[tuple[str, BadRecordError | None]]:
        """Yield each record's id, with the error that kept it from being labeled, if any."""
        unsaved: list[str] = []
        ready_at = saved_at = time.monotonic()
        with publisher(self._settings) as sender:
            for rows in self._batches(max(1, int(rate / _BATCHES_A_SECOND))):
                time.sleep(max(0, ready_at - time.monotonic()))
                ready_at = time.monotonic() + len(rows) / rate
                events = [(event, None) for event in tables.events_of(self._kind.name, rows)]
                outcomes = label_events(self.models, events, now(), "backfill")
                for (event, _), outcome, at in zip(events, outcomes, tables.positions_of(rows), strict=True):
                    if isinstance(outcome, BadRecordError):
                        yield event.id, outcome
                    elif not (event.id in self._erased_since and self._erasures.covers(event.id, at)):
                        # The input's own position, so that this label cannot replace that of a later edit.
                        outcome.source = Source.at(self._kind.topics[0], at)
                        sender.send(self._kind.output, (event.id.encode(), msgspec.json.encode(outcome), []))
                        unsaved.append(event.id)
                        yield event.id, None
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    sender.confirm()
                    self._save(unsaved)
                    unsaved, saved_at = [], time.monotonic()
        self._require_same_models()
        for name in self._archive.files(self._all_runs):
            self._archive.folder.delete(name)

    def _batches(self, size: int) -> Iterator[pa.Table]:
        for rows in self._archive.read(tables.raw(self._kind.name), skipping=self.done_before, since=self._since):
            yield from (rows.slice(start, size) for start in range(0, len(rows), size))

    def _save(self, ids: list[str]) -> None:
        self._archive.write(self._notes.folder, self._notes.rows({"id": ids}, [NOWHERE] * len(ids)))
        self._erased_since.update(self._erasures.refresh())
        self._require_same_models()

    def _require_same_models(self) -> None:
        if self._latest_promotions() != self._promotions:
            raise SubtoneError("another model was made live meanwhile; run the backfill again to label with it")

    def _latest_promotions(self) -> list[tuple[str | None, str]]:
        """Return each task's live version, and since when. Going back to a version starts a new run."""
        found = []
        for model in self.models:
            live, since = None, ""
            for entry in self._store.history(model.manifest.task):
                live, since = entry.live, since if entry.live == live else entry.at
            found.append((live, since))
        return found
