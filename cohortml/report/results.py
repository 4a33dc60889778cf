"""Reading the aggregate tables. Neither the report nor a release ever sees a patient's row."""

from typing import Any

from cohortml.databases.sql import read_sql
from cohortml.warehouse.base import Warehouse, nothing_published

Row = dict[str, Any]
Tables = dict[str, list[Row]]

_OF_THE_RUN = (
    "attrition",
    "case_counts",
    "cohort_characteristics",
    "confusion_matrix",
    "data_quality",
    "drift",
    "model_curves",
    "outcome_report",
    "ppv_report",
    "review_agreement",
    "review_samples",
)
# Written on demand, by a flow of their own.
_PORTABILITY = ("portability_ngrams", "portability_report", "portability_verdict")


def read_results(warehouse: Warehouse, only: tuple[str, ...] = ()) -> Tables:
    """The last completed run's tables (or `only` these), with that run as the one row of `runs`."""
    runs = read_rows(warehouse, read_sql("report/last_run")) if warehouse.has_results() else []
    if not runs:
        raise nothing_published()
    tables = {"runs": runs}
    for table in only or (*_OF_THE_RUN, *_PORTABILITY):
        if table in _PORTABILITY:
            tables[table] = read_rows(warehouse, f"SELECT * FROM {table}")
        else:
            sql = read_sql("report/of_run").format(table=table)
            tables[table] = read_rows(warehouse, sql, runs[0]["run_id"])
    return tables


def read_rows(warehouse: Warehouse, sql: str, *parameters: str) -> list[Row]:
    return warehouse.query(sql, parameters).read_all().to_pylist()


def where(rows: list[Row], **values: object) -> list[Row]:
    return [row for row in rows if values.items() <= row.items()]


def first(rows: list[Row], **values: object) -> Row:
    """The first row with these values, or an empty one."""
    return next(iter(where(rows, **values)), {})


def about(tables: Tables, name: str) -> Tables:
    """Each table's rows about one phenotype or outcome."""
    keys = ("phenotype", "outcome", "name")
    return {
        table: [row for row in rows if name in map(row.get, keys)] for table, rows in tables.items()
    }
