"""Reads documents, merges our field into them and writes them back, and sorts the answers by what to do next."""

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from subtone_schemas.errors import SubtoneError
from subtone_schemas.features import IndexSettings
from subtone_workers.roles.index import bulk
from subtone_workers.roles.index.bulk import Item
from subtone_workers.roles.index.cluster import MOST_BYTES, STALE, Cluster
from subtone_workers.roles.index.connection import will_pass
from subtone_workers.roles.index.hazards import Index
from subtone_workers.roles.index.mapping import field_types, mapped_types
from subtone_workers.roles.index.merge import ForeignFieldError, Merged, merge
from subtone_workers.roles.index.updates import Update

log = logging.getLogger(__name__)
FRESH_SECONDS = 2.0
"""How long a read may be written from. An equal version does not show that another indexer wrote in between."""
_SLOWEST_READ_SECONDS = 32.0
_MOST_DOCUMENTS = 1000
_FIRST_DOCUMENTS = 50
_MOST_TRIES = 3


class Answer(NamedTuple):
    """`cause` is the type of the index's error. Its reason may quote the document."""

    outcome: Literal["updated", "unchanged", "missing", "busy", "refused"]
    cause: str = ""


@dataclass(slots=True)
class _Document:
    """All of a batch's updates of one document. They take one write."""

    id: str
    updates: list[Update] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    tries: int = 0

    def answer_all(self, answer: Answer) -> None:
        self.answers = [answer] * len(self.updates)


class _Write(NamedTuple):
    document: _Document
    old: Item
    merged: Merged
    lines: bytes


class IndexClient:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._settings = settings
        self._name = name
        self._cluster = Cluster(settings, name)
        self._documents_a_read = _FIRST_DOCUMENTS
        self._fresh_seconds = FRESH_SECONDS

    def check(self) -> None:
        """Raise if the index cannot be reached, is not there, or is not safe to write to."""
        self._cluster.safe_index()

    def send(self, updates: Sequence[Update]) -> list[Answer]:
        if not updates:
            return []
        index = self._prepare(updates)
        documents: dict[str, _Document] = {}
        for update in updates:
            documents.setdefault(update.id, _Document(update.id)).updates.append(update)
        queue = deque(documents.values())
        while queue:
            self._update_first(index, queue)
        return [documents[update.id].answers.pop(0) for update in updates]

    def _prepare(self, updates: Sequence[Update]) -> Index:
        # Asked each time: an update would create a missing index, and an alias may move to another kind of index.
        index = self._cluster.safe_index()
        wanted = field_types(updates, self._settings.field)
        if self._settings.put_mapping and wanted.items() - mapped_types(index.mapping).items():
            self._cluster.put_mapping(index, wanted)
        return index

    def _update_first(self, index: Index, queue: deque[_Document]) -> None:
        """Update as many documents as one read holds. Those that lost a race go to the back."""
        ids = [queue[number].id for number in range(min(len(queue), self._documents_a_read))]
        read_at = time.monotonic()
        found = self._cluster.read(ids)
        writes = []
        for old in found:
            if write := self._plan(index, queue.popleft(), old):
                writes.append(write)
        items = self._write(index, writes, read_at + self._fresh_seconds)
        for write, item in zip(writes, items, strict=True):
            self._settle(write, item)
            write.document.tries += 1
            if item.status == 409 and write.document.tries < _MOST_TRIES:
                queue.append(write.document)
        self._pace(found, is_cut_short=len(found) < len(ids), is_stale=STALE in items)

    def _plan(self, index: Index, document: _Document, old: Item) -> _Write | None:
        """Return the write that the document needs, or else give it its answers."""
        is_new = old.is_missing and self._settings.create_missing and any(u.may_create for u in document.updates)
        if old.status >= 300 and not is_new:
            document.answer_all(self._failure(old))
            return None
        if old.index != index.name:
            document.answer_all(Answer("busy", "the alias moved"))
            return None
        if not is_new and not (old.get and old.get.source):
            document.answer_all(Answer("refused", "without the document's source"))
            return None
        try:
            merged = merge(old.get.source if old.get else b"{}", self._settings.field, document.updates)
        except (ForeignFieldError, ValueError):
            document.answer_all(Answer("refused", f"with a document that has no place for `{self._settings.field}`"))
            return None
        if merged.source is None:
            document.answer_all(Answer("unchanged"))
            return None
        if is_new:
            lines = bulk.create(document.id, merged.source, self._settings.versioning)
        elif index.has_final_pipeline:
            lines = bulk.set_field(document.id, old, self._settings.field, merged.our_field)
        else:
            lines = bulk.rewrite(document.id, old, merged.source, self._settings.versioning)
        return _Write(document, old, merged, lines)

    def _write(self, index: Index, writes: Sequence[_Write], deadline: float) -> list[Item]:
        # The concrete index, since the alias may have moved since the read.
        items = self._cluster.write(index.name, [write.lines for write in writes], deadline)
        undoing = []
        for write, item in zip(writes, items, strict=True):
            if _revived(write, item):
                undoing.append(bulk.delete_again(write.document.id, write.old))
        for item in self._cluster.write(index.name, undoing, math.inf):
            if item.status not in (200, 404, 409):
                log.error("A label brought back a deleted document, which could not be deleted again: %s", item.cause)
        return items

    def _settle(self, write: _Write, item: Item) -> None:
        document = write.document
        if item.status >= 300:
            document.answer_all(self._failure(item))
        elif item.result == "noop":
            document.answer_all(Answer("refused", "that its ingest pipeline dropped the document"))
        elif _revived(write, item):
            document.answer_all(Answer("missing"))
        else:
            document.answers = [Answer("updated" if each else "unchanged") for each in write.merged.changed_by]

    def _failure(self, item: Item) -> Answer:
        if item.is_missing:
            return Answer("missing", item.cause)
        # A processor that fails gives a 500, and would give it for ever.
        has_failed_in_pipeline = item.is_ingested and item.status == 500
        if will_pass(item.status, item.cause) and not has_failed_in_pipeline:
            return Answer("busy", item.cause)
        if item.status in (401, 403):
            raise SubtoneError(f"this login may not update the index {self._name} ({item.cause})")
        return Answer("refused", item.cause)

    def _pace(self, found: Sequence[Item], *, is_cut_short: bool, is_stale: bool) -> None:
        """Size the next read, so that it fits in memory and can be written while it is fresh."""
        if is_stale:
            # If it happens again and again, the cluster is slow and this process was not frozen.
            self._fresh_seconds = min(2 * self._fresh_seconds, _SLOWEST_READ_SECONDS)
            self._documents_a_read = max(1, len(found) // 2)
            return
        self._fresh_seconds = max(FRESH_SECONDS, 0.9 * self._fresh_seconds)
        size = sum(len(item.get.source) for item in found if item.get)
        fitting = MOST_BYTES * len(found) // max(1, size)
        wanted = len(found) if is_cut_short else 2 * self._documents_a_read
        self._documents_a_read = max(1, min(wanted, fitting, _MOST_DOCUMENTS))


def _revived(write: _Write, item: Item) -> bool:
    """The owner deleted the document after the read, at the version that it had."""
    return item.result == "created" and not write.old.is_missing
