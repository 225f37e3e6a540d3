"""The role behind `subtone worker --task change`."""

import asyncio
from collections.abc import Callable, Sequence

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import CHANGE
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.labeling import label_events
from subtone_workers.core.records.record import Outgoing, Record
from subtone_workers.core.records.tombstones import Tombstone, decode_records
from subtone_workers.core.runners.change.runner import Change, Placed, Stories
from subtone_workers.roles.label.outputs import Outputs
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.loop.role import default_group
from subtone_workers.runtime.state.keyed import Item, KeyedRole
from subtone_workers.runtime.state.merge import Routed

_decode = msgspec.msgpack.Decoder(tuple[Outgoing, Placed]).decode


class ChangeWorker(KeyedRole[Stories]):
    # Tagging takes about a tenth of a second an article, and a batch must end well within a rebalance's time.
    most_records = 64
    # Every process tags, and one judges, which costs far less. So an edit that changes an article's issue, or a
    # tombstone, which has none, cannot overtake the label before it.
    most_shares = 1

    def __init__(self, settings: Settings) -> None:
        topics = settings.topics
        group = default_group("worker", CHANGE)
        super().__init__(
            settings, group, Stories, source=topics.articles_raw, by_key=topics.by_issue, sink=topics.articles_labeled
        )
        self._change = Change(settings)
        self._decoder = decoder_for("article", settings)
        self._outputs = Outputs(settings, self.registry)

    async def route(self, records: Sequence[Record]) -> list[Item | BadRecordError]:
        decoded = decode_records(self._decoder, records)
        self._outputs.count_dropped(records[0].topic, self._decoder)
        return await asyncio.to_thread(lambda: list(map(self._route, records, decoded)))

    def _route(self, record: Record, decoded: Decoded | Tombstone | BadRecordError) -> Item | BadRecordError:
        outcome = label_events([], [decoded], "")[0] if isinstance(decoded, tuple) else decoded
        prepared = self._outputs.prepare([record], [outcome])
        if prepared.rejects:
            return prepared.rejects[0][1]
        try:
            placed = next(self._change.place([decoded[0]])) if isinstance(decoded, tuple) else Placed()
        except Exception as error:
            return BadRecordError("model_error", f"tagging this record raised {type(error).__name__}")
        return Item(placed.issue, msgspec.msgpack.encode((prepared.outputs[0], placed)))

    def regroup(self, states: Sequence[Stories], is_ours: Callable[[str], bool]) -> Stories:
        return Stories({issue: story for each in states for issue, story in each.by_issue.items() if is_ours(issue)})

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
