"""The PostgreSQL warehouse. A publication is one transaction that takes no lock a reader needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import adbc_driver_manager as adbc
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.databases.postgres import Connection, cause, connect
from cohortml.databases.sql import quoted
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.warehouse import store
from cohortml.warehouse.base import Warehouse, not_published, nothing_published, unfit_value
from cohortml.warehouse.settings import WarehouseSettings
from cohortml.warehouse.transaction import Transaction, statement

_PUBLISHER_LOCK = int.from_bytes(b"cohortml")
# SQLSTATE classes that blame the statement: unsupported, cardinality, read-only, syntax.
_STATEMENT_FAULTS = ("0A", "21", "25", "3F", "42")


class PostgresWarehouse(Warehouse):
    def __init__(self, settings: WarehouseSettings, url: str, password: str | None) -> None:
        super().__init__(settings)
        self._url, self._password = url, password

    def has_results(self) -> bool:
        return bool(self.query(statement("store_exists")).read_all().num_rows)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.RecordBatchReader:
        if not sql.strip():
            raise SettingsError("The query is empty.")
        with connect(self._url, self._password, "the warehouse") as connection:
            try:
                connection.execute("BEGIN READ ONLY")
                rows = connection.fetch(sql, parameters)
            except adbc.Error as error:
                if error.sqlstate == "42P01" and not self.has_results():
                    raise nothing_published() from None
                if (error.sqlstate or "").startswith("22"):
                    raise unfit_value() from None
                blames_statement = (error.sqlstate or "").startswith(_STATEMENT_FAULTS)
                fault = SettingsError if blames_statement else UnavailableError
                raise fault(f"The query failed: {cause(error)}") from None
        columns = [_as_number(field, rows.column(n)) for n, field in enumerate(rows.schema)]
        return pa.table(columns, names=rows.column_names).to_reader()

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        with connect(self._url, self._password, "the warehouse") as connection:
            try:
                self._begin(connection)
                yield connection
            except adbc.Error as error:
                raise not_published(cause(error)) from None
            try:
                connection.execute("COMMIT")
            except adbc.Error as error:
                raise UnavailableError(
                    f"The warehouse did not confirm the new results ({cause(error)}). "
                    "It holds either all of them or none; `runs` tells which."
                ) from None

    def _begin(self, connection: Connection) -> None:
        # Under a stricter isolation, a publisher that had to wait would not see the one before.
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection.execute("SET LOCAL client_min_messages = error")
        connection.execute(f"SET LOCAL lock_timeout = '{self.settings.wait_seconds}s'")
        try:
            connection.execute(f"SELECT pg_advisory_xact_lock({_PUBLISHER_LOCK})")
        except adbc.Error as error:
            if error.sqlstate == "55P03":
                raise not_published("another run is still publishing.") from None
            raise
        # Readers queue behind a waiting change of shape, so such a change soon gives up.
        connection.execute("SET LOCAL lock_timeout = '2s'")
        for name in store.prepare(connection):
            connection.execute(f"CREATE INDEX ON {store.STORE}.{quoted(name)} (_publication)")

    def _share_release(self, transaction: Transaction) -> None:
        for role in self.settings.release_readers:
            if not transaction.fetch("SELECT 1 FROM pg_roles WHERE rolname = $1", [role]).num_rows:
                raise SettingsError(
                    f"warehouse.release_readers names '{role}', which is no role of the database. "
                    "Ask its administrator to create it."
                )
            transaction.execute(statement("grant_release").format(role=quoted(role)))


def _as_number(field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The driver gives `numeric`, the type of most sums and averages, as text."""
    if (field.metadata or {}).get(b"ADBC:postgresql:typname") != b"numeric":
        return column
    digits = column.cast(pa.string())
    whole = pc.all(pc.match_substring_regex(digits, r"^-?\d{1,18}$"), min_count=0).as_py()
    return digits.cast(pa.int64() if whole else pa.float64())
