"""The columns of a labeled table. They follow from the manifests alone, so they are known before any data."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np
import pyarrow as pa

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import Result
from subtone_schemas.manifest import Manifest
from subtone_workers.runtime.tables.arrays import array_of, from_numpy

_SPAN = pa.list_(pa.int64())
_NUMBERS_BY_NAME = pa.map_(pa.string(), pa.float64())
# No name here holds an underscore, so the columns of two tasks cannot clash.
_TYPE_BY_FIELD = {
    "label": pa.string(),
    "score": pa.float64(),
    "labels": pa.list_(pa.string()),
    "scores": _NUMBERS_BY_NAME,
    "abstained": pa.string(),
    "model": pa.string(),
    "tier": pa.string(),
    "pairs": pa.list_(pa.struct({"claim": _SPAN, "sentence": _SPAN, "score": pa.float64()})),
    "issue": pa.string(),
    "factors": _NUMBERS_BY_NAME,
}
_COMMON_FIELDS = ("label", "score", "scores", "abstained", "model")
_FURTHER_FIELDS_BY_RUNNER = {"cascade": ("tier",), "pairs": ("pairs",), "change": ("issue", "factors")}
_ERROR_COLUMNS = {"error": pa.string(), "error_detail": pa.string()}


class ResultColumns:
    """Each task has a column for each field of its results, named `<task>_<field>`."""

    def __init__(self, manifests: Sequence[Manifest]) -> None:
        self._fields_by_task = {manifest.task: _fields_of(manifest) for manifest in manifests}
        types = {}
        for task, fields in self._fields_by_task.items():
            for field in fields:
                types[f"{task}_{field}"] = _TYPE_BY_FIELD[field]
        self.schema = pa.schema(types | _ERROR_COLUMNS)

    def batch(
        self, results_by_task: Mapping[str, Sequence[Result]], errors: Mapping[int, BadRecordError], row_count: int
    ) -> pa.RecordBatch:
        """The results are those of the rows that have no error."""
        is_labeled = np.ones(row_count, np.bool_)
        is_labeled[list(errors)] = False

        columns = []
        for task, fields in self._fields_by_task.items():
            for field in fields:
                columns.append(_column_of(results_by_task[task], field))
        if errors:
            places = _places_among(is_labeled)
            columns = [column.take(places) for column in columns]

        errors_in_order = [errors[row] for row in sorted(errors)]
        reasons = array_of([error.reason for error in errors_in_order], pa.string())
        details = array_of(list(map(str, errors_in_order)), pa.string())
        places = _places_among(~is_labeled)
        return pa.RecordBatch.from_arrays([*columns, reasons.take(places), details.take(places)], schema=self.schema)


def _fields_of(manifest: Manifest) -> list[str]:
    fields = {*_COMMON_FIELDS, *_FURTHER_FIELDS_BY_RUNNER.get(manifest.runner, ())}
    if manifest.is_multi_label:
        fields.add("labels")
    return [field for field in _TYPE_BY_FIELD if field in fields]


def _column_of(results: Sequence[Result], field: str) -> pa.Array:
    if field == "score":
        values = [result.scores.get(result.label) if result.scores and result.label else None for result in results]
    else:
        values = list(map(attrgetter(field), results))
    return array_of(values, _TYPE_BY_FIELD[field])


def _places_among(is_chosen: np.ndarray) -> pa.Array:
    """Return each chosen row's place among the chosen, and null for the other rows."""
    return from_numpy(is_chosen.cumsum() - 1, is_valid=is_chosen)
