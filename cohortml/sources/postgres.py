"""A PostgreSQL database as a source. Every table is read from one snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import adbc_driver_manager as adbc
import pyarrow as pa

from cohortml.databases.postgres import Connection, cause, connect
from cohortml.databases.sql import quoted, read_sql
from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources.cells import numeric_codes
from cohortml.sources.definition import SourceTable
from cohortml.sources.parts import Part, bind, name_key, numbered
from cohortml.sources.settings import SourceSettings


@contextmanager
def open_postgres(settings: SourceSettings, password: str | None) -> Iterator["PostgresSource"]:
    with connect(settings.location, password, "the source") as connection:
        with _faults_of(settings.location):
            source = PostgresSource(connection, settings)
        yield source


@contextmanager
def _faults_of(what: str) -> Iterator[None]:
    try:
        yield
    # A fault in mid-stream comes through Arrow.
    except (adbc.Error, pa.ArrowException, OSError) as error:
        # Only a message about rights or names is sure to quote no row.
        safe = (getattr(error, "sqlstate", None) or "").startswith("42")
        reason = (
            cause(error)
            if safe
            else "the connection broke or a view failed; the server's log says which"
        )
        raise UnavailableError(f"Cannot read {what}: {reason}.") from None


class PostgresSource:
    def __init__(self, connection: Connection, settings: SourceSettings) -> None:
        self._connection, self._settings = connection, settings
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        connection.execute("SET LOCAL DateStyle = ISO; SET LOCAL standard_conforming_strings = on")
        if settings.schemas:
            connection.execute(
                f"SET LOCAL search_path = {', '.join(map(quoted, settings.schemas))}"
            )
        self._tables: dict[str, dict[str, str]] = {}
        self._names: dict[str, tuple[str, str]] = {}
        for row in connection.fetch(read_sql("sources/postgres_columns")).to_pylist():
            key, name = name_key(row["table_name"]), (row["schema_name"], row["table_name"])
            if self._names.setdefault(key, name) == name:
                self._tables.setdefault(key, {})[row["column_name"]] = row["category"]

    def how_to_add(self, name: str) -> str:
        return "Check `schemas` and `layout` under [source], and that this role may use the schema."

    def unread_files(self) -> list[str]:
        return []

    def parts(self, name: str, table: SourceTable, patients: pa.Array | None) -> list[Part]:
        key = name_key(name)
        if key not in self._names:
            return []
        where, categories = ".".join(self._names[key]), self._tables[key]
        found, unread = list(categories), list[str]()
        bound = {column: found[at] for column, at in bind(found, table, where, unread).items()}
        if not bound:
            raise DataError(f"{where}: has none of the columns {', '.join(table.columns)}.")
        for column, heading in bound.items():
            is_numeric_code = table.kind_of(column) == "code" and categories[heading] == "N"
            if is_numeric_code and not self._settings.allow_numeric_codes:
                raise numeric_codes(f"{where}, column {column}")
        cells = ", ".join(f"{quoted(heading)}::text AS {quoted(c)}" for c, heading in bound.items())
        select = f"SELECT {cells} FROM {'.'.join(map(quoted, self._names[key]))}"
        if patients is not None:
            in_pieces = not bound.keys().isdisjoint(table.of_kind("line"))
            column = bound[table.of_kind("patient")[0]]
            select += f" WHERE {_is_one_of(column, patients, or_empty=in_pieces)}"
        return [Part(where, partial(self._read, where, select), unread)]

    def _read(self, where: str, select: str) -> Iterator[pa.RecordBatch]:
        with _faults_of(where):
            yield from numbered(self._connection.stream(select))


def _is_one_of(column: str, patients: pa.Array, or_empty: bool) -> str:
    """Literals, because the driver cannot stream a statement with parameters."""
    ids = ", ".join("'" + patient.replace("'", "''") + "'" for patient in patients.to_pylist())
    # The list holds ids as landing spells them: trimmed, and 12 for 12.0.
    trimmed = rf"regexp_replace({quoted(column)}::text, '^[\s\u00a0]+|[\s\u00a0]+$', '', 'g')"
    cleaned = rf"regexp_replace({trimmed}, '^(-?\d+)\.0+$', '\1')"
    listed = f"{cleaned} IN (SELECT unnest(ARRAY[{ids}]::text[]))"
    return f"{listed} OR {quoted(column)} IS NULL" if or_empty else listed
