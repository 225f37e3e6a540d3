"""Decides which rows count, from their key columns alone. This is `subtone_workers.core.records.order` in SQL."""

from collections.abc import Sequence
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.position import AFTER_ANY_LABEL, NO_PARTITION
from subtone_workers.runtime.archive.tables import Table

_FORMAT_1_SLACK = 3_600_000
"""Format 1 has no topic ids, and took a pause of this many milliseconds for a topic that may have been made anew.
Its rows keep that meaning, so that an upgrade erases nothing and brings no old version back."""

# Most records have one version and no erasure, and need no sorting. An erasure is a version without a `file`.
_RANKED = """
WITH grouped_keys AS (
    SELECT *, {log} AS log FROM keys
), contested AS (
    SELECT {identity} FROM grouped_keys GROUP BY ALL HAVING count(*) > 1 OR id IN (SELECT id FROM ledger)
), versions AS (
    SELECT {identity}, timestamp, partition, "offset", topic_id, {labeled_at} AS labeled_at, file, row
    FROM grouped_keys SEMI JOIN contested USING ({identity})
    UNION ALL
    SELECT {identity}, timestamp, partition, "offset", topic_id, '{after_any_label}', NULL, NULL
    FROM ledger JOIN contested USING (id) WHERE log = {log} OR partition = {no_partition}
), pauses AS (
    SELECT *, topic_id IS NULL AND timestamp::HUGEINT - lag(timestamp) OVER by_time > {slack} AS follows_pause
    FROM versions WINDOW by_time AS (PARTITION BY {identity}, partition, topic_id ORDER BY timestamp)
), logs AS (
    SELECT *, count(*) FILTER (follows_pause) OVER by_time AS era
    FROM pauses WINDOW by_time AS (PARTITION BY {identity}, partition, topic_id ORDER BY timestamp)
), raised AS (
    SELECT *, CASE
        WHEN partition = {no_partition} THEN timestamp
        WHEN topic_id IS NULL THEN max(timestamp) OVER in_log
        ELSE greatest(max(timestamp) OVER in_log, max(timestamp) FILTER (coalesce(topic_id, '') = '') OVER in_partition)
    END AS raised_timestamp
    FROM logs WINDOW
        in_log AS (PARTITION BY {identity}, partition, topic_id, era ORDER BY "offset"),
        in_partition AS (PARTITION BY {identity}, partition ORDER BY "offset")
), ranked AS (
    SELECT *,
        row_number() OVER latest_first = 1 AS is_latest,
        bool_or(file IS NULL) OVER latest_first AS is_erased
    FROM raised WINDOW latest_first AS (
        PARTITION BY {identity}
        ORDER BY raised_timestamp DESC, partition DESC, "offset" DESC, labeled_at DESC, coalesce(topic_id, '') DESC
        ROWS UNBOUNDED PRECEDING
    )
)
"""


class Erased(NamedTuple):
    versions: pa.Table
    """The `file` and `row` of each version that came before an erasure."""
    raised_erasures: pa.Table
    """New rows for the ledger: the erasures that take a later timestamp from those versions, with that timestamp."""


def latest(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return the last version of each record that is not erased."""
    outdone = "(FROM ranked WHERE is_erased OR NOT is_latest)"
    return _query(f"{_ranked(table)} FROM keys ANTI JOIN {outdone} USING (file, row) ORDER BY file, row", keys, ledger)


def erased(table: Table, keys: pa.Table, ledger: pa.Table, *, within_logs: bool) -> Erased:
    """With `within_logs`, a tombstone counts only in its own partition of its own topic."""
    columns = 'file, row, id, raised_timestamp AS timestamp, partition, "offset", topic_id'
    choice = "is_erased AND (file IS NOT NULL OR raised_timestamp > ranked.timestamp)"
    found = _query(f"{_ranked(table, within_logs)} SELECT DISTINCT {columns} FROM ranked WHERE {choice}", keys, ledger)
    is_erasure = pc.field("file").is_null()
    raised = found.filter(is_erasure).drop_columns(["file", "row"])
    if len(raised):
        raised = _query("FROM keys EXCEPT SELECT * EXCLUDE (file, row) FROM ledger", raised, ledger)
    return Erased(found.filter(~is_erasure).select(["file", "row"]), raised)


def distinct(table: Table, keys: pa.Table) -> pa.Table:
    """Return the `file` and `row` of every version, once."""
    # As one number, they need no copy of each group's other columns.
    places = f"SELECT min(file << 32 | row) AS place FROM keys GROUP BY {_quoted(table.keys)}"
    return _query(f"SELECT place >> 32 AS file, place & 4294967295 AS row FROM ({places}) ORDER BY place", keys)


def _ranked(table: Table, within_logs: bool = False) -> str:
    return _RANKED.format(
        identity=_quoted([*table.identity, "log"]),
        log="concat(partition, '/', coalesce(topic_id, '/'))" if within_logs else "0",
        labeled_at="coalesce(labeled_at, '')" if "labeled_at" in table.fields else "''",
        after_any_label=AFTER_ANY_LABEL,
        no_partition=NO_PARTITION,
        slack=_FORMAT_1_SLACK,
    )


def _query(sql: str, keys: pa.Table, ledger: pa.Table | None = None) -> pa.Table:
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as connection:
        connection.register("keys", keys)
        if ledger is not None:
            connection.register("ledger", ledger)
        return connection.sql(sql).to_arrow_table()


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
