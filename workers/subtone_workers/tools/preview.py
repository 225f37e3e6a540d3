"""Shows what a worker would publish for a file's records, with no Kafka."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.labeling import label_events
from subtone_workers.core.records.record import Record
from subtone_workers.roles.label.outputs import OutputEncoder
from subtone_workers.roles.label.routes import RoutedModelLoader, Router
from subtone_workers.runtime.files.reading import read_batches
from subtone_workers.runtime.files.records import FileBatch
from subtone_workers.runtime.models.serving import choose_kind
from subtone_workers.tools.publish import json_value


class Preview:
    """Takes a file as if it were all that the kind's first topic holds."""

    def __init__(self, settings: Settings, kind_name: str | None, tasks: Sequence[str] | None) -> None:
        self._kind = choose_kind(settings, kind_name, tasks)
        loader = RoutedModelLoader(settings)
        self._runners = loader.load_for_kind(self._kind, tasks)
        loader.check_routed_tasks(self._kind)
        self._encoder = OutputEncoder(settings.carry_headers, self._kind.enrich)
        self._router = Router(self._kind, self._runners)
        self.count_by_topic = Counter({self._kind.output: 0})

    def outputs(self, path: Path, report_bad: Callable[[str, Exception], None]) -> Iterator[bytes]:
        """Yield the values of the output topic, and count those of each topic."""
        needs_whole_file = any(runner.keeps_state for runner in self._runners)
        first_offset = 0
        for batch in read_batches(path, EventDecoder(self._kind), whole=needs_whole_file):
            records = self._records_of(batch, first_offset)
            outcomes = label_events(self._runners, batch.decoded, now())
            encoded = self._encoder.encode(records, [record.value for record in records], outcomes)
            for record, error in encoded.rejects:
                report_bad(batch.positions[record.offset - first_offset], error)

            self.count_by_topic[self._kind.output] += len(encoded.outputs)
            for topic, copies in self._router.copies(encoded.outputs, encoded.published).items():
                self.count_by_topic[topic] += len(copies)
            for _, value, _ in encoded.outputs:
                yield value or b""
            first_offset += len(records)

    def _records_of(self, batch: FileBatch, first_offset: int) -> list[Record]:
        topic = self._kind.topics[0]
        records = []
        for offset, (record, decoded) in enumerate(zip(batch.records, batch.decoded, strict=True), first_offset):
            value = None if isinstance(decoded, Exception) else json_value(record)
            records.append(Record(topic, partition=0, offset=offset, timestamp=0, key=None, value=value))
        return records
