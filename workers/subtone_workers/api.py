"""The Python API."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.loading import load_settings
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import Effort
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.plain_texts import as_records, is_data_frame
from subtone_workers.core.labeling import ProgressCallback, label_events
from subtone_workers.runtime.files.reading import read_batches
from subtone_workers.runtime.models.portable import LoadedModels, PortableModels, load_portable
from subtone_workers.runtime.models.serving import choose_kind
from subtone_workers.runtime.tuning import keep_freed_arrays

if TYPE_CHECKING:
    import pyarrow as pa

    from subtone_workers.runtime.tables.labeler import TableLabeler

log = logging.getLogger(__name__)
Outcome = LabeledEvent | BadRecordError
OnErrors = Literal["raise", "mark"]


class LabeledBatch(NamedTuple):
    positions: list[str]
    """Where each record stands in its file, such as `line 7`."""
    outcomes: Sequence[Outcome]


class Labeler:
    """Labels events of one kind, with the models that were live when it was made.

    Args:
        kind: `article`, `question`, `post`, `text`, or a kind of your own from `[kinds]`. Default: that of the tasks.
        tasks: The tasks to run. Default: the kind's own.
        effort: `fast`, `auto` or `best`, for every task. Default: as the settings say.
        settings: Default: those of `subtone.toml` and the `SUBTONE_*` variables.

    Example:
        >>> labeler = Labeler(tasks=["intent"])
        >>> (event,) = labeler.label([{"id": "q1", "title": "Do you think cats secretly judge us?"}])
        >>> event.labels["intent"].label
        'conversational'

    For a task that compares an event with earlier ones, such as `change`, each call or file is a stream of its own.

    A pickle of it holds its models, and needs neither the model store nor the settings. It holds no login.
    """

    def __init__(
        self,
        kind: str | None = None,
        tasks: Sequence[str] | None = None,
        *,
        effort: Effort | None = None,
        settings: Settings | None = None,
    ) -> None:
        if settings is None:
            settings = load_settings()
        if isinstance(tasks, str):
            tasks = [tasks]
        settings = settings.with_effort(effort)
        resolved_kind = choose_kind(settings, kind, tasks)
        self._start(load_portable(settings, resolved_kind, tasks))

    def __getstate__(self) -> PortableModels:
        return self._portable

    def __setstate__(self, portable: PortableModels) -> None:
        self._start(LoadedModels(portable.open(), portable))

    def _start(self, models: LoadedModels) -> None:
        self._runners = models.runners
        self._portable = models.portable
        self._decoder = EventDecoder(models.portable.kind)
        self._fields_warned_of: set[str] = set()
        keep_freed_arrays()

    @property
    def schema(self) -> "pa.Schema":
        """The columns that `label_table` gives, whatever the data.

        Example:
            >>> Labeler(tasks=["intent"]).schema.names[:5]
            ['intent_label', 'intent_score', 'intent_scores', 'intent_abstained', 'intent_model']
        """
        return self._table_labeler.schema

    @property
    def dropped(self) -> Mapping[str, int]:
        """By field, how many of the records given to `label` or `label_table` held a value that could not be used.

        Example:
            >>> labeler = Labeler("article", ["hyperpartisan"])
            >>> _ = labeler.label([{"title": "Council approves the new budget", "published_at": "last week"}])
            >>> dict(labeler.dropped)
            {'published_at': 1}
        """
        return self._decoder.dropped

    def label(self, records: Iterable[Mapping[str, Any] | bytes | str]) -> list[LabeledEvent]:
        """Label mappings, JSON or plain strings, in order. A call has a fixed cost, so give it many records.

        Raises:
            BadRecordError: A record cannot be labeled. The message gives its index.

        Example:
            >>> events = Labeler("question").label([b'{"id": "q1", "title": "How do I reset my router?"}'])
            >>> list(events[0].labels)
            ['intent', 'subjectivity']
        """
        if isinstance(records, Mapping | str | bytes):
            raise TypeError('label takes a list of records, such as [{"title": "..."}]')
        if is_data_frame(records):
            raise TypeError("label takes a list of records; for a table, call label_table")
        decoded = self._decoder.decode_batch(as_records(records, self._decoder.kind))
        self._warn_of_dropped_fields()
        outcomes: list[Any] = list(label_events(self._runners, decoded, now()))
        # Comparing types in one call spares a good batch the loop.
        if set(map(type, outcomes)) - {LabeledEvent}:
            _raise_first_error(outcomes)
        return outcomes

    def label_table(self, table: Any, *, keep: Sequence[str] = (), errors: OnErrors = "raise") -> Any:
        """Return a table of the same library with the columns of `schema`, and a row for each row, in order.

        Args:
            table: A table or a column of pandas, Polars or Arrow. A list of strings or records gives an Arrow table.
            keep: Columns of the table to copy into the result, before the others.
            errors: With `mark`, a bad row has its reason under `error`, and null for its results.

        Raises:
            BadRecordError: A row cannot be labeled. The message gives its place, counted from 0.

        Example:
            >>> results = Labeler(tasks=["intent"]).label_table(["How do I reset my router?", ""], errors="mark")
            >>> results.select(["intent_label", "error"]).to_pydict()
            {'intent_label': ['informational', None], 'error': [None, 'no_text']}
        """
        if errors not in get_args(OnErrors):
            raise ValueError(f'errors is "raise" or "mark", not {errors!r}')
        if isinstance(keep, str):
            keep = [keep]
        results = self._table_labeler.label(table, list(keep), marks_errors=errors == "mark")
        self._warn_of_dropped_fields()
        return results

    def label_file(self, path: Path | str) -> Iterator[tuple[str, Outcome]]:
        """Yield each record's position, with its labeled event or the reason why it has none.

        Example:
            >>> _ = Path("questions.csv").write_text("id,title\\nq1,How do I reset my router?\\n")
            >>> for position, outcome in Labeler("question", ["intent"]).label_file("questions.csv"):
            ...     print(position, outcome.labels["intent"].label)
            line 2 informational
        """
        for batch in self.label_batches(path):
            yield from zip(batch.positions, batch.outcomes, strict=True)

    def label_batches(self, path: Path | str, progress: ProgressCallback | None = None) -> Iterator[LabeledBatch]:
        """As `label_file`, many records at a time. `progress` is told how many more events have been read."""
        needs_whole_file = any(runner.keeps_state for runner in self._runners)
        for batch in read_batches(Path(path), self._decoder, whole=needs_whole_file):
            outcomes = label_events(self._runners, batch.decoded, now(), progress=progress)
            yield LabeledBatch(batch.positions, outcomes)

    @cached_property
    def _table_labeler(self) -> "TableLabeler":
        # Imported late, so that `subtone label` does not wait for it.
        from subtone_workers.runtime.tables.labeler import TableLabeler

        return TableLabeler(self._runners, self._decoder)

    def _warn_of_dropped_fields(self) -> None:
        for name, why in self._decoder.fields.why_dropped.items():
            if name not in self._fields_warned_of:
                self._fields_warned_of.add(name)
                log.warning("A record %s. Such values are left out, and counted in `Labeler.dropped`", why)


def _raise_first_error(outcomes: Sequence[Outcome]) -> None:
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, BadRecordError):
            raise BadRecordError(outcome.reason, f"record {index}: {outcome}")
