"""Sources that only Spark can reach: a JDBC URL, or a database of its catalog.

Spark exports each table once, by one query, since several JDBC connections share no snapshot.
The export stands still, and so is landed in ranges.
"""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.engine.queries import backticked, spark_path
from cohortml.runtime.errors import UnavailableError
from cohortml.sources.columnar import parquet_batches
from cohortml.sources.definition import SourceTable
from cohortml.sources.jdbc import JdbcTables
from cohortml.sources.parts import Part, bind, numbered, range_count
from cohortml.sources.settings import SourceSettings

Found = tuple[str, DataFrame] | None


@contextmanager
def open_through_spark(
    spark: SparkSession,
    settings: SourceSettings,
    project_dir: Path,
    folder: Path,
    password: str | None,
) -> Iterator["SparkSource"]:
    exports = folder.absolute() / "exports"
    try:
        if settings.kind == "jdbc":
            yield SparkSource(JdbcTables(spark, settings, project_dir, password).find, exports)
        else:
            yield SparkSource(_CatalogTables(spark, settings).find, exports)
    except (PySparkException, Py4JError) as error:
        reason = _root_cause(error).replace(password or "\0", "***")
        raise UnavailableError(f"Cannot read {settings.location}: {reason}") from None
    finally:
        shutil.rmtree(exports, ignore_errors=True)


def _root_cause(error: Exception) -> str:
    """Spark's name for the fault and the driver's own class. Their messages can quote a row."""
    names = re.findall(r"(?<=\[)[A-Z_]{6,}(?:\.[A-Z_]+)?(?=\])|\w+Exception", str(error))
    return ", ".join(list(dict.fromkeys(names))[:5]) or type(error).__name__


class SparkSource:
    def __init__(self, find: Callable[[str], Found], exports: Path) -> None:
        self._find, self._exports = find, exports

    def unread_files(self) -> list[str]:
        return []

    def how_to_add(self, name: str) -> str:
        return "Check `location`, `schemas` and `layout` under [source]."

    def parts(self, name: str, table: SourceTable, patients: pa.Array | None) -> list[Part]:
        if (found := self._find(name)) is None:
            return []
        where, rows = found
        unread: list[str] = []
        bound = bind(rows.columns, table, where, unread)
        rows = rows.select(
            *(F.col(backticked(rows.columns[at])).alias(c) for c, at in bound.items())
        )
        rows.write.parquet(spark_path(self._exports / name), mode="overwrite")
        files = sorted((self._exports / name).glob("*.parquet"))
        groups = list(_row_groups(files))
        count = min(range_count(sum(file.stat().st_size for file in files)), len(groups))
        runs = (
            groups[len(groups) * n // count : len(groups) * (n + 1) // count] for n in range(count)
        )
        ranges = [Part(where, partial(_read, where, table, r), unread, is_range=True) for r in runs]
        whole = partial(_read, where, table, groups)
        return [Part(where, whole, unread, ranges=ranges if count > 1 else ())]


class _RowGroup(NamedTuple):
    file: Path
    number: int
    first_row: int


def _row_groups(files: list[Path]) -> Iterator[_RowGroup]:
    start = 1
    for file in files:
        about = pq.read_metadata(file)
        for number in range(about.num_row_groups):
            yield _RowGroup(file, number, start)
            start += about.row_group(number).num_rows


def _read(where: str, table: SourceTable, groups: list[_RowGroup]) -> Iterator[pa.RecordBatch]:
    for file, own in groupby(groups, lambda group: group.file):
        _, numbers, starts = zip(*own, strict=True)
        yield from numbered(parquet_batches(file, where, table, [], list(numbers)), starts[0])


class _CatalogTables:
    def __init__(self, spark: SparkSession, settings: SourceSettings) -> None:
        self._spark = spark
        self._tables: dict[str, str] = {}
        first = settings.location.removeprefix("catalog:")
        for database in (first, *settings.schemas):
            path = ".".join(map(backticked, database.split(".")))
            for row in spark.sql(f"SHOW TABLES IN {path}").collect():
                if not row.isTemporary:
                    self._tables.setdefault(
                        row.tableName.lower(), f"{path}.{backticked(row.tableName)}"
                    )

    def find(self, name: str) -> Found:
        path = self._tables.get(name)
        return (path.replace("`", ""), self._spark.table(path)) if path else None
