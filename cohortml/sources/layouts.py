"""From landed tables to the native ones, in Spark. Only `skipped_rows` starts a job."""

import re
from dataclasses import dataclass

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.config.strict import suggestion
from cohortml.engine.queries import backticked, read_parquet
from cohortml.records.schema import TABLES, Table
from cohortml.runtime.errors import SettingsError
from cohortml.sources.copying import FILE, LandedTable
from cohortml.sources.landing import Landed
from cohortml.sources.parts import LINE

# A SELECT marks with this column the rows that are no fault and no use, such as a chart string.
SKIPPED = "_skipped"


@dataclass(frozen=True)
class Skipped:
    table: str
    rows_checked: int
    rows_skipped: int


def native_tables(spark: SparkSession, landed: Landed) -> dict[str, DataFrame]:
    """Every native table, with every column and attribute as text, then `_file` and `_line`."""
    layout, tables, given = landed.layout, {}, set()
    for name, table in TABLES.items():
        if name in layout.selects:
            rows = _select(spark, landed, name)
            tables[name] = _conform(rows, table.with_attributes(layout.attributes), landed)
            columns = set(rows.columns)
        else:
            tables[name] = _read(spark, landed.tables[name])
            columns = set(landed.tables[name].columns) - set(landed.tables[name].absent)
        given |= columns if name in ("patients", "encounters") else set()
    if absent := [name for name in layout.attributes if name not in given]:
        raise SettingsError(
            f"source.attributes: neither patients nor encounters has a column {absent[0]}"
            + (f" in the layout {layout.name}." if layout.selects else ".")
        )
    return tables


def skipped_rows(spark: SparkSession, landed: Landed) -> list[Skipped]:
    """For each table whose SELECT leaves rows out on purpose, how many."""
    counts = []
    for name, sql in landed.layout.selects.items():
        if SKIPPED in sql and SKIPPED in (rows := _select(spark, landed, name)).columns:
            checked, skipped = rows.agg(F.count("*"), F.count_if(SKIPPED)).collect()[0]
            counts.append(Skipped(name, checked, skipped))
    return counts


def _read(spark: SparkSession, table: LandedTable) -> DataFrame:
    types = {**dict.fromkeys(map(backticked, [*table.columns, FILE]), "STRING"), LINE: "BIGINT"}
    if table.path is None:
        nulls = ", ".join(f"CAST(NULL AS {kind}) AS {name}" for name, kind in types.items())
        return spark.sql(f"SELECT {nulls} WHERE false")
    return read_parquet(spark, table.path, ", ".join(map(" ".join, types.items())))


def _select(spark: SparkSession, landed: Landed, name: str) -> DataFrame:
    sql = re.sub(r";\s*(--.*\s*)*\Z", "", landed.layout.selects[name])
    sources = []
    for source, table in landed.tables.items():
        if re.search(rf"\b{source}\b", sql, re.I):
            # Under another name, so that a source's `patients` never meets the native one.
            _read(spark, table).createOrReplaceTempView(f"landed_{source}")
            sources.append(f"`{source}` AS (SELECT * FROM landed_{source})")
    # All on the first line, so that Spark's line numbers are the file's.
    prefix = f"WITH {', '.join(sources)} " * bool(sources)
    try:
        rows = spark.sql(f"{prefix}SELECT * FROM ({sql}\n)")
        return rows.toDF(*(column.lower() for column in rows.columns))
    except AnalysisException as error:
        reason = error.getMessage().strip().partition("\n")[0]
        raise SettingsError(f"{landed.layout.name}/{name}.sql: {reason}") from None


def _conform(rows: DataFrame, table: Table, landed: Landed) -> DataFrame:
    given, file = rows.columns, f"{landed.layout.name}/{table.name}.sql"
    problems = [
        f"{file}: {table.name} has no column '{name}'; {suggestion(name, table.column_names)}"
        for name in given
        if name not in (*table.column_names, *landed.layout.offered, FILE, LINE, SKIPPED)
    ]
    problems += [f"{file}: selects {name} twice" for name in set(given) if given.count(name) > 1]
    problems += [
        f"{file}: does not select the required column {column.name}"
        for column in table.columns
        if column.required and column.name not in given
    ]
    if problems:
        raise SettingsError("\n".join(problems))
    cells = []
    for column in table.columns:
        text = f"CAST({f'`{column.name}`' if column.name in given else 'NULL'} AS STRING)"
        text = rf"nullif(btrim({text}, ' \t\r\n'), '')"
        if column.kind in ("date", "timestamp"):
            # Dates that the SQL took out of JSON were out of landing's sight.
            local = f"from_utc_timestamp(try_cast({text} AS TIMESTAMP), '{landed.time_zone}')"
            zoned = f"{text} RLIKE ':[0-9.]+(Z|[+-][0-9:]+)$'"
            text = f"coalesce(if({zoned}, CAST({local} AS STRING), NULL), {text})"
        cells.append(F.expr(text).alias(column.name))
    if FILE in given and LINE in given:
        cells += [F.col(FILE).cast("string"), F.col(LINE).cast("long")]
    else:
        cells += [F.lit(file).alias(FILE), (F.monotonically_increasing_id() + 1).alias(LINE)]
    return (rows.where(f"{SKIPPED} IS NOT TRUE") if SKIPPED in given else rows).select(*cells)
