"""Decides which rows count, from their key columns alone. This is `subtone_workers.core.records.order` in SQL."""

from collections.abc import Sequence
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.position import AFTER_ANY_LABEL, NO_PARTITION
from subtone_workers.runtime.archive.tables import Table

_FORMAT_1_SLACK_MS = 3_600_000
"""Format 1 has no topic ids, and took a pause of this many milliseconds for a topic that may have been made anew.
Its rows keep that meaning, so that an upgrade erases nothing and brings no old version back."""

# A log is one partition of one topic, so a kind's topics are told apart as a topic is from one that was made anew.
# An erasure is a version without a `file`. The steps are:
#   contested  the records with several versions or an erasure; the others, which are most, need no sorting
#   versions   their versions and erasures
#   pauses     which rows of format 1 follow a long pause, and logs: the era that each pause begins
#   raised     each version's timestamp, raised to that of the earlier versions in its log
#   ranked     which version is the latest, and which come before an erasure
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
    """Return the keys of the last version of each record that is not erased."""
    sql = f"""
        {_ranked(table, within_logs=False)}
        FROM keys ANTI JOIN (FROM ranked WHERE is_erased OR NOT is_latest) USING (file, row)
        ORDER BY file, row
    """
    return _query(sql, keys, ledger)


def erased(table: Table, keys: pa.Table, ledger: pa.Table, *, within_logs: bool) -> Erased:
    """Find the erased versions. With `within_logs`, a tombstone counts only in its own partition of its own topic."""
    sql = f"""
        {_ranked(table, within_logs=within_logs)}
        SELECT DISTINCT file, row, id, raised_timestamp AS timestamp, partition, "offset", topic_id
        FROM ranked WHERE is_erased AND (file IS NOT NULL OR raised_timestamp > ranked.timestamp)
    """
    found = _query(sql, keys, ledger)
    is_erasure = pc.field("file").is_null()
    versions = found.filter(~is_erasure).select(["file", "row"])
    raised_erasures = found.filter(is_erasure).drop_columns(["file", "row"])
    if len(raised_erasures):
        not_yet_in_ledger = "FROM keys EXCEPT SELECT * EXCLUDE (file, row) FROM ledger"
        raised_erasures = _query(not_yet_in_ledger, raised_erasures, ledger)
    return Erased(versions, raised_erasures)


def distinct(table: Table, keys: pa.Table) -> pa.Table:
    """Return the `file` and `row` of every version, once."""
    # As one number, they need no copy of each group's other columns.
    sql = f"""
        SELECT place >> 32 AS file, place & 4294967295 AS row
        FROM (SELECT min(file << 32 | row) AS place FROM keys GROUP BY {_quoted(table.keys)})
        ORDER BY place
    """
    return _query(sql, keys)


def _ranked(table: Table, *, within_logs: bool) -> str:
    log = "0"
    if within_logs:
        log = "concat(partition, '/', coalesce(topic_id, '/'))"
    labeled_at = "''"
    if "labeled_at" in table.fields:
        labeled_at = "coalesce(labeled_at, '')"
    return _RANKED.format(
        identity=_quoted([*table.identity, "log"]),
        log=log,
        labeled_at=labeled_at,
        after_any_label=AFTER_ANY_LABEL,
        no_partition=NO_PARTITION,
        slack=_FORMAT_1_SLACK_MS,
    )


def _query(sql: str, keys: pa.Table, ledger: pa.Table | None = None) -> pa.Table:
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as connection:
        connection.register("keys", keys)
        if ledger is not None:
            connection.register("ledger", ledger)
        return connection.sql(sql).to_arrow_table()


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
