"""The worker of a task that judges each event against earlier ones, such as `change`.

Every process reads events, which is the costly step. One judges them, in their order of arrival, which costs far less.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Generic

import msgspec

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.labeling import label_events, run_runners
from subtone_workers.core.records.framing import values_of
from subtone_workers.core.records.labeled import labeled_json
from subtone_workers.core.records.record import Outgoing, Record
from subtone_workers.core.records.tombstones import Tombstone, decode_records
from subtone_workers.core.runners.base import Finding, State, StatefulRunner
from subtone_workers.roles.label.outputs import OutputEncoder
from subtone_workers.roles.label.routes import Router
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.label_metrics import LabelMetrics
from subtone_workers.runtime.loop.missing_paths import MissingPathCheck
from subtone_workers.runtime.models.serving import kind_of_model
from subtone_workers.runtime.state.keyed import Applied, Item, KeyedRole
from subtone_workers.runtime.state.merge import Routed


class _Unjudged(msgspec.Struct, Generic[Finding], array_like=True):
    """An output that still lacks its result, on its way to the judge. A tombstone has no finding.

    This is a stored format: it waits in the repartition topic and in snapshots, so its fields must stay as they are.
    """

    output: Outgoing
    finding: Finding | None


class StatefulWorker(KeyedRole[State]):
    # With one judge, an edit that changes an event's key, or a tombstone, which has none, cannot overtake the label
    # before it.
    max_shards = 1

    def __init__(self, settings: Settings, group: str, runner: StatefulRunner[Any, State]) -> None:
        kind = kind_of_model(settings, runner.manifest)
        if len(kind.topics) > 1:
            raise SubtoneError(f"{runner.task} puts the events of one topic in order, and {kind.name}s have several")
        super().__init__(
            settings, group, runner.state_type, source=kind.topics[0], by_key=settings.topics.by_issue, sink=kind.output
        )
        self.max_records = runner.largest_block
        self._runner = runner
        self._decoder = decoder_for(kind, settings)
        self._encoder = OutputEncoder(settings.carry_headers, kind.enrich)
        self._router = Router(kind, [runner])
        self._path_check = MissingPathCheck(kind.topics[0], self._decoder)
        self._metrics = LabelMetrics(self.registry)
        self._unjudged_decoder = msgspec.msgpack.Decoder(_Unjudged[runner.finding_type])  # type: ignore[name-defined]

    async def route(self, records: Sequence[Record]) -> list[Item | BadRecordError]:
        originals = values_of(records, self._decoder.unframe)
        decoded = decode_records(self._decoder, records, originals)
        self._metrics.count_dropped_fields(records[0].topic, self._decoder)
        self._path_check.count_events(sum(isinstance(outcome, tuple) for outcome in decoded))
        # In a thread, so that health checks and commits go on.
        return await asyncio.to_thread(lambda: list(map(self._read, records, originals, decoded)))

    def apply(self, state: State, items: Sequence[Routed], second: int) -> Applied:
        labeled_at = now()
        outputs: list[Outgoing] = []
        published = []
        for routed in items:
            unjudged = self._unjudged_decoder.decode(routed.item)
            output = unjudged.output
            _, value, headers = output
            if value is not None:
                # Fill in what `_encode_without_result` left open. A tombstone has no value, and passes as it is.
                event = decode_labeled(labeled_json(value, headers))
                event.labels = {self._runner.task: self._runner.judge_next(state, event.id, unjudged.finding)}
                event.labeled_at = labeled_at
                published.append(event)
                output = self._encoder.with_event(output, event)
            outputs.append(output)
        copies = self._router.copies(outputs, published)
        self._metrics.count_copies(self._decoder.kind.name, copies)
        self._metrics.count_labels(self._runner.task, published)
        return Applied(outputs, state_changed=bool(items), copies=copies)

    def regroup(self, states: Sequence[State], is_ours: Callable[[str], bool]) -> State:
        return self._runner.regroup(states, is_ours)

    def _read(
        self, record: Record, original: Any, decoded: Decoded | Tombstone | BadRecordError
    ) -> Item | BadRecordError:
        output = self._encode_without_result(record, original, decoded)
        if isinstance(output, BadRecordError):
            return output
        if not isinstance(decoded, tuple):  # It is no event, so it is a tombstone.
            return Item("", msgspec.msgpack.encode(_Unjudged(output, None)))

        event, _ = decoded
        findings = run_runners([self._runner], [event])
        if findings.errors:
            return findings.errors[0]
        finding = findings.by_runner[0][0]
        return Item(self._runner.key_of(finding), msgspec.msgpack.encode(_Unjudged(output, finding)))

    def _encode_without_result(
        self, record: Record, original: Any, decoded: Decoded | Tombstone | BadRecordError
    ) -> Outgoing | BadRecordError:
        """Encode the whole output except for its result and time, which `apply` fills in.

        The judge never sees the input record. So the output's key, headers and source are settled here, and its size is
        checked while the record can still be set aside.
        """
        # With no runners, this only echoes the event's own fields.
        without_result = label_events([], [decoded], labeled_at="")
        batch = self._encoder.encode([record], [original], without_result)
        if batch.rejects:
            _, error = batch.rejects[0]
            return error
        return batch.outputs[0]
