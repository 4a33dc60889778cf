"""Schema `release` holds the latest release, and `release_history` every one, for good.

A row in `releases` also keeps the run behind a release from expiring: see sql/warehouse/expire.sql.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from cohortml.databases.sql import quoted
from cohortml.warehouse import store
from cohortml.warehouse.results import Result, conform
from cohortml.warehouse.schema import TYPES, table_like
from cohortml.warehouse.transaction import Transaction, columns_in


class Release(NamedTuple):
    name: str
    run_id: str
    # None for a release from before releases had names.
    checksum: str | None = None


def default_name(finished_at: datetime) -> str:
    """A release without a name is called after its run's end."""
    return f"{finished_at:%Y-%m-%d-%H%M%S}"


def keep(transaction: Transaction, release: Release) -> None:
    """Copy schema `release` into the history, unless the history has this name."""
    name, run_id, checksum = release
    if transaction.fetch("SELECT 1 FROM releases WHERE release_name = $1", [name]).num_rows:
        return
    transaction.execute("CREATE SCHEMA IF NOT EXISTS release_history")
    kept = columns_in(transaction, "release_history")
    for table, columns in columns_in(transaction, "release").items():
        target = f"release_history.{quoted(table)}"
        columns.pop("release_name", None)
        if table not in kept:
            transaction.execute(f"CREATE TABLE {target} (release_name TEXT)")
        for column in (column for column in columns if column not in kept.get(table, ())):
            transaction.execute(
                f"ALTER TABLE {target} ADD COLUMN {quoted(column)} {columns[column]}"
            )
        listed = ", ".join(map(quoted, columns))
        transaction.execute(
            f"INSERT INTO {target} (release_name, {listed}) "
            f"SELECT CAST($1 AS TEXT), {listed} FROM release.{quoted(table)}",
            [name],
        )
    row = {"release_name": name, "released_at": checksum and store.utc_now(), "checksum": checksum}
    store.add(transaction, run_id, "release", [Result.of("releases", [row], name)], current=True)


def adopt(transaction: Transaction) -> None:
    """Keep a release that was made before releases had names."""
    columns = columns_in(transaction, "release").get("runs", {})
    if "finished_at" in columns and "release_name" not in columns:
        for run in transaction.fetch("SELECT run_id, finished_at FROM release.runs").to_pylist():
            keep(transaction, Release(default_name(run["finished_at"]), run["run_id"]))


def replace(transaction: Transaction, tables: Mapping[str, pa.Table]) -> None:
    """Tables that keep their shape are refilled, so that no reader waits or loses a view."""
    transaction.execute("CREATE SCHEMA IF NOT EXISTS release")
    stored = columns_in(transaction, "release")
    for name in stored.keys() - tables.keys():
        transaction.execute(f"DROP TABLE release.{quoted(name)}")
    for name, rows in tables.items():
        table, target = table_like(name, rows.schema), f"release.{quoted(name)}"
        types = [(column.name, TYPES[column.type][1]) for column in table.columns]
        if list(stored.get(name, {}).items()) == types:
            transaction.execute(f"DELETE FROM {target}")
        else:
            transaction.execute(f"DROP TABLE IF EXISTS {target}")
            transaction.execute(f"CREATE TABLE {target} ({store.declaration(table.columns)})")
        batches = [conform(batch, table) for batch in rows.to_batches()]
        reader = pa.RecordBatchReader.from_batches(table.arrow_schema, batches)
        transaction.append("release", name, reader)
