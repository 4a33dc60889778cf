"""From landed tables to the native ones, in Spark."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.config.strict import suggestion
from cohortml.engine.cell_faults import naming_cell_faults
from cohortml.records.schema import TABLES, Table
from cohortml.runtime.errors import SettingsError
from cohortml.sources.copying import FILE
from cohortml.sources.landing import Landed
from cohortml.sources.parts import LINE
from cohortml.sources.selects import Selects, read_landed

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
        if name in layout.selects:
            rows = selects.rows(name)
            given[name] = set(rows.columns)
            return selects.kept(name, _conform(rows, table, landed))
        given[name] = set(landed.tables[name].columns) - set(landed.tables[name].absent)
        return read_landed(spark, landed.tables[name])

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


def skipped_rows(spark: SparkSession, landed: Landed) -> list[Skipped]:
    """For each table and each reason for which its SELECT leaves rows out, how many."""
    names = [name for name, sql in landed.layout.selects.items() if SKIPPED in sql.lower()]
    if not names:
        return []
    selects, skips = Selects(spark, landed), landed.layout.skips
    words = skips.harmless | skips.lost

    def count(name: str) -> list[Skipped]:
        rows = selects.rows(name)
        if SKIPPED not in rows.columns:
            return []
        # A reason that the layout does not declare could be a cell, and is never shown.
        reason = F.expr(_reason(rows))
        reason = F.when(reason.isNull() | reason.isin(list(words)), reason).otherwise(_ANY_REASON)
        counted = naming_cell_faults(selects.file(name), rows.groupBy(reason).count().collect)
        counts = {row[0]: row[1] for row in counted}
        unnamed = f"{selects.file(name)} leaves the row out"
        return [
            Skipped(
                name,
                key,
                words.get(key, unnamed),
                key not in skips.harmless,
                sum(counts.values()),
                counts[key],
            )
            for key in sorted(filter(None, counts))
        ]

    with ThreadPoolExecutor(len(names)) as pool:
        return [skipped for found in pool.map(count, names) for skipped in found]


def _reason(rows: DataFrame) -> str:
    return SKIPPED if dict(rows.dtypes)[SKIPPED] == "string" else f"if({SKIPPED} IS TRUE, '', NULL)"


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
    return (rows.where(f"{_reason(rows)} IS NULL") if SKIPPED in given else rows).select(*cells)
