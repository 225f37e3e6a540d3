"""Tells which feedback is on an erased record. Feedback names a task and no kind, and has a topic of its own."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.search import IdSearch
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore

TaskKinds = Mapping[str, str]
"""The kind that each task labels."""
_NEVER = -1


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
    """Judges feedback on given ids, from their erasures and from which of them were published again."""

    def __init__(self, search: IdSearch, ids: set[str], kinds: TaskKinds) -> None:
        self._search = search
        self._ids = ids
        self._task_kinds = kinds
        self._erased_at = {kind: _latest_erasures(search.archive, kind, ids) for kind in search.archive.kinds()}
        self._surviving_ids: dict[str, set[str]] = {}

    def covers(self, record_id: str, task: str, timestamp: int) -> bool:
        kinds = self._possible_kinds(task)
        if not any(record_id in self._erased_at[kind] for kind in kinds):
            return False
        # It stays only if a record of that id is there, and was not erased since the feedback was sent.
        for kind in kinds:
            erased_at = self._erased_at[kind].get(record_id, _NEVER)
            if erased_at < timestamp and self._is_archived(kind, record_id):
                return False
        return True

    def covered(self, rows: pa.Table) -> pa.Array:
        """Return a mask of the rows that are on an erased record."""
        ids = rows["id"].to_pylist()
        tasks = rows["task"].to_pylist()
        timestamps = rows["timestamp"].to_pylist()
        return pa.array(map(self.covers, ids, tasks, timestamps), pa.bool_())

    def _possible_kinds(self, task: str) -> list[str]:
        """Feedback on an unknown task may be on a record of any kind."""
        if task not in self._task_kinds:
            return list(self._erased_at)
        kind = self._task_kinds[task]
        if kind not in self._erased_at:
            return []
        return [kind]

    def _is_archived(self, kind: str, record_id: str) -> bool:
        if kind not in self._surviving_ids:
            self._surviving_ids[kind] = self._search.surviving_ids(tables.raw(kind), self._ids)
        return record_id in self._surviving_ids[kind]


def read_feedback(archive: Archive, kinds: TaskKinds) -> Iterator[pa.Table]:
    """Yield the latest feedback on each record and task, without that on erased records."""
    no_rows = tables.FEEDBACK.schema.empty_table()
    rows = pa.concat_tables([no_rows, *archive.read(tables.FEEDBACK)])
    ids = set(rows["id"].to_pylist())
    is_erased = ErasedFeedback(IdSearch(archive), ids, kinds).covered(rows)
    yield rows.filter(pc.invert(is_erased))


def _latest_erasures(archive: Archive, kind: str, ids: set[str]) -> dict[str, int]:
    """Return the timestamp of each id's latest erasure."""
    erasures = archive.ledger(kind).of(ids)
    latest = erasures.group_by("id").aggregate([("timestamp", "max")])
    return dict(zip(latest["id"].to_pylist(), latest["timestamp_max"].to_pylist(), strict=True))
