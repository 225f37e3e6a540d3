"""The Python API."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import KINDS, Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings, load_settings
from subtone_schemas.tasks import CHANGE
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder
from subtone_workers.core.labeling import in_place, label_events
from subtone_workers.core.runners.change.runner import Change
from subtone_workers.runtime.files.reading import read_batches
from subtone_workers.runtime.models.serving import live_models
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.runtime.progress import progress_of

log = logging.getLogger(__name__)


class Labeler:
    """Labels events of one kind, with the models that were live when it was made.

    Without `tasks`, every default task of the kind runs. For `change`, each call or file is a stream of its own.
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
        self._warned_of: set[str] = set()

    @property
    def dropped(self) -> Mapping[str, int]:
        """By field, how many of the records given to `label` held a value that could not be used."""
        return self._decoder.dropped

    def label(self, records: Iterable[Mapping[str, Any] | bytes]) -> list[LabeledEvent]:
        """Label mappings or JSON bytes, in order. A bad record raises `BadRecordError`, which gives its index."""
        if isinstance(records, Mapping | str | bytes):
            raise TypeError('label takes a list of records, such as [{"title": "..."}]')
        decoded = self._decoder.attempt_all(records)
        self._warn_of_drops()
        labeled: list[Any] = list(self._label_all(decoded))
        if set(map(type, labeled)) - {LabeledEvent}:
            index, error = next(each for each in enumerate(labeled) if isinstance(each[1], BadRecordError))
            raise BadRecordError(error.reason, f"record {index}: {error}")
        return labeled

    def label_file(self, path: Path | str) -> Iterator[tuple[str, LabeledEvent | BadRecordError]]:
        """Yield each record's position, with its labeled event or the reason why it has none."""
        for positions, outcomes in self.label_batches(path):
            yield from zip(positions, outcomes, strict=True)

    def label_batches(self, path: Path | str) -> Iterator[tuple[list[str], Sequence[LabeledEvent | BadRecordError]]]:
        """As `label_file`, many at a time."""
        for batch in read_batches(Path(path), self._decoder, whole=self._change is not None):
            yield batch.positions, self._label_all(batch.decoded)

    def _warn_of_drops(self) -> None:
        for name, why in self._decoder.fields.why_dropped.items():
            if name not in self._warned_of:
                self._warned_of.add(name)
                log.warning("A record %s. Such values are left out, and counted in `Labeler.dropped`", why)

    def _label_all(self, decoded: Sequence[Decoded | BadRecordError]) -> Sequence[LabeledEvent | BadRecordError]:
        events = [each for each in decoded if type(each) is tuple]
        outcomes = label_events(self.models, events, now())
        if self._change:
            articles = [event for event, _ in events]
            results = self._change.judge_all(articles, list(progress_of(self._change.place(articles), "Tagged")))
            for outcome, result in zip(outcomes, results, strict=True):
                if isinstance(outcome, LabeledEvent):
                    outcome.labels[CHANGE] = result
        return in_place(decoded, outcomes)
