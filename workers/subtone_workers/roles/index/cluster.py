"""The calls that the indexer makes. Requests and replies are bounded in bytes, and a stale write is held back."""

import logging
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_schemas.features import IndexSettings
from subtone_workers.roles.index import bulk
from subtone_workers.roles.index.bulk import Error, Item
from subtone_workers.roles.index.connection import Connection, ForbiddenError, TooLargeError, TooLateError
from subtone_workers.roles.index.hazards import Index, hazard
from subtone_workers.roles.index.mapping import mapping_of

log = logging.getLogger(__name__)
MOST_BYTES = 2**23
STALE = Item(409, error=Error("stale_read"))
_TOO_LARGE = Item(413, error=Error("HTTP 413: the document is too large for one request"))
_UNREADABLE = Item(400, error=Error("with a document that is not standard JSON"))


class Cluster:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._settings = settings
        self._name = name
        self._connection = Connection(settings, name)
        self._may_read_settings = True

    def safe_index(self) -> Index:
        """Return the index that the name stands for now. Raise if it is missing, or a write could damage it."""
        mappings = self._connection.request("GET", _path(self._name, "_mapping"), action="read the mapping of")
        indices = msgspec.json.decode(mappings)
        if len(indices) != 1:
            cause = f"it stands for {len(indices)} indices, and an id does not tell which holds the document"
            raise SubtoneError(f"will not write to {self._name}: {cause}. Name one index, or an alias of one")
        (name,) = indices
        index = Index(name, indices[name]["mappings"], self._settings_of(name))
        if problem := hazard(index, self._settings.versioning):
            raise SubtoneError(f"will not write to the index {name}: {problem}")
        return index

    def put_mapping(self, index: Index, types: dict[str, str]) -> None:
        self._connection.request(
            "PUT",
            _path(index.name, "_mapping"),
            msgspec.json.encode(mapping_of(types)),
            action=f"map `{self._settings.field}` in",
            bad_request_hint="; the index may use that field already, and [index] field names another",
        )

    def read(self, ids: Sequence[str]) -> list[Item]:
        """Return the documents of the first ids: as many as fit in memory, and at least one."""
        items = self._read_first([bulk.read(record_id) for record_id in ids])
        routed = [number for number, item in enumerate(items) if item.wanted_routing]
        if not routed:
            return items
        lines = [bulk.read(ids[number], items[number].wanted_routing) for number in routed]
        second_items = self._read_first(lines)
        for number, item in zip(routed, second_items, strict=False):
            item.routing = items[number].wanted_routing
            items[number] = item
        if unread := routed[len(second_items) :]:
            return items[: unread[0]]
        return items

    def write(self, target: str, lines: Sequence[bytes], deadline: float) -> list[Item]:
        """Send what can be sent before the deadline, which is in monotonic seconds."""
        if not lines:
            return []
        if len(lines) == 1 or sum(map(len, lines)) <= MOST_BYTES:
            if time.monotonic() > deadline:
                return [STALE] * len(lines)
            try:
                return bulk.items_of(self._bulk(target, b"".join(lines), deadline=deadline))
            except TooLateError:
                return [STALE] * len(lines)
            except TooLargeError:
                if len(lines) == 1:
                    return [_TOO_LARGE]
        half = len(lines) // 2
        return self.write(target, lines[:half], deadline) + self.write(target, lines[half:], deadline)

    def _settings_of(self, name: str) -> dict[str, Any]:
        if self._may_read_settings:
            path = _path(name, "_settings?flat_settings=true")
            try:
                reply = self._connection.request("GET", path, action="read the settings of")
                return dict(msgspec.json.decode(reply)[name]["settings"])
            except ForbiddenError:
                log.warning("This login may not read the settings of %s, so not every check of it can be made", name)
                self._may_read_settings = False
        (item,) = bulk.items_of(self._bulk(name, bulk.probe()))
        return {"index.final_pipeline": "unnamed"} if item.is_ingested else {}

    def _read_first(self, lines: Sequence[bytes]) -> list[Item]:
        while True:
            is_alone = len(lines) == 1
            try:
                reply = self._bulk(self._name, b"".join(lines), None if is_alone else 2 * MOST_BYTES)
                return bulk.items_of(reply)
            except TooLargeError:
                failure = _TOO_LARGE
            except (ValueError, RecursionError):
                if not reply.startswith(b'{"'):
                    raise TryAgainError(f"something else than an index answers at {self._settings.url}") from None
                # An index takes comments in JSON, and hands them back.
                failure = _UNREADABLE
            if is_alone:
                return [failure]
            lines = lines[: max(1, len(lines) // 4)]

    def _bulk(
        self, target: str, body: bytes, most_reply_bytes: int | None = None, deadline: float | None = None
    ) -> bytes:
        path = _path(target, "_bulk")
        return self._connection.request(
            "POST", path, body, action="update", most_reply_bytes=most_reply_bytes, deadline=deadline
        )


def _path(index: str, call: str) -> str:
    return f"/{quote(index, safe='')}/{call}"
