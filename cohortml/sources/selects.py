"""Running a layout's SQL files over the landed tables, with errors that name the file."""

import re
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.engine.cell_faults import naming_cell_faults
from cohortml.engine.queries import backticked, is_absent, materialise, no_rows, read_parquet
from cohortml.runtime.errors import SettingsError
from cohortml.sources.copying import LandedTable
from cohortml.sources.landing import Landed
from cohortml.sources.part_copy import FILE
from cohortml.sources.parts import LINE
from cohortml.sources.versions import DELETIONS, write_outdated

# The id in Patient/1, urn:uuid:1 or a URL with a version. A pattern takes far longer.
_FHIR_ID = re.compile(r"\bfhir_id\(([\w.]+)\)")
_ID_OF_REFERENCE = (
    r"substring_index(substring_index(substring_index(\1, '/_history/', 1), '/', -1), ':', -1)"
)


def read_landed(spark: SparkSession, table: LandedTable) -> DataFrame:
    types = [*((name, "string") for name in [*table.columns, FILE]), (LINE, "bigint")]
    if table.path is None:
        return no_rows(spark, types)
    return read_parquet(spark, table.path, ", ".join(f"{backticked(n)} {t}" for n, t in types))


def kept_in(landed: Landed, name: str) -> Path:
    return landed.folder / "selected" / name


class Selects:
    """A layout's queries. Its views are computed first, and the others may read them."""

    def __init__(self, spark: SparkSession, landed: Landed) -> None:
        self._spark, self._landed, self._layout = spark, landed, landed.layout
        self._sql = {
            **self._layout.selects,
            **{f"views/{n}": s for n, s in self._layout.views.items()},
        }
        self._sources: list[str] = []
        every_query = "\n".join(self._sql.values())
        for name, table in landed.tables.items():
            if re.search(rf"\b{name}\b", every_query, re.I):
                rows, json = read_landed(spark, table), self._layout.tables[name].of_kind("json")
                self._offer(name, self._with_outdated(name, rows, json[0]) if json else rows)
        for name in self._layout.views:
            rows = self.kept(f"views/{name}", self.rows(f"views/{name}"))
            # Spark plans away a join with a table that it knows to be empty.
            self._offer(name, no_rows(spark, rows.dtypes) if rows.isEmpty() else rows)

    def file(self, name: str) -> str:
        return f"{self._layout.name}/{name}.sql"

    def rows(self, name: str) -> DataFrame:
        sql = re.sub(r";\s*(--.*\s*)*\Z", "", self._sql[name])
        sql, read = _FHIR_ID.sub(_ID_OF_REFERENCE, sql), self._read_by(name)
        sources = ", ".join(f"`{source}` AS (SELECT * FROM landed_{source})" for source in read)
        try:
            # All on the first line, so that Spark's line numbers are the file's.
            rows = self._spark.sql(f"WITH {sources} " * bool(read) + f"SELECT * FROM ({sql}\n)")
            return rows.toDF(*(column.lower() for column in rows.columns))
        except AnalysisException as error:
            reason = error.getMessage().strip().partition("\n")[0]
            raise SettingsError(f"{self.file(name)}: {reason}") from None

    def kept(self, name: str, rows: DataFrame) -> DataFrame:
        """`rows` from Parquet, so that a query runs once however often its table is read."""
        folder = kept_in(self._landed, name)
        return naming_cell_faults(
            self.file(name), lambda: rows if is_absent(rows) else materialise(rows, folder)
        )

    def lacks_named_rows(self, name: str) -> bool:
        """Whether a query reads tables of drugs or results, and all are empty: as most often."""
        read = [s for s in self._read_by(name) if s in self._layout.tables]
        named = [self._landed.tables[s] for s in read if self._layout.tables[s].only_named]
        return bool(named) and not any(table.rows for table in named)

    def _with_outdated(self, name: str, resources: DataFrame, column: str) -> DataFrame:
        landed, places = self._landed.tables[name].path, kept_in(self._landed, f"{name}.outdated")
        places.parent.mkdir(exist_ok=True)
        bundles = self._landed.tables.get(DELETIONS)
        deletions = bundles.path if bundles and bundles.columns == ["resource"] else None
        if landed is None or not write_outdated(landed, column, deletions, places):
            return resources.withColumn("_outdated", F.lit(False))
        outdated = read_parquet(self._spark, places, f"{FILE} string, {LINE} bigint")
        return resources.join(
            outdated.withColumn("_outdated", F.lit(True)), [FILE, LINE], "left"
        ).fillna({"_outdated": False})

    def _read_by(self, name: str) -> list[str]:
        return [s for s in self._sources if re.search(rf"\b{s}\b", self._sql[name], re.I)]

    def _offer(self, name: str, rows: DataFrame) -> None:
        # Under another name, so that a source's `patients` never meets the native one.
        rows.createOrReplaceTempView(f"landed_{name}")
        self._sources += [name] * (name not in self._sources)
