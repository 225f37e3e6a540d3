"""Tells which feedback is on an erased record. Feedback names a task and no kind, and has a topic of its own."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore

TaskKinds = Mapping[str, str]


def task_kinds(settings: Settings) -> dict[str, str]:
    """Return what each known task labels. A model store that cannot be read must not hold up an erasure."""
    kinds = {task: options.kind for task, options in settings.tasks.items() if options.kind}
    with suppress(SubtoneError, OSError):
        store = ModelStore(settings.model_store_location)
        for task in store.tasks():
            with suppress(SubtoneError):
                kinds[task] = store.live_manifest(task).kind
    return kinds


class ErasedFeedback:
    """Knows the erasures of the given ids, and which of them were published again."""

    def __init__(self, archive: Archive, kinds: TaskKinds, ids: pa.Array) -> None:
        self._kinds = kinds
        self._archived_kinds = archive.kinds()
        self._erased_at = {kind: _latest_erasures(archive, kind, ids) for kind in self._archived_kinds}
        erased_ids = pa.array({each for erased in self._erased_at.values() for each in erased}, pa.string())
        self._archived = {kind: archive.surviving_ids(tables.raw(kind), erased_ids) for kind in self._archived_kinds}

    def covers(self, record_id: str, task: str, timestamp: int) -> bool:
        kinds = [kind for kind in self._archived_kinds if self._kinds.get(task, kind) == kind]
        if not any(record_id in self._erased_at[kind] for kind in kinds):
            return False
        # It stays only if a record of that id is there, and was not erased since the feedback was sent.
        for kind in kinds:
            if record_id in self._archived[kind] and self._erased_at[kind].get(record_id, -1) < timestamp:
                return False
        return True

    def covered(self, rows: pa.Table) -> pa.Array:
        columns = [rows[name].to_pylist() for name in ("id", "task", "timestamp")]
        return pa.array(map(self.covers, *columns), pa.bool_())


def read_feedback(archive: Archive, kinds: TaskKinds) -> Iterator[pa.Table]:
    """Yield the latest feedback on each record and task, without that on erased records."""
    rows = pa.concat_tables([tables.FEEDBACK.schema.empty_table(), *archive.read(tables.FEEDBACK)])
    erased = ErasedFeedback(archive, kinds, rows["id"].combine_chunks())
    yield rows.filter(pc.invert(erased.covered(rows)))


def _latest_erasures(archive: Archive, kind: str, ids: pa.Array) -> dict[str, int]:
    ledger = archive.ledger(kind)
    latest = ledger.filter(pc.is_in(ledger["id"], ids)).group_by("id").aggregate([("timestamp", "max")])
    return dict(zip(latest["id"].to_pylist(), latest["timestamp_max"].to_pylist(), strict=True))
