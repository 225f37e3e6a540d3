"""Labels a table a part at a time, from columns to columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event
from subtone_workers.core.decoding.column_decoder import Cells, ColumnDecoder, DecodedRows
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.labeling import Runners, run_runners
from subtone_workers.runtime.files.columns import name_columns
from subtone_workers.runtime.tables.choosing import source_of
from subtone_workers.runtime.tables.results import ResultColumns
from subtone_workers.runtime.tables.source import SeriesSource, Source, TableSource

ROWS_AT_ONCE = 8192
"""Only so many rows are Python objects at any time, unless a task compares rows with one another."""


class TableLabeler:
    def __init__(self, runners: Runners, decoder: EventDecoder) -> None:
        self._runners = runners
        self._paths = decoder.paths
        self._keeps_state = any(runner.keeps_state for runner in runners)
        self._decoder = ColumnDecoder(decoder, needs_whole_events=self._keeps_state)
        self._results = ResultColumns([runner.manifest for runner in runners])
        self.schema = self._results.schema

    def label(self, table: Any, keep: Sequence[str], *, marks_errors: bool) -> Any:
        source = source_of(table)
        self._check_kept_columns(source, keep)
        batches = []
        first_row = 0
        for decoded in self._decode(source):
            batches.append(self._label_rows(decoded, first_row, marks_errors))
            first_row += len(decoded)
        return source.wrap(pa.Table.from_batches(batches), keep)

    def _check_kept_columns(self, source: Source, keep: Sequence[str]) -> None:
        for name in keep:
            if source.keepable_names().count(name) != 1:
                raise SubtoneError(f"cannot keep `{name}`: the table has no such column, or several")
            if name in self.schema.names or keep.count(name) > 1:
                raise SubtoneError(f"cannot keep `{name}`: the result would have two columns of that name")

    def _decode(self, source: Source) -> Iterator[DecodedRows]:
        if isinstance(source, SeriesSource):
            for rows in self._parts(source.row_count):
                yield self._decoder.decode_values(source.values(rows))
            return

        assert isinstance(source, TableSource)
        name_by_position = self._columns_to_read(source)
        for rows in self._parts(source.row_count):
            cells = Cells(rows.stop - rows.start)
            for position, name in name_by_position.items():
                source.read(position, rows, cells, name, is_id=name == self._paths.id)
            yield self._decoder.decode(cells)

    def _columns_to_read(self, source: TableSource) -> dict[int, str]:
        names = name_columns(source.names, self._paths)
        names_with_text = [name for position, name in enumerate(names) if source.may_hold_text(position)]
        wanted = self._decoder.columns_to_read(names, names_with_text)
        return {position: name for position, name in enumerate(names) if name in wanted}

    def _parts(self, row_count: int) -> list[slice]:
        """An empty table has one part too, so that its result has the usual columns."""
        if self._keeps_state or not row_count:
            return [slice(0, row_count)]
        return [slice(start, min(start + ROWS_AT_ONCE, row_count)) for start in range(0, row_count, ROWS_AT_ONCE)]

    def _label_rows(self, decoded: DecodedRows, first_row: int, marks_errors: bool) -> pa.RecordBatch:
        errors = {row: outcome for row, outcome in enumerate(decoded) if isinstance(outcome, BadRecordError)}
        events = _events_in(decoded, errors)
        findings = run_runners(self._runners, events)
        if findings.errors:
            rows_of_events = [row for row in range(len(decoded)) if row not in errors]
            errors |= {rows_of_events[place]: error for place, error in findings.errors.items()}
            events = _events_in(decoded, errors)
        if errors and not marks_errors:
            row = min(errors)
            raise BadRecordError(errors[row].reason, f"row {first_row + row}: {errors[row]}")

        results_by_task = {}
        for runner, its_findings in zip(self._runners, findings.by_runner, strict=True):
            results_by_task[runner.task] = runner.judge(events, its_findings)
        return self._results.batch(results_by_task, errors, len(decoded))


def _events_in(decoded: list[Any], errors: dict[int, BadRecordError]) -> list[Event]:
    if not errors:
        return decoded
    return [event for row, event in enumerate(decoded) if row not in errors]
