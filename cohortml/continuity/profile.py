"""Counting the valid records by table, site and month, in one Spark job."""

from functools import reduce

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.continuity.losses import BUCKETS, ROWS, TEXT
from cohortml.quality.validated import Records
from cohortml.records.schema import TABLES, Table
from cohortml.records.values import OTHER, SPELLINGS, UNKNOWN

# Each kind often comes by a feed of its own. Echoes are few among notes, and decide most charts.
_KINDS = {
    "notes": ("note_type", [t for t in SPELLINGS["note_type"] if t not in (OTHER, UNKNOWN)]),
    "codes": ("system", list(TABLES["codes"].systems)),
}


def profile_of(records: Records) -> pd.DataFrame:
    """Rows, those of each kind, and each optional column's filled cells, by `losses.CELL`."""
    parts = [_counted(records, table) for table in TABLES.values()]
    counts = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), parts)
    return counts.toArrow().to_pandas()


def _counted(records: Records, table: Table) -> DataFrame:
    rows, month = records.table(table.name), "null"
    if "year" in rows.columns:
        month = "string(year)"
    elif table.time and table.name != "patients" and not records.shifted_dates:
        month = f"date_format({table.time}, 'yyyy-MM')"
        # Appointments that lie ahead are often cancelled.
        rows = rows.where(f"({table.time} >= current_date()) is not true")
    owner = "patient_id" if "patient_id" in rows.columns else ", ".join(table.key)
    optional = [column.name for column in table.columns if not column.required]
    optional += records.attributes if table.has_attributes else []
    filled = [
        F.count_if(F.col(name).cast("string") != UNKNOWN).alias(f"values of {name}")
        for name in optional
    ]
    text = [F.sum("text_bytes").alias(TEXT)] if table.name == "notes" else []
    column, kinds = _KINDS.get(table.name, ("", ()))
    each = [F.count_if(F.col(column) == kind).alias(f"{kind} {table.name}") for kind in kinds]
    return rows.groupBy(
        F.lit(table.name).alias("table"),
        F.expr("coalesce(site, '')" if "site" in rows.columns else "''").alias("site"),
        F.expr(f"coalesce({month}, '')").alias("month"),
        F.expr(f"pmod(xxhash64({owner}), {BUCKETS})").alias("bucket"),
    ).agg(F.count("*").alias(ROWS), *text, *filled, *each)
