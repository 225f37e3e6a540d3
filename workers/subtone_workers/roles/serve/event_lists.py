"""`/v1/label`: a JSON list of events in, and the list of labeled events out."""

from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.decoding.parsing import is_utf8, not_utf8, parse_json
from subtone_workers.roles.serve.calls import Decoders
from subtone_workers.roles.serve.replies import Reply, RequestError, check_event_count, json_reply

_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(slots=True)
class LabelCall:
    body: bytes
    max_events: int

    def read(self, decoders: Decoders) -> Sequence[Decoded | BadRecordError]:
        return decoders.of_events.decode_batch(self._records())

    def write(self, labeled: Sequence[LabeledEvent]) -> Reply:
        return json_reply(labeled)

    def _records(self) -> list[Any]:
        """Return each event's own bytes where possible, as a worker would get them."""
        try:
            parts = _split_list(self.body)
        except (ValueError, RecursionError):
            return self._leniently_parsed_records()
        check_event_count(len(parts), self.max_events)
        return list(map(bytes, parts))

    def _leniently_parsed_records(self) -> list[Any]:
        try:
            if not is_utf8(self.body):
                raise not_utf8()
            records = parse_json(self.body)
        except BadRecordError as error:
            message = str(error).replace("the record", "the body")
            raise RequestError(HTTPStatus.BAD_REQUEST, error.reason, message) from None
        if not isinstance(records, list):
            message = "the body must be a JSON list of events; put even a single one in [ ]"
            raise RequestError(HTTPStatus.BAD_REQUEST, "not_a_list", message)
        check_event_count(len(records), self.max_events)
        return records
