"""The calls that the indexer makes. Requests and replies are bounded in bytes, and a stale write is held back."""

import logging
import time
from collections.abc import Sequence
from http import HTTPStatus
from itertools import islice, product
from typing import Any
from urllib.parse import quote

import msgspec

from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_workers.roles.index import bulk
from subtone_workers.roles.index.connection import Connection, ForbiddenError, TooLargeError, TooLateError
from subtone_workers.roles.index.hazards import Index, hazard
from subtone_workers.roles.index.mapping import mapping_of
from subtone_workers.roles.index.pacing import MAX_REQUEST_BYTES
from subtone_workers.roles.index.replies import Error, Item, items_of, lookups_of
from subtone_workers.roles.index.rollover import newest_first

log = logging.getLogger(__name__)
STALE = Item(HTTPStatus.CONFLICT, error=Error("stale_read"))
"""Stands for a write that was not sent, because its read had grown too old."""
_TOO_LARGE = Item(
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE, error=Error("HTTP 413: the document is too large for one request")
)
_UNREADABLE = Item(HTTPStatus.BAD_REQUEST, error=Error("with a document that is not standard JSON"))
_READ_SHRINK_FACTOR = 4
_LOOKUPS_AT_ONCE = 5000


class Cluster:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._settings = settings
        self._name = name
        self._connection = Connection(settings, name)
        self._may_read_settings = True

    def mappings(self) -> dict[str, Any]:
        """Return the mapping of each index that the name stands for now, with the newest index first."""
        reply = self._connection.request("GET", _path(self._name, "_mapping"), action="read the mapping of")
        mappings = {name: index["mappings"] for name, index in msgspec.json.decode(reply).items()}
        if len(mappings) == 1:
            return mappings
        reply = self._connection.request("GET", _path(self._name, "_alias"), action="read the aliases of")
        aliases = {name: index.get("aliases", {}) for name, index in msgspec.json.decode(reply).items()}
        if aliases.keys() != mappings.keys():
            raise TryAgainError(f"the indices behind {self._name} are changing")
        return {name: mappings[name] for name in newest_first(self._name, aliases)}

    def locate(self, index_names: Sequence[str], ids: Sequence[str]) -> dict[str, set[str]]:
        """Return the ids that each index holds, or may hold. Unlike a search, this sees a write at once."""
        ids_by_index: dict[str, set[str]] = {name: set() for name in index_names}
        places = product(index_names, ids)
        while some_places := list(islice(places, _LOOKUPS_AT_ONCE)):
            body = msgspec.json.encode({"docs": [{"_index": name, "_id": id_} for name, id_ in some_places]})
            path = _path(self._name, "_mget?_source=false")
            reply = self._connection.request("POST", path, body, action="find documents in")
            for (name, record_id), lookup in zip(some_places, lookups_of(reply), strict=True):
                if lookup.may_exist:
                    ids_by_index[name].add(record_id)
        return ids_by_index

    def safe_index(self, name: str, mapping: dict[str, Any]) -> Index:
        """Raise if a write could damage the index."""
        index = Index(name, mapping, self._settings_of(name))
        problem = hazard(index, self._settings.versioning)
        if problem:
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

    def read(self, name: str, ids: Sequence[str]) -> list[Item]:
        """Return the documents of the first ids: as many as fit in memory, and at least one."""
        items = self._read_prefix(name, [bulk.read(record_id) for record_id in ids])
        routed_places = [place for place, item in enumerate(items) if item.required_routing]
        if not routed_places:
            return items

        routed_reads = [bulk.read(ids[place], items[place].required_routing) for place in routed_places]
        routed_items = self._read_prefix(name, routed_reads)
        for place, item in zip(routed_places, routed_items, strict=False):
            item.routing = items[place].required_routing
            items[place] = item
        if len(routed_items) < len(routed_places):
            first_unread_place = routed_places[len(routed_items)]
            return items[:first_unread_place]
        return items

    def write(self, index_name: str, actions: Sequence[bytes], deadline: float) -> list[Item]:
        """Send what can be sent before the deadline, which is in monotonic seconds."""
        if not actions:
            return []
        is_single = len(actions) == 1
        if is_single or sum(map(len, actions)) <= MAX_REQUEST_BYTES:
            try:
                return self._write_at_once(index_name, actions, deadline)
            except TooLargeError:
                if is_single:
                    return [_TOO_LARGE]
        half = len(actions) // 2
        first_items = self.write(index_name, actions[:half], deadline)
        return first_items + self.write(index_name, actions[half:], deadline)

    def _write_at_once(self, index_name: str, actions: Sequence[bytes], deadline: float) -> list[Item]:
        if time.monotonic() > deadline:
            return [STALE] * len(actions)
        try:
            return items_of(self._bulk(index_name, actions, deadline=deadline))
        except TooLateError:
            return [STALE] * len(actions)

    def _settings_of(self, index_name: str) -> dict[str, Any]:
        if self._may_read_settings:
            try:
                return self._read_settings(index_name)
            except ForbiddenError:
                log.warning(
                    "This login may not read the settings of %s, so not every check of it can be made", index_name
                )
                self._may_read_settings = False
        return self._probe_settings(index_name)

    def _read_settings(self, index_name: str) -> dict[str, Any]:
        path = _path(index_name, "_settings?flat_settings=true")
        reply = self._connection.request("GET", path, action="read the settings of")
        return dict(msgspec.json.decode(reply)[index_name]["settings"])

    def _probe_settings(self, index_name: str) -> dict[str, Any]:
        """Return the one setting that a write reveals: whether there is a final pipeline."""
        (item,) = items_of(self._bulk(index_name, [bulk.probe()]))
        if item.is_ingested:
            return {"index.final_pipeline": "unnamed"}
        return {}

    def _read_prefix(self, name: str, reads: Sequence[bytes]) -> list[Item]:
        """Send ever fewer of the reads, until the reply can be used or one document is to blame."""
        while len(reads) > 1:
            try:
                return self._read_at_once(name, reads, max_reply_bytes=2 * MAX_REQUEST_BYTES)
            except (TooLargeError, _UnreadableDocumentError):
                reads = reads[: max(1, len(reads) // _READ_SHRINK_FACTOR)]
        try:
            return self._read_at_once(name, reads, max_reply_bytes=None)
        except TooLargeError:
            return [_TOO_LARGE]
        except _UnreadableDocumentError:
            return [_UNREADABLE]

    def _read_at_once(self, name: str, reads: Sequence[bytes], max_reply_bytes: int | None) -> list[Item]:
        reply = self._bulk(name, reads, max_reply_bytes=max_reply_bytes)
        try:
            return items_of(reply)
        except (ValueError, RecursionError):
            if not reply.startswith(b'{"'):
                raise TryAgainError(f"something else than an index answers at {self._settings.url}") from None
            raise _UnreadableDocumentError from None

    def _bulk(
        self,
        index_name: str,
        actions: Sequence[bytes],
        *,
        max_reply_bytes: int | None = None,
        deadline: float | None = None,
    ) -> bytes:
        return self._connection.request(
            "POST",
            _path(index_name, "_bulk"),
            b"".join(actions),
            action="update",
            max_reply_bytes=max_reply_bytes,
            deadline=deadline,
        )


class _UnreadableDocumentError(Exception):
    """A document in the reply is not standard JSON. An index takes comments, for one, and hands them back."""


def _path(index_name: str, call: str) -> str:
    return f"/{quote(index_name, safe='')}/{call}"
