"""The Python API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import KINDS, Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings, load_settings
from subtone_workers.inputs.dates import now
from subtone_workers.inputs.decoder import Decoded, EventDecoder
from subtone_workers.inputs.files import read_events
from subtone_workers.labeling.labeler import label_events
from subtone_workers.models.serving import live_models
from subtone_workers.models.store import ModelStore

P = TypeVar("P")
_BATCH_EVENTS = 2048
_BATCH_CHARACTERS = 2**22


class Labeler:
    """Labels events of one kind, with the models that were live when it was made.

    Without `tasks`, every default task of the kind runs.
    """

    def __init__(self, kind: Kind, tasks: Sequence[str] | None = None, *, settings: Settings | None = None) -> None:
        if kind not in KINDS:
            raise SubtoneError(f"there is no kind {kind!r}; the kinds are {', '.join(KINDS)}")
        settings = settings or load_settings()
        names = [tasks] if isinstance(tasks, str) else tasks
        self.models = live_models(ModelStore(settings.model_store_location), names, kind)
        self._decoder = EventDecoder(kind, settings.input.get(kind))

    def label(self, records: Iterable[Mapping[str, Any] | bytes]) -> list[LabeledEvent]:
        """Label mappings or JSON bytes, in order. A bad record raises `BadRecordError`, which gives its index."""
        if isinstance(records, Mapping | str | bytes):
            raise TypeError('label takes a list of records, such as [{"title": "..."}]')
        labeled = []
        for index, outcome in self._stream(enumerate(map(self._decoder.attempt, records))):
            if isinstance(outcome, BadRecordError):
                raise BadRecordError(outcome.reason, f"record {index}: {outcome}")
            labeled.append(outcome)
        return labeled

    def label_file(self, path: Path | str) -> Iterator[tuple[str, LabeledEvent | BadRecordError]]:
        """Yield each record's position, with its labeled event or the reason why it has none."""
        return self._stream(read_events(Path(path), self._decoder))

    def _stream(
        self, items: Iterable[tuple[P, Decoded | BadRecordError]]
    ) -> Iterator[tuple[P, LabeledEvent | BadRecordError]]:
        batch: list[tuple[P, Decoded | BadRecordError]] = []
        characters = 0
        try:
            for item in items:
                batch.append(item)
                characters += 0 if isinstance(item[1], BadRecordError) else len(item[1][0].body or "")
                if len(batch) == _BATCH_EVENTS or characters > _BATCH_CHARACTERS:
                    yield from self._label_batch(batch)
                    batch, characters = [], 0
        except SubtoneError:
            # A file that breaks off still gives the labels of what came before.
            yield from self._label_batch(batch)
            raise
        yield from self._label_batch(batch)

    def _label_batch(
        self, batch: Sequence[tuple[P, Decoded | BadRecordError]]
    ) -> list[tuple[P, LabeledEvent | BadRecordError]]:
        labeled = iter(label_events(self.models, [each for _, each in batch if isinstance(each, tuple)], now()))
        return [(position, next(labeled) if isinstance(each, tuple) else each) for position, each in batch]
