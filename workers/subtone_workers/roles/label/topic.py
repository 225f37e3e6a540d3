"""Decodes and labels the records of one input topic, as many in each turn as there is time for."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.labeling import Runners, label_events
from subtone_workers.core.records.framing import values_of
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import decode_records
from subtone_workers.core.text.batch import IsOverdue
from subtone_workers.roles.label.outputs import RecordOutcome
from subtone_workers.roles.label.pacing import Pace, TurnLength


@dataclass(frozen=True)
class LabeledRecords:
    """Records, with what each was decoded to and what became of it."""

    records: Sequence[Record]
    originals: Sequence[object]
    """Their values, out of any schema registry's frame."""
    decoded: Sequence[object]
    outcomes: Sequence[RecordOutcome]

    def part(self, rows: slice) -> Self:
        return type(self)(self.records[rows], self.originals[rows], self.decoded[rows], self.outcomes[rows])


class TopicLabeler:
    def __init__(self, kind: Kind, decoder: EventDecoder) -> None:
        self.kind = kind
        self.decoder = decoder
        self.last_turn_at = -math.inf
        self._pace = Pace()

    def label_some(self, runners: Runners, records: Sequence[Record], length: TurnLength) -> LabeledRecords:
        """Label the first records, and at least one."""
        self.last_turn_at = time.monotonic()
        labeled_at = now()
        originals: list[Any] = []
        decoded: list[Any] = []
        outcomes: list[Any] = []

        def label_step(rows: slice, is_overdue: IsOverdue) -> int:
            step_records = records[rows]
            step_originals = values_of(step_records, self.decoder.unframe)
            step_decoded = decode_records(self.decoder, step_records, step_originals)
            step_outcomes = label_events(runners, step_decoded, labeled_at, is_overdue=is_overdue)
            del step_originals[len(step_outcomes) :]
            del step_decoded[len(step_outcomes) :]
            originals.extend(step_originals)
            decoded.extend(step_decoded)
            outcomes.extend(step_outcomes)
            return len(step_outcomes)

        self._pace.follow(runners)
        self._pace.take_turn(records, label_step, length)
        return LabeledRecords(records[: len(outcomes)], originals, decoded, outcomes)
