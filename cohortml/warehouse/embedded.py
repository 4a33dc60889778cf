"""The embedded warehouse: DuckDB files that are replaced whole and never changed in place.

    warehouse.duckdb -> state/warehouse/copy-*/warehouse.duckdb     for analysts
    state/warehouse/results.duckdb                                  for cohortml

DuckDB locks a file against everyone else when it is opened for writing, which is its default. So
analysts get a copy that cohortml never opens. Each copy has a folder of its own, so that a
write-ahead log left beside one is never replayed into the next.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from cohortml.databases.sql import quoted
from cohortml.runtime.errors import DataError, SettingsError, UnavailableError
from cohortml.warehouse import store
from cohortml.warehouse.base import Warehouse, not_published, nothing_published, unfit_value
from cohortml.warehouse.settings import WarehouseSettings
from cohortml.warehouse.transaction import Transaction

FILE_NAME = "warehouse.duckdb"
_OFFLINE = {"autoinstall_known_extensions": "false"}
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
_DISK_FAULTS = (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)


class EmbeddedWarehouse(Warehouse):
    def __init__(self, settings: WarehouseSettings, project_dir: Path) -> None:
        super().__init__(settings)
        self._link = project_dir.absolute() / FILE_NAME
        self._folder = project_dir.absolute() / "state" / "warehouse"
        self._results = self._folder / "results.duckdb"

    def has_results(self) -> bool:
        # The link comes second in a first publication, and lies outside `state`.
        if self._link.is_symlink() and not self._results.exists():
            raise DataError(
                f"{self._results} is missing, though this project has published results. Restore "
                "it from a backup, with any reviews and models that were lost beside it. To start "
                f"anew without those results and their history, delete the link {self._link}."
            )
        return self._results.exists()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.RecordBatchReader:
        if not self.has_results():
            raise nothing_published()
        # Attached, because opening it by name would reuse an older file that this process has open.
        connection = duckdb.connect(config={**_OFFLINE, "temp_directory": ""})
        path = str(self._results).replace("'", "''")
        try:
            connection.execute(f"ATTACH '{path}' AS warehouse (READ_ONLY); USE warehouse")
        except duckdb.Error as error:
            raise UnavailableError(f"Cannot open the warehouse: {error}") from None
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise SettingsError("A query is one SELECT, and cannot change the warehouse.")
            rows = connection.sql(sql, params=list(parameters) or None).to_arrow_table()
        except (duckdb.DataError, duckdb.InvalidInputException):
            raise unfit_value() from None
        except duckdb.Error as error:
            raise SettingsError(f"The query failed: {error}") from None
        finally:
            connection.close()
        return rows.to_reader()

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        from filelock import FileLock, Timeout  # slow to import, and `query` has no use for it

        if self._link.exists() and not self._link.is_symlink() and not self.has_results():
            raise SettingsError(f"cohortml did not write {self._link}. Move it out of the way.")
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            with FileLock(self._folder / "lock", self.settings.wait_seconds, mode=0o600):
                self._sweep()
                try:
                    yield from self._next_edition()
                finally:
                    self._sweep()
        except Timeout:
            raise not_published("another run is still publishing.") from None
        except _DISK_FAULTS as error:
            raise not_published(f"cannot write in {self._folder}: {error}") from None

    def _next_edition(self) -> Iterator[Transaction]:
        folder = Path(tempfile.mkdtemp(prefix="copy-", dir=self._folder))
        draft, copy, link = folder / "draft.duckdb", folder / FILE_NAME, folder / "link"
        if self.has_results():
            shutil.copyfile(self._results, draft)
        # The oldest storage version, so that any DuckDB 1.0 or later can read the file.
        config: dict[str, Any] = {**_OFFLINE, "storage_compatibility_version": "v1.0.0"}
        with duckdb.connect(draft, config=config) as connection:
            connection.execute("SET enable_progress_bar = false; BEGIN")
            transaction = _Draft(connection)
            store.prepare(transaction)
            yield transaction
            # A checkpoint that fails on closing is silent; this one raises.
            connection.execute("COMMIT; CHECKPOINT")
        shutil.copyfile(draft, copy)
        link.symlink_to(copy.relative_to(self._link.parent))
        draft.chmod(0o400)
        copy.chmod(0o600)
        _flush(draft, copy, folder)
        draft.replace(self._results)
        link.replace(self._link)
        _flush(self._folder, self._link.parent)

    def _sweep(self) -> None:
        """Remove older copies and crashed drafts. Whoever has one open can go on reading it."""
        for folder in self._folder.glob("copy-*"):
            if folder.name != self._link.resolve().parent.name:
                shutil.rmtree(folder, ignore_errors=True)

    def _share_release(self, transaction: Transaction) -> None:
        """A file has no roles."""


class _Draft:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._connection.execute(sql, list(parameters))

    def fetch(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        return self._connection.sql(sql, params=list(parameters) or None).to_arrow_table()

    def append(self, schema: str, table: str, rows: pa.RecordBatchReader) -> None:
        self._connection.register("incoming", rows)
        self.execute(f"INSERT INTO {schema}.{quoted(table)} BY NAME SELECT * FROM incoming")
        self._connection.unregister("incoming")


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
