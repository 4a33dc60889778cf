"""Sources that only Spark can reach: a JDBC URL, or a database of its catalog.

Spark exports each table once, and from there it is landed like any folder of Parquet files.
"""

import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.engine.queries import backticked, spark_path
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.sources.definition import SourceTable
from cohortml.sources.folder import parquet_batches
from cohortml.sources.parts import Part, bind, numbered
from cohortml.sources.settings import SourceSettings

# Spark gives a missing table and a missing grant the same name, so the driver's words decide.
_NO_SUCH_TABLE = re.compile(
    r"JDBC_EXTERNAL_ENGINE_SYNTAX_ERROR.*"
    r"(does(n't| not) exist|not found|no such table|invalid object name|SQLCODE=-204)",
    re.I,
)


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
            yield _JdbcSource(spark, settings, exports, project_dir, password)
        else:
            yield _CatalogSource(spark, settings, exports)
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
    def __init__(self, spark: SparkSession, settings: SourceSettings, exports: Path) -> None:
        self._spark, self._settings, self._exports = spark, settings, exports

    def _find(self, name: str) -> tuple[str, DataFrame] | None:
        raise NotImplementedError

    def how_to_add(self, name: str) -> str:
        return "Check `location`, `schemas` and `layout` under [source]."

    def parts(self, name: str, table: SourceTable, patients: pa.Array | None) -> list[Part]:
        if (found := self._find(name)) is None:
            return []
        where, rows = found
        bound = bind(rows.columns, table, where)
        rows = rows.select(
            *(F.col(backticked(rows.columns[at])).alias(c) for c, at in bound.items())
        )
        rows.write.parquet(spark_path(self._exports / name), mode="overwrite")
        return [Part(where, partial(self._read, name, where, table))]

    def _read(self, name: str, where: str, table: SourceTable) -> Iterator[pa.RecordBatch]:
        files = sorted((self._exports / name).glob("*.parquet"))
        return numbered(batch for file in files for batch in parquet_batches(file, where, table))


class _CatalogSource(SparkSource):
    def __init__(self, spark: SparkSession, settings: SourceSettings, exports: Path) -> None:
        super().__init__(spark, settings, exports)
        self._tables: dict[str, str] = {}
        first = settings.location.removeprefix("catalog:")
        for database in (first, *settings.schemas):
            path = ".".join(map(backticked, database.split(".")))
            for row in spark.sql(f"SHOW TABLES IN {path}").collect():
                if not row.isTemporary:
                    self._tables.setdefault(
                        row.tableName.lower(), f"{path}.{backticked(row.tableName)}"
                    )

    def _find(self, name: str) -> tuple[str, DataFrame] | None:
        path = self._tables.get(name)
        return (path.replace("`", ""), self._spark.table(path)) if path else None


class _JdbcSource(SparkSource):
    def __init__(
        self,
        spark: SparkSession,
        settings: SourceSettings,
        exports: Path,
        project_dir: Path,
        password: str | None,
    ) -> None:
        super().__init__(spark, settings, exports)
        # Without a fetch size some drivers hold a whole table in memory.
        self._options = {
            "url": settings.location,
            "fetchsize": "2000",
            "preferTimestampNTZ": "true",
        }
        if settings.driver_jar:
            jar = (project_dir / Path(settings.driver_jar).expanduser()).resolve()
            self._options["driver"] = settings.jdbc_options.get("driver") or _driver_class(jar)
            spark.sql(f"ADD JAR '{jar.as_uri()}'")
        self._options |= settings.jdbc_options | ({"password": password} if password else {})

    def _find(self, name: str) -> tuple[str, DataFrame] | None:
        for prefix in [f"{schema}." for schema in self._settings.schemas] or [""]:
            reader = self._spark.read.format("jdbc").options(**self._options, dbtable=prefix + name)
            try:
                return prefix + name, reader.load()
            except (PySparkException, Py4JError) as error:
                if not _NO_SUCH_TABLE.search(str(error)):
                    raise
        return None


def _driver_class(jar: Path) -> str:
    try:
        with zipfile.ZipFile(jar) as archive:
            listed = archive.read("META-INF/services/java.sql.Driver").decode()
        return re.findall(r"^[\w.$]+", listed, re.M)[0]
    except (OSError, LookupError, zipfile.BadZipFile):
        raise SettingsError(
            f"source.driver_jar: {jar} is missing, or names no JDBC driver. Check the path, or "
            "give the driver's class as `driver` in jdbc_options."
        ) from None
