"""Decides which rows count, from their key columns alone."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.labeled import CLOCK_SLACK
from subtone_workers.archive.tables import Position, Table

_IS_ERASED = f"""EXISTS (SELECT 1 FROM ledger WHERE ledger.id = keys.id AND CASE
    WHEN keys.partition = ledger.partition AND abs(keys.timestamp::HUGEINT - ledger.timestamp) <= {CLOCK_SLACK}
    THEN keys."offset" <= ledger."offset" ELSE keys.timestamp <= ledger.timestamp END)"""


def _query(sql: str, **tables: pa.Table) -> pa.Table:
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(sql).to_arrow_table()


def _quoted(columns: tuple[str, ...] | list[str], suffix: str = "") -> str:
    return ", ".join(f'"{column}"{suffix}' for column in columns)


def erased(keys: pa.Table, ledger: pa.Table) -> pa.Table:
    return _query(f"FROM keys WHERE {_IS_ERASED}", keys=keys, ledger=ledger)


def is_erased(record_id: str, position: Position, ledger: pa.Table) -> bool:
    entries = ledger.filter(pc.field("id") == record_id)
    return bool(len(entries) and len(erased(Table("", ("id",)).rows({"id": [record_id]}, [position]), entries)))


def latest(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return the last version of each record that is not erased."""
    identity = _quoted(table.identity)
    sql = f"""FROM (
        FROM keys WHERE NOT {_IS_ERASED} QUALIFY "offset" = max("offset") OVER (PARTITION BY {identity}, partition
        ORDER BY timestamp::DOUBLE RANGE BETWEEN {CLOCK_SLACK} PRECEDING AND {CLOCK_SLACK} FOLLOWING)
    ) QUALIFY row_number() OVER (PARTITION BY {identity} ORDER BY {_quoted(table.order, " DESC")}) = 1
    ORDER BY file, row"""
    return _query(sql, keys=keys, ledger=ledger)


def distinct(table: Table, keys: pa.Table, ledger: pa.Table) -> pa.Table:
    """Return every version that is not erased, once."""
    sql = f"SELECT DISTINCT ON ({_quoted(table.keys)}) * FROM keys WHERE NOT {_IS_ERASED} ORDER BY file, row"
    return _query(sql, keys=keys, ledger=ledger)
