"""Talks to the index, and sorts its answers by what to do next. Needs the `index` extra."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from opensearchpy import OpenSearch, exceptions

from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_schemas.readers import IndexSettings
from subtone_workers.index.updates import Update, bulk_body, field_types, mapping

_UPDATES_A_REQUEST = 1000
_PASSING = {408, 409, 429}
_AWAY = {"cluster_block_exception", "index_closed_exception", "index_not_found_exception"}
_HINTS = {
    400: "; the index may use that field already, and [index] field names another",
    401: "; check [index] username and password",
}
_WANTED = "items.*.status,items.*.result,items.*.error.type"


class Answer(NamedTuple):
    """`cause` is the type of the index's error. Its reason may quote the document."""

    outcome: Literal["updated", "unchanged", "missing", "busy", "refused"]
    cause: str = ""


class IndexClient:
    def __init__(self, settings: IndexSettings, name: str) -> None:
        self._settings, self._name = settings, name
        tls: dict[str, Any] = {"ssl_context": settings.ssl_context()} if settings.url.startswith("https") else {}
        # It would log the bodies of failed requests.
        logging.getLogger("opensearch").setLevel(logging.CRITICAL)
        self._client = OpenSearch(settings.url, http_auth=settings.login, timeout=15, max_retries=0, **tls)

    def check(self) -> None:
        """Raise if the index cannot be reached, or is not there."""
        self._prepare([])

    def send(self, updates: Sequence[Update]) -> list[Answer]:
        if updates:
            self._prepare(updates)
        answers = []
        for start in range(0, len(updates), _UPDATES_A_REQUEST):
            body = bulk_body(updates[start : start + _UPDATES_A_REQUEST], self._settings)
            with self._explaining("update"):
                items = self._client.bulk(body=body, index=self._name, filter_path=_WANTED)["items"]
            answers += [self._answer(item["update"]) for item in items]
        return answers

    def _prepare(self, updates: Sequence[Update]) -> None:
        # Asked each time: an update would create a missing index, and an alias may move to one without our mapping.
        wanted = field_types(updates, self._settings.field)
        with self._explaining("read the mapping of"):
            found = self._client.indices.get_field_mapping(fields=f"{self._settings.field}.*", index=self._name)
        if self._settings.put_mapping and any(wanted.items() - _types(each).items() for each in found.values()):
            with self._explaining(f"map `{self._settings.field}` in"):
                self._client.indices.put_mapping(body=mapping(wanted), index=self._name)

    def _answer(self, item: dict[str, Any]) -> Answer:
        status, cause = item["status"], item.get("error", {}).get("type", "")
        if status < 300:
            return Answer("unchanged" if item.get("result") == "noop" else "updated")
        if cause == "document_missing_exception":
            return Answer("missing", cause)
        if status in _PASSING or status >= 500 or cause in _AWAY:
            return Answer("busy", cause)
        if status in (401, 403):
            raise SubtoneError(f"this login may not update the index {self._name} ({cause})")
        return Answer("refused", cause)

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        failure = f"cannot {action} the index {self._name} at {self._settings.url}"
        try:
            yield
        except exceptions.SSLError as error:
            raise SubtoneError(f"{failure}: TLS failed; check [index] ca_file and cert_file ({error.info})") from None
        except exceptions.ConnectionError as error:
            raise TryAgainError(f"{failure}: {type(error.info).__name__}") from None
        except exceptions.TransportError as error:
            status, cause = int(error.status_code), str(error.error)[:80]
            if status in _PASSING or status >= 500 or cause in _AWAY:
                raise TryAgainError(f"{failure}: HTTP {status} {cause}") from None
            hint = _HINTS.get(status, "") if status != 400 or action.startswith("map") else ""
            raise SubtoneError(f"{failure}: HTTP {status} {cause}{hint}") from None


def _types(index: dict[str, Any]) -> dict[str, str]:
    return {name: each.get("type") for name, field in index["mappings"].items() for each in field["mapping"].values()}
