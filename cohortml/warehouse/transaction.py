"""What publishing needs of a back end."""

from collections.abc import Sequence
from typing import Any, Protocol

import pyarrow as pa

from cohortml.databases.sql import read_sql


class Transaction(Protocol):
    """Changes that readers will see all at once, or never. Parameters are $1, $2 and so on."""

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None: ...

    def fetch(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table: ...

    def append(self, schema: str, table: str, rows: pa.RecordBatchReader) -> None: ...


def statement(name: str) -> str:
    return read_sql(f"warehouse/{name}")


def columns_in(transaction: Transaction, schema: str) -> dict[str, dict[str, str]]:
    """Each table's columns and their SQL types, in their order."""
    tables: dict[str, dict[str, str]] = {}
    for row in transaction.fetch(statement("columns"), [schema]).to_pylist():
        tables.setdefault(row["table_name"], {})[row["column_name"]] = row["data_type"]
    return tables
