"""The role behind `subtone worker --task change`."""

import asyncio
from collections.abc import Sequence

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import CHANGE
from subtone_workers.change.task import Change, Placed, Stories
from subtone_workers.inputs.configured import decoder_for
from subtone_workers.inputs.dates import now
from subtone_workers.labeling.labeler import label_events
from subtone_workers.streaming.dead_letters import Outgoing
from subtone_workers.streaming.keyed import KeyedRole
from subtone_workers.streaming.merge import Routed
from subtone_workers.streaming.outputs import Outputs
from subtone_workers.streaming.record import Record
from subtone_workers.streaming.role import default_group

_decode = msgspec.msgpack.Decoder(tuple[Outgoing, Placed]).decode


class ChangeWorker(KeyedRole[Stories]):
    group = default_group("worker", CHANGE)
    # Tagging takes about a tenth of a second an article, and a batch must end well within a rebalance's time.
    most_records = 64

    def __init__(self, settings: Settings) -> None:
        topics = settings.topics
        super().__init__(
            settings, Stories, source=topics.articles_raw, by_key=topics.by_issue, sink=topics.articles_labeled
        )
        self._change, self._decoder = Change(settings), decoder_for("article", settings)
        self._outputs = Outputs(settings, self.registry)

    async def route(self, records: Sequence[Record]) -> list[list[tuple[str, bytes]] | BadRecordError]:
        return await asyncio.to_thread(lambda: [self._route(record) for record in records])

    def _route(self, record: Record) -> list[tuple[str, bytes]] | BadRecordError:
        decoded = None if record.value is None else self._decoder.attempt(record.value, record.key)
        outcome = label_events([], [decoded], "")[0] if isinstance(decoded, tuple) else decoded
        outputs, _, rejects = self._outputs.prepare([record], [outcome])
        if rejects:
            return rejects[0][1]
        # A tombstone travels too, so that it does not overtake the label before it.
        try:
            placed = next(self._change.place([decoded[0]])) if isinstance(decoded, tuple) else Placed()
        except Exception as error:
            return BadRecordError("model_error", f"tagging this record raised {type(error).__name__}")
        return [(placed.issue, msgspec.msgpack.encode((outputs[0], placed)))]

    def apply(self, state: Stories, items: Sequence[Routed], second: int) -> tuple[list[Outgoing], bool]:
        outputs, published, at = [], [], now()
        for (key, value, headers), placed in (_decode(each.item) for each in items):
            if value is not None:
                event = msgspec.json.decode(value, type=LabeledEvent)
                event.labels, event.labeled_at = {CHANGE: self._change.judge(state, event.id, placed)}, at
                published.append(event)
            outputs.append((key, value and msgspec.json.encode(event), headers))
        self._outputs.count([CHANGE], published)
        return outputs, bool(items)
