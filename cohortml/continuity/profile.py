"""Counting the valid records by table, site and month, in one Spark job."""

from functools import reduce

import pandas as pd
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cohortml.continuity.losses import BUCKETS, CELL, ROWS, TEXT
from cohortml.quality.validated import Records
from cohortml.records.schema import TABLES, Table
from cohortml.records.values import OTHER, SPELLINGS, UNKNOWN

# Each kind often comes by a feed of its own. Echoes are few among notes, and decide most charts.
_KINDS: dict[str, tuple[str, list[str]]] = {
    "notes": ("note_type", [t for t in SPELLINGS["note_type"] if t not in (OTHER, UNKNOWN)]),
    "codes": ("system", list(TABLES["codes"].systems)),
}


def profile_of(records: Records) -> dict[str, pd.DataFrame]:
    """For each table, its measures by `losses.CELL`."""
    measures = {name: _measures(table, records) for name, table in TABLES.items()}
    parts = [_counted(records, TABLES[name], own) for name, own in measures.items()]
    counted = reduce(lambda left, right: left.union(right), parts).toArrow()
    profile = {}
    for name, own in measures.items():
        rows = counted.filter(pc.field("table") == name)
        counts = pc.list_flatten(rows["counts"]).to_numpy().reshape(-1, len(own))
        cells = pd.MultiIndex.from_frame(rows.select(CELL).to_pandas())
        profile[name] = pd.DataFrame(counts, cells, list(own))
    return profile


def _measures(table: Table, records: Records) -> dict[str, Column]:
    """Rows, the filled cells of each optional column, and the rows of each kind."""
    optional = [column.name for column in table.columns if not column.required]
    optional += records.attributes if table.has_attributes else []
    types = dict(records.table(table.name).dtypes)
    column, kinds = _KINDS.get(table.name, ("", []))
    return {
        ROWS: F.count("*"),
        **({TEXT: F.sum("text_bytes")} if table.name == "notes" else {}),
        **{f"values of {c}": _filled(c, types[c]) for c in optional},
        **{f"{kind} {table.name}": F.count_if(F.col(column) == kind) for kind in kinds},
    }


def _filled(column: str, kind: str) -> Column:
    return F.count_if(F.col(column) != UNKNOWN) if kind == "string" else F.count(column)


def _counted(records: Records, table: Table, measures: dict[str, Column]) -> DataFrame:
    rows, month, spelt = records.table(table.name), "null", "string(month)"
    if "year" in rows.columns:
        month = "year"
    elif table.time and table.name != "patients" and not records.shifted_dates:
        # Spelt once for each cell: that takes far longer than counting a row.
        month, spelt = f"trunc(date({table.time}), 'month')", "left(string(month), 7)"
        # Appointments that lie ahead are often cancelled.
        rows = rows.where(f"({table.time} >= current_date()) is not true")
    owner = "patient_id" if "patient_id" in rows.columns else ", ".join(table.key)
    cells = rows.groupBy(
        F.expr("coalesce(site, '')" if "site" in rows.columns else "''").alias("site"),
        F.expr(month).alias("month"),
        F.expr(f"pmod(xxhash64({owner}), {BUCKETS})").alias("bucket"),
    ).agg(F.array(*measures.values()).alias("counts"))
    return cells.selectExpr(
        f"'{table.name}' as table", "site", f"coalesce({spelt}, '') as month", "bucket", "counts"
    )
