"""A PostgreSQL connection that speaks Arrow, for sources and the warehouse alike.

It uses ADBC's low-level classes because the DB-API ones import pandas, which `query` cannot afford.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from urllib.parse import quote

import adbc_driver_manager as adbc
import adbc_driver_postgresql
import pyarrow as pa

from cohortml.runtime.errors import UnavailableError

_BATCH_BYTES = 8 << 20


def cause(error: Exception) -> str:
    """What the server said, without the later lines, which can quote a row."""
    message = str(error).partition("\n")[0]
    return message.rpartition("ERROR: ")[2].rpartition("[libpq] ")[2].strip()


class Connection:
    def __init__(self, handle: adbc.AdbcConnection) -> None:
        self._handle = handle

    @contextmanager
    def _statement(self, sql: str, parameters: Sequence[Any]) -> Iterator[adbc.AdbcStatement]:
        with adbc.AdbcStatement(self._handle) as statement:
            statement.set_sql_query(sql)
            if parameters:
                statement.bind(pa.record_batch({str(n): [v] for n, v in enumerate(parameters)}))
            yield statement

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        with self._statement(sql, parameters) as statement:
            statement.execute_update()

    def fetch(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """The whole result of one statement of any kind."""
        with self._statement(sql, parameters) as statement:
            statement.set_options(**{"adbc.postgresql.use_copy": "false"})
            return pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()

    def stream(self, select: str) -> Iterator[pa.RecordBatch]:
        with self._statement(select, ()) as statement:
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            with closing(pa.RecordBatchReader.from_stream(statement.execute_query()[0])) as rows:
                yield from rows

    def append(self, schema: str, table: str, rows: pa.RecordBatchReader) -> None:
        with adbc.AdbcStatement(self._handle) as statement:
            statement.set_options(
                **{
                    adbc.StatementOptions.INGEST_TARGET_DB_SCHEMA.value: schema,
                    adbc.INGEST_OPTION_TARGET_TABLE: table,
                    adbc.INGEST_OPTION_MODE: adbc.INGEST_OPTION_MODE_APPEND,
                }
            )
            statement.bind_stream(rows)
            statement.execute_update()


@contextmanager
def connect(url: str, password: str | None, what: str) -> Iterator[Connection]:
    """A connection to `what` (the source, the warehouse). What it leaves uncommitted is undone."""
    secret = quote(password or "", safe="")
    options = ["connect_timeout=15"] * ("connect_timeout=" not in url)
    options += ["fallback_application_name=cohortml"] + [f"password={secret}"] * bool(secret)
    address = url + ("&" if "?" in url else "?") + "&".join(options)
    with ExitStack() as stack:
        try:
            database = stack.enter_context(adbc_driver_postgresql.connect(address))
            handle = stack.enter_context(adbc.AdbcConnection(database))
        except adbc.Error as error:
            # libpq quotes an address that it cannot parse.
            reason = cause(error).replace(address, url)
            raise UnavailableError(f"Cannot reach {what} at {url}: {reason}") from None
        connection = Connection(handle)
        connection.execute("SET TIME ZONE 'UTC'")
        yield connection
