"""A PostgreSQL database as a source. Every table, and every range of one, is of one snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import adbc_driver_manager as adbc
import pyarrow as pa

from cohortml.databases.postgres import Connection, cause, connect
from cohortml.databases.sql import quoted, read_sql
from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources.cells import numeric_codes
from cohortml.sources.definition import SourceTable
from cohortml.sources.parts import Part, bind, name_key, numbered, range_count
from cohortml.sources.settings import SourceSettings
from cohortml.sources.spellings import PADDING


@contextmanager
def open_postgres(settings: SourceSettings, password: str | None) -> Iterator["PostgresSource"]:
    with connect(settings.location, password, "the source") as connection:
        with _faults_of(settings.location):
            source = PostgresSource(connection, settings, password)
        yield source
        with _faults_of(settings.location):
            source.refuse_replaced()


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


def _begin(connection: Connection, settings: SourceSettings) -> None:
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    connection.execute("SET LOCAL DateStyle = ISO; SET LOCAL standard_conforming_strings = on")
    if settings.schemas:
        connection.execute(f"SET LOCAL search_path = {', '.join(map(quoted, settings.schemas))}")


@dataclass(frozen=True)
class _Snapshot:
    """What another connection needs in order to see the rows that the first one sees."""

    settings: SourceSettings
    name: str
    password: str | None = field(repr=False)

    def read(self, select: str, pages: str, start: int) -> Iterator[pa.RecordBatch]:
        with (
            _faults_of("a range"),
            connect(self.settings.location, self.password, "the source") as connection,
        ):
            _begin(connection, self.settings)
            connection.execute(f"SET TRANSACTION SNAPSHOT '{self.name}'")
            # Behind an ALTER TABLE that waits for the first connection, this would wait for ever.
            connection.execute("SET LOCAL lock_timeout = '1s'")
            yield from numbered(connection.stream(f"{select} AND {pages}"), start)


class PostgresSource:
    def __init__(
        self, connection: Connection, settings: SourceSettings, password: str | None
    ) -> None:
        self._connection, self._settings, self._password = connection, settings, password
        _begin(connection, settings)
        self._tables: dict[str, dict[str, str]] = {}
        self._names: dict[str, tuple[str, str]] = {}
        for row in connection.fetch(read_sql("sources/postgres_columns")).to_pylist():
            key, name = name_key(row["table_name"]), (row["schema_name"], row["table_name"])
            if self._names.setdefault(key, name) == name:
                self._tables.setdefault(key, {})[row["column_name"]] = row["category"]

    def refuse_replaced(self) -> None:
        """A snapshot does not hold against TRUNCATE, after which it would show no rows at all."""
        if replaced := self._ask("sources/postgres_replaced"):
            raise UnavailableError(
                f"{replaced['name']} was emptied or replaced while the source was being read. "
                "Run again when the database has been loaded."
            )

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
        relation, needed = ".".join(map(quoted, self._names[key])), "true"
        if patients is not None:
            in_pieces = not bound.keys().isdisjoint(table.of_kind("line"))
            column = bound[table.of_kind("patient")[0]]
            needed = _is_one_of(column, patients, or_empty=in_pieces)
        select = f"SELECT {cells} FROM {relation} WHERE ({needed})"
        with _faults_of(where):
            ranges = [
                Part(where, partial(self._snapshot.read, select, *cut), unread, is_range=True)
                for cut in self._cuts(relation)
            ]
        return [Part(where, partial(self._read, where, select), unread, ranges=ranges)]

    def _cuts(self, relation: str) -> list[tuple[str, int]]:
        """For each range of a large table, a condition on its pages and its first row's number."""
        sizes = self._ask("sources/postgres_size", relation)
        if not sizes or (count := min(range_count(sizes["bytes"]), sizes["pages"])) < 2:
            return []
        cuts = [f"'({sizes['pages'] * n // count},0)'::tid" for n in range(1, count)]
        # This also locks the table until the end, so that no VACUUM FULL moves its rows.
        counted = self._connection.fetch(
            f"SELECT width_bucket(ctid, ARRAY[{', '.join(cuts)}]) AS cut, count(*) AS size "
            f"FROM {relation} GROUP BY 1"
        )
        rows = {row["cut"]: row["size"] for row in counted.to_pylist()}
        starts = accumulate((rows.get(n, 0) for n in range(count - 1)), initial=1)
        between = (f"ctid >= {low} AND ctid < {high}" for low, high in pairwise(cuts))
        return list(
            zip([f"ctid < {cuts[0]}", *between, f"ctid >= {cuts[-1]}"], starts, strict=True)
        )

    @cached_property
    def _snapshot(self) -> _Snapshot:
        # This connection waits while the others read.
        self._connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        name = self._connection.fetch("SELECT pg_export_snapshot()")[0][0].as_py()
        return _Snapshot(self._settings, name, self._password)

    def _ask(self, query: str, *parameters: str) -> dict[str, Any] | None:
        """The first row, if any. Old servers and PostgreSQL's relatives lack some functions."""
        self._connection.execute("SAVEPOINT asking")
        try:
            rows = self._connection.fetch(read_sql(query), parameters).to_pylist()
        except (adbc.Error, pa.ArrowException, OSError):
            self._connection.execute("ROLLBACK TO asking")
            rows = []
        self._connection.execute("RELEASE asking")
        return next(iter(rows), None)

    def _read(self, where: str, select: str) -> Iterator[pa.RecordBatch]:
        with _faults_of(where):
            yield from numbered(self._connection.stream(select))


def _is_one_of(column: str, patients: pa.Array, or_empty: bool) -> str:
    """Literals, because the driver cannot stream a statement with parameters."""
    ids = ", ".join("'" + patient.replace("'", "''") + "'" for patient in patients.to_pylist())
    # The list holds ids as landing spells them: trimmed, and 12 for 12.0.
    cell = f"{quoted(column)}::text"
    padding = "[" + "".join(rf"\u{ord(character):04x}" for character in PADDING) + "]"
    trimmed = f"regexp_replace({cell}, '^{padding}+|{padding}+$', '', 'g')"
    cleaned = rf"regexp_replace({trimmed}, '^(-?\d+)\.0+$', '\1')"
    listed = f"{cleaned} IN (SELECT unnest(ARRAY[{ids}]::text[]))"
    # Whose id 1e+05 is, landing decides.
    listed += rf" OR {cell} ~ '^{padding}*[\d.]+[eE][+-]\d+{padding}*$'"
    return f"{listed} OR {quoted(column)} IS NULL" if or_empty else listed
