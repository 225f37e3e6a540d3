"""Decides which rows count, from their key columns alone."""

import duckdb
import pyarrow as pa

from subtone_workers.archive.tables import Table

# An erasure covers what came before it: by offset in its own partition, and by time elsewhere. A record that is
# published again afterwards is new, but a replayed dead letter keeps its old timestamp.
_IS_ERASED = """EXISTS (SELECT 1 FROM ledger WHERE ledger.id = keys.id AND (
    keys.timestamp < ledger.timestamp OR CASE WHEN keys.partition = ledger.partition
    THEN keys."offset" <= ledger."offset" ELSE keys.timestamp = ledger.timestamp END))"""


def _query(sql: str, **tables: pa.Table) -> pa.Table:
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(sql).to_arrow_table()


def _quoted(columns: tuple[str, ...] | list[str], suffix: str = "") -> str:
    return ", ".join(f'"{column}"{suffix}' for column in columns)


def erased(keys: pa.Table, ledger: pa.Table) -> pa.Table:
    return _query(f"FROM keys WHERE {_IS_ERASED}", keys=keys, ledger=ledger)


def latest(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return the last version of each record that is not erased."""
    rank = f"row_number() OVER (PARTITION BY {_quoted(table.identity)} ORDER BY {_quoted(table.order, ' DESC')})"
    return _query(f"FROM keys WHERE NOT {_IS_ERASED} QUALIFY {rank} = 1 ORDER BY file, row", keys=keys, ledger=ledger)


def distinct(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return every version that is not erased, once."""
    sql = f"SELECT DISTINCT ON ({_quoted(table.keys)}) * FROM keys WHERE NOT {_IS_ERASED} ORDER BY file, row"
    return _query(sql, keys=keys, ledger=ledger)
