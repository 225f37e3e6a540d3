"""Decides which rows count, from their key columns alone. This is `subtone_schemas.order` in SQL."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa

from subtone_schemas.order import AFTER_ANY_LABEL, NO_PARTITION
from subtone_workers.archive.tables import Table

_FORMAT_1_SLACK = 3_600_000
"""Format 1 has no topic ids, and took a pause of this many milliseconds for a topic that may have been made anew.
Its rows keep that meaning, so that an upgrade erases nothing and brings no old version back."""

# Most records have one version and no erasure, and need no sorting. An erasure is a version without a `file`.
_RANKED = """
WITH contested AS (
    SELECT {identity} FROM keys GROUP BY ALL HAVING count(*) > 1 OR id IN (SELECT id FROM ledger)
), versions AS (
    SELECT {identity}, timestamp, partition, "offset", topic_id, {labeled_at} AS labeled_at, file, row
    FROM keys SEMI JOIN contested USING ({identity})
    UNION ALL
    SELECT {identity}, timestamp, partition, "offset", topic_id, '{after_any_label}', NULL, NULL
    FROM ledger JOIN contested USING (id)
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


def latest(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return the last version of each record that is not erased."""
    outdone = "(FROM ranked WHERE is_erased OR NOT is_latest)"
    return _query(f"{_ranked(table)} FROM keys ANTI JOIN {outdone} USING (file, row) ORDER BY file, row", keys, ledger)


def erased(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return the `file` and `row` of each version that came before an erasure."""
    return _query(f"{_ranked(table)} SELECT file, row FROM ranked WHERE is_erased AND file IS NOT NULL", keys, ledger)


def raised_erasures(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return the ledger's rows that take a later timestamp from these versions, with that timestamp."""
    columns = 'id, raised_timestamp AS timestamp, partition, "offset", topic_id'
    choice = "WHERE file IS NULL AND raised_timestamp > ranked.timestamp"
    raised = f"SELECT DISTINCT {columns} FROM ranked {choice}"
    return _query(f"{_ranked(table)} {raised} EXCEPT SELECT * EXCLUDE (file, row) FROM ledger", keys, ledger)


def distinct(table: Table, keys: pa.Table) -> pa.Table:
    """Return every version once."""
    return _query(f"SELECT DISTINCT ON ({_quoted(table.keys)}) * FROM keys ORDER BY file, row", keys)


def _ranked(table: Table) -> str:
    return _RANKED.format(
        identity=_quoted(table.identity),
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
