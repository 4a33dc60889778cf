"""From landed tables to the native ones, in Spark."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.config.strict import suggestion
from cohortml.engine.queries import no_rows, read_parquet
from cohortml.records.schema import TABLES, Table
from cohortml.runtime.errors import SettingsError
from cohortml.sources.copying import LandedTable
from cohortml.sources.definition import Skips
from cohortml.sources.landing import Landed
from cohortml.sources.part_copy import FILE
from cohortml.sources.parts import LINE
from cohortml.sources.selects import Selects, kept_in, read_landed

# A SELECT leaves a row out, and has it counted, with true or a reason's name in this column.
SKIPPED = "_skipped"
_ANY_REASON = "by_layout"


@dataclass(frozen=True)
class Skipped:
    table: str
    reason: str
    description: str
    # Whether such a row may be a record that the patient really has.
    lost: bool
    rows_checked: int
    rows_skipped: int


def native_tables(spark: SparkSession, landed: Landed) -> dict[str, DataFrame]:
    """Every native table, with every column and attribute as text, then `_file` and `_line`."""
    layout, selects = landed.layout, Selects(spark, landed)
    given: dict[str, set[str]] = {}

    def native(name: str) -> DataFrame:
        table = TABLES[name].with_attributes(layout.attributes)
        if name not in layout.selects:
            given[name] = set(landed.tables[name].columns) - set(landed.tables[name].absent)
            return read_landed(spark, landed.tables[name])
        if table.only_named and selects.lacks_named_rows(name):
            return read_landed(spark, LandedTable(table.column_names))
        rows = selects.rows(name)
        given[name] = set(rows.columns)
        rows = selects.kept(name, _conform(rows, table, landed))
        return rows.where(f"{SKIPPED} IS NULL").drop(SKIPPED)

    with ThreadPoolExecutor(len(TABLES)) as pool:
        tables = dict(zip(TABLES, pool.map(native, TABLES), strict=True))
    if absent := [
        name for name in layout.attributes if name not in given["patients"] | given["encounters"]
    ]:
        raise SettingsError(
            f"source.attributes: neither patients nor encounters has a column {absent[0]}"
            + (f" in the layout {layout.name}." if layout.selects else ".")
        )
    return tables


def texts_of(landed: Landed) -> Path | None:
    """Where `native_tables` has left the notes' text, if there are notes."""
    if "notes" not in landed.layout.selects:
        return landed.tables["notes"].path
    return folder if (folder := kept_in(landed, "notes")).exists() else None


def read_texts(spark: SparkSession, folder: Path | None) -> DataFrame:
    """Each note's text by its place, from `texts_of`."""
    columns = [("patient_id", "string"), (FILE, "string"), (LINE, "bigint"), ("text", "string")]
    if folder is None:
        return no_rows(spark, columns)
    schema = ", ".join(f"{name} {kind}" for name, kind in [*columns, (SKIPPED, "string")])
    return read_parquet(spark, folder, schema).where(f"{SKIPPED} IS NULL").drop(SKIPPED)


def skipped_rows(spark: SparkSession, landed: Landed) -> list[Skipped]:
    """For each table and reason, how many rows `native_tables` has left out."""
    layout, found = landed.layout, []
    words = layout.skips.harmless | layout.skips.lost
    for name, sql in layout.selects.items():
        if SKIPPED not in sql.lower() or not (folder := kept_in(landed, name)).exists():
            continue
        rows = read_parquet(spark, folder, f"{SKIPPED} STRING")
        counts = {row[0]: row[1] for row in rows.groupBy(SKIPPED).count().collect()}
        for reason in sorted(filter(None, counts)):
            why = words.get(reason, f"{layout.name}/{name}.sql leaves the row out")
            lost = reason not in layout.skips.harmless
            found.append(Skipped(name, reason, why, lost, sum(counts.values()), counts[reason]))
    return found


def _reason(rows: DataFrame, skips: Skips) -> Column:
    kind, given = dict(rows.dtypes).get(SKIPPED), F.col(SKIPPED)
    if kind != "string":
        return F.when(given.cast("boolean") if kind else F.lit(False), _ANY_REASON)
    # A reason that the layout does not declare could be a cell, and is never shown.
    declared = given.isNull() | given.isin([*skips.harmless, *skips.lost])
    return F.when(declared, given).otherwise(_ANY_REASON)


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
    return rows.select(*cells, _reason(rows, landed.layout.skips).alias(SKIPPED))
