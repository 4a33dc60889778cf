"""How results are kept, in either back end.

Rows are only ever appended, each batch under a numbered publication. The names that analysts
query are views of the current publications, so replacing a result is one flag in a ledger.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from cohortml.config.formats import current_format, migrations_from
from cohortml.databases.sql import quoted
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.warehouse.results import Result, conform
from cohortml.warehouse.schema import TYPES, Column, Table, declared_tables
from cohortml.warehouse.transaction import Transaction, columns_in, statement

# A new table or column needs none: `prepare` adds it.
MIGRATIONS: tuple[Callable[[Transaction], None], ...] = ()
# Not plain `cohortml`: PostgreSQL would search it first for a role of that name.
STORE = "cohortml_store"


def prepare(transaction: Transaction) -> list[str]:
    """Add whatever is declared and not yet there, and name the new tables.

    Nothing else is touched, because PostgreSQL cannot alter what someone is reading.
    """
    current = current_format(MIGRATIONS)
    if "format" not in columns_in(transaction, STORE):
        transaction.execute(statement("create_ledger").format(version=current))
    version = transaction.fetch(f"SELECT version FROM {STORE}.format")[0][0].as_py()
    if version > current:
        raise UnavailableError(
            f"The warehouse has format {version}, and this cohortml writes format "
            f"{current}. Install the cohortml that last wrote it."
        )
    for migrate in migrations_from(version, MIGRATIONS):
        migrate(transaction)
        transaction.execute(f"UPDATE {STORE}.format SET version = version + 1")
    stored = columns_in(transaction, STORE)
    for table in declared_tables().values():
        _extend(transaction, table, list(stored.get(table.name, ()))[1:])
    return [name for name in declared_tables() if name not in stored]


def _extend(transaction: Transaction, table: Table, present: list[str]) -> None:
    new = [column for column in table.columns if column.name not in present]
    if not new:
        return
    target = f"{STORE}.{quoted(table.name)}"
    if present:
        for column in new:
            transaction.execute(f"ALTER TABLE {target} ADD COLUMN {declaration([column])}")
    else:
        transaction.execute(f"CREATE TABLE {target} (_publication BIGINT, {declaration(new)})")
    # In the stored order, since PostgreSQL lets a view gain columns only at its end.
    columns = ", ".join(f"t.{quoted(name)}" for name in present + [column.name for column in new])
    transaction.execute(statement("create_views").format(table=table.name, columns=columns))


def declaration(columns: Sequence[Column]) -> str:
    return ", ".join(f"{quoted(column.name)} {TYPES[column.type][1]}" for column in columns)


def add(
    transaction: Transaction, run_id: str, flow: str, results: Sequence[Result], current: bool
) -> None:
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        groups.setdefault((result.table, result.subject), []).append(result)
    now = utc_now()
    last = transaction.fetch(f"SELECT coalesce(max(id), 0) FROM {STORE}.publications")[0][0].as_py()
    for number, ((name, subject), group) in enumerate(groups.items(), start=last + 1):
        table = group[0].declaration
        if group[0].attributes:
            _add_own_columns(transaction, table)
        key = [flow, name, subject]
        if current and not table.log:
            transaction.execute(statement("supersede"), key)
        transaction.execute(statement("withdraw_attempt"), [*key, run_id])
        transaction.execute(
            f"INSERT INTO {STORE}.publications VALUES ($1, $2, $3, $4, $5, $6, $7)",
            [number, *key, run_id, "current" if current or table.log else "history", now],
        )
        schema = table.arrow_schema.insert(0, pa.field("_publication", pa.int64()))
        rows = pa.RecordBatchReader.from_batches(schema, _numbered(group, table, number))
        transaction.append(STORE, name, rows)


def _add_own_columns(transaction: Transaction, table: Table) -> None:
    stored = columns_in(transaction, STORE)[table.name]
    for column in table.columns:
        if stored.get(column.name) not in (None, TYPES[column.type][1]):
            raise SettingsError(
                f"The warehouse's {table.name}.{column.name} holds another type than "
                f"{column.type}, and a column keeps its type. Give the field a new name."
            )
    _extend(transaction, table, list(stored)[1:])


def _numbered(results: list[Result], table: Table, number: int) -> Iterator[pa.RecordBatch]:
    for result in results:
        for batch in result.batches():
            yield conform(batch, table).add_column(0, "_publication", pa.repeat(number, len(batch)))


def retire(transaction: Transaction, flow: str, listed: Collection[str]) -> None:
    """Move to history what the flow last said about subjects that the project no longer lists."""
    for row in transaction.fetch(statement("current_subjects"), [flow]).to_pylist():
        if row["subject"] not in listed:
            transaction.execute(statement("supersede"), [flow, row["table_name"], row["subject"]])


def prune(transaction: Transaction, history_days: int) -> None:
    transaction.execute(statement("expire"), [utc_now() - timedelta(days=history_days)])
    for row in transaction.fetch(statement("withdrawn")).to_pylist():
        transaction.execute(
            f"DELETE FROM {STORE}.{quoted(row['table_name'])} WHERE _publication = {row['id']}"
        )
    transaction.execute(f"DELETE FROM {STORE}.publications WHERE state = 'withdrawn'")


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
