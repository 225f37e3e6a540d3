"""What a labeled table should hold, worked out from `Labeler.label`."""

import msgspec
import pandas as pd
import pyarrow as pa

from subtone_schemas.errors import BadRecordError


def rows_of(results):
    """Return a result table of any library as dicts, without their nulls."""
    if isinstance(results, pd.DataFrame):
        rows = results.astype(object).where(results.notna(), None).to_dict("records")
    else:
        rows = pa.table(results).to_pylist(maps_as_pydicts="strict")
    return [_without_nulls(row) for row in rows]


def row_of(outcome):
    if isinstance(outcome, BadRecordError):
        return {"error": outcome.reason, "error_detail": str(outcome).removeprefix("record 0: ")}
    row = {}
    for task, result in outcome.labels.items():
        fields = msgspec.json.decode(msgspec.json.encode(result))
        fields["score"] = (result.scores or {}).get(result.label)
        row |= {f"{task}_{name}": value for name, value in fields.items()}
    return _without_nulls(row)


def expected_rows(labeler, records):
    rows = []
    for record in records:
        try:
            (outcome,) = labeler.label([record])
        except BadRecordError as error:
            outcome = error
        rows.append(row_of(outcome))
    return rows


def _without_nulls(row):
    return {name: value for name, value in row.items() if value is not None}
