"""Reads documents, merges our field into them and writes them back, and sorts the answers by what to do next."""

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from itertools import islice
from typing import Any, NamedTuple

from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.errors import SubtoneError
from subtone_workers.roles.index import bulk
from subtone_workers.roles.index.answers import Answer, answer_for_copies
from subtone_workers.roles.index.cluster import STALE, Cluster
from subtone_workers.roles.index.connection import is_transient
from subtone_workers.roles.index.hazards import Index
from subtone_workers.roles.index.mapping import CLOSED_OBJECT, field_types, mapped_types
from subtone_workers.roles.index.merge import ForeignFieldError, Merged, merge
from subtone_workers.roles.index.pacing import Pacer
from subtone_workers.roles.index.replies import Item
from subtone_workers.roles.index.rollover import is_read_only
from subtone_workers.roles.index.updates import Update

log = logging.getLogger(__name__)
_MAX_TRIES = 3
_UPDATED = Answer("updated")
_UNCHANGED = Answer("unchanged")


@dataclass(slots=True)
class _Document:
    """All of a batch's updates of one document. They take one write."""

    id: str
    updates: list[Update] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    tries: int = 0

    def answer_all(self, answer: Answer) -> None:
        self.answers = [answer] * len(self.updates)


@dataclass(frozen=True)
class _Target:
    index: Index
    name_to_read: str
    may_create: bool


class _Write(NamedTuple):
    document: _Document
    old: Item
    merged: Merged
    lines: bytes

    def has_revived_document(self, item: Item) -> bool:
        """The owner deleted the document after the read, at the version that it had."""
        return item.result == "created" and not self.old.is_missing


class IndexClient:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._settings = settings
        self._name = name
        self._cluster = Cluster(settings, name)
        self._pacer = Pacer()

    def check(self) -> None:
        """Raise if the index cannot be reached, is not there, or is not safe to write to."""
        for name, mapping in self._cluster.mappings().items():
            self._cluster.safe_index(name, mapping)

    def send(self, updates: Sequence[Update]) -> list[Answer]:
        """Apply the updates, and return an answer for each."""
        if not updates:
            return []
        # Asked each time: an update would create a missing index, and an alias may move to another kind of index.
        mappings = self._cluster.mappings()
        if len(mappings) > 1:
            return self._send_to_every_copy(mappings, updates)
        ((name, mapping),) = mappings.items()
        # An alias may set the routing, and a pattern cannot be read through.
        name_to_read = name if "*" in self._name else self._name
        target = _Target(self._cluster.safe_index(name, mapping), name_to_read, self._settings.create_missing)
        return self._send_to(target, updates)

    def _send_to_every_copy(self, mappings: dict[str, Any], updates: Sequence[Update]) -> list[Answer]:
        """After a rollover a document may be in any index, and in several if it was written again."""
        ids = {update.id for update in updates}
        ids_by_index = self._cluster.locate(list(mappings), list(ids))
        newest = next(iter(mappings))
        if self._settings.create_missing:
            ids_by_index[newest] |= ids.difference(*ids_by_index.values())

        answers_by_row: list[list[Answer]] = [[] for _ in updates]
        for name, held_ids in ids_by_index.items():
            rows = [row for row, update in enumerate(updates) if update.id in held_ids]
            if not rows:
                continue
            index = self._cluster.safe_index(name, mappings[name])
            if name != newest and is_read_only(index):
                # Waiting would never end, and would hold up the other documents.
                answers = [Answer("refused", f"that {name} is read-only")] * len(rows)
            else:
                target = _Target(index, name, may_create=self._settings.create_missing and name == newest)
                answers = self._send_to(target, [updates[row] for row in rows])
            for row, answer in zip(rows, answers, strict=True):
                answers_by_row[row].append(answer)
        pairs = zip(updates, answers_by_row, strict=True)
        return [answer_for_copies(answers, is_erasure=update.is_erasure) for update, answers in pairs]

    def _send_to(self, target: _Target, updates: Sequence[Update]) -> list[Answer]:
        self._map_new_fields(target.index, updates)

        documents: dict[str, _Document] = {}
        for update in updates:
            if update.id not in documents:
                documents[update.id] = _Document(update.id)
            documents[update.id].updates.append(update)
        queue = deque(documents.values())
        while queue:
            self._update_next(target, queue)
        return [documents[update.id].answers.pop(0) for update in updates]

    def _map_new_fields(self, index: Index, updates: Sequence[Update]) -> None:
        if not self._settings.put_mapping:
            return
        mapped = mapped_types(index.mapping)
        needed_types = field_types(updates, self._settings.field, mapped)
        new_types = needed_types.items() - mapped.items()
        if not new_types:
            return
        self._cluster.put_mapping(index, needed_types)
        for name, field_type in new_types:
            if field_type == CLOSED_OBJECT:
                log.warning("%s has too many labels to map. Further scores are stored, but cannot be searched", name)

    def _update_next(self, target: _Target, queue: deque[_Document]) -> None:
        """Update as many documents as one read holds. Those that lost a race go to the back of the queue."""
        index = target.index
        ids = [document.id for document in islice(queue, self._pacer.read_size)]
        deadline = time.monotonic() + self._pacer.fresh_seconds
        old_documents = self._cluster.read(target.name_to_read, ids)

        writes = []
        for old in old_documents:
            document = queue.popleft()
            plan = self._plan(target, document, old)
            if isinstance(plan, Answer):
                document.answer_all(plan)
            else:
                writes.append(plan)

        # The concrete index, since the alias may have moved since the read.
        items = self._cluster.write(index.name, [write.lines for write in writes], deadline)
        self._delete_revived(index, writes, items)
        for write, item in zip(writes, items, strict=True):
            self._record_answers(write, item)
            write.document.tries += 1
            if item.status == HTTPStatus.CONFLICT and write.document.tries < _MAX_TRIES:
                queue.append(write.document)

        if STALE in items:
            self._pacer.note_stale_read(len(old_documents))
        else:
            byte_count = sum(len(old.source) for old in old_documents)
            self._pacer.note_fresh_read(len(old_documents), byte_count, was_cut_short=len(old_documents) < len(ids))

    def _plan(self, target: _Target, document: _Document, old: Item) -> _Write | Answer:
        """Return the write that the document needs, or else the answer to all its updates."""
        index = target.index
        is_new = old.is_missing and target.may_create and any(update.may_create for update in document.updates)
        if old.has_failed and not is_new:
            return self._answer_to_failure(old)
        if old.index != index.name:
            return Answer("busy", "the alias moved")
        if not is_new and not old.source:
            return Answer("refused", "without the document's source")
        our_field = self._settings.field
        try:
            merged = merge(old.source or b"{}", our_field, document.updates)
        except (ForeignFieldError, ValueError):
            return Answer("refused", f"with a document that has no place for `{our_field}`")
        if merged.source is None:
            return _UNCHANGED

        if is_new:
            lines = bulk.create(document.id, merged.source, self._settings.versioning)
        elif index.has_final_pipeline:
            lines = bulk.set_field(document.id, old, our_field, merged.our_field)
        else:
            lines = bulk.rewrite(document.id, old, merged.source, self._settings.versioning)
        return _Write(document, old, merged, lines)

    def _delete_revived(self, index: Index, writes: Sequence[_Write], items: Sequence[Item]) -> None:
        deletions = []
        for write, item in zip(writes, items, strict=True):
            if write.has_revived_document(item):
                deletions.append(bulk.delete_again(write.document.id, write.old))
        for item in self._cluster.write(index.name, deletions, deadline=math.inf):
            if item.status not in (HTTPStatus.OK, HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                log.error("A label brought back a deleted document, which could not be deleted again: %s", item.cause)

    def _record_answers(self, write: _Write, item: Item) -> None:
        document = write.document
        if item.has_failed:
            document.answer_all(self._answer_to_failure(item))
        elif item.result == "noop":
            document.answer_all(Answer("refused", "that its ingest pipeline dropped the document"))
        elif write.has_revived_document(item):
            document.answer_all(Answer("missing"))
        else:
            document.answers = [_UPDATED if has_changed else _UNCHANGED for has_changed in write.merged.changed_by]

    def _answer_to_failure(self, item: Item) -> Answer:
        if item.is_missing:
            return Answer("missing", item.cause)
        # A processor that fails gives a 500, and would give it for ever.
        has_failed_in_pipeline = item.is_ingested and item.status == HTTPStatus.INTERNAL_SERVER_ERROR
        if is_transient(item.status, item.cause) and not has_failed_in_pipeline:
            return Answer("busy", item.cause)
        if item.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise SubtoneError(f"this login may not update the index {self._name} ({item.cause})")
        return Answer("refused", item.cause)
