"""The Python API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import KINDS, Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings, load_settings
from subtone_schemas.tasks import CHANGE
from subtone_workers.change.task import Change
from subtone_workers.inputs.dates import now
from subtone_workers.inputs.decoder import Decoded, EventDecoder
from subtone_workers.inputs.files import read_events
from subtone_workers.labeling.labeler import in_place, label_events
from subtone_workers.models.serving import live_models
from subtone_workers.models.store import ModelStore
from subtone_workers.progress import progress_of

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
        with_models = [name for name in names or () if name != CHANGE]
        only_change = names and not with_models
        self.models = [] if only_change else live_models(ModelStore(settings.model_store_location), with_models, kind)
        self._change = None
        if CHANGE in (names or ()):
            if kind != "article":
                raise SubtoneError(f"the task {CHANGE} labels articles, not {kind}s")
            self._change = Change(settings)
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
        if self._change:
            yield from self._label_as_one_story(self._change, list(items))
            return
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
        decoded = [each for _, each in batch]
        outcomes = label_events(self.models, [each for each in decoded if isinstance(each, tuple)], now())
        return list(zip((position for position, _ in batch), in_place(decoded, outcomes), strict=True))

    def _label_as_one_story(
        self, change: Change, items: Sequence[tuple[P, Decoded | BadRecordError]]
    ) -> list[tuple[P, LabeledEvent | BadRecordError]]:
        """`change` needs the articles in order of time, so all are read before any is labeled."""
        outcomes = self._label_batch(items)
        articles = [each[0] for _, each in items if isinstance(each, tuple)]
        results = iter(change.judge_all(articles, list(progress_of(change.place(articles), "Tagged"))))
        for (_, decoded), (_, outcome) in zip(items, outcomes, strict=True):
            if isinstance(decoded, tuple) and (result := next(results)) and isinstance(outcome, LabeledEvent):
                outcome.labels[CHANGE] = result
        return outcomes
