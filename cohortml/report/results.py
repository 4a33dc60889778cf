"""Reading the aggregate tables. Neither the report nor a release ever sees a patient's row."""

from typing import Any

from cohortml.databases.sql import read_sql
from cohortml.warehouse.base import Warehouse, nothing_published

Row = dict[str, Any]
Tables = dict[str, list[Row]]

_OF_THE_RUN = (
    "alarms",
    "attrition",
    "case_counts",
    "cohort_characteristics",
    "confusion_matrix",
    "data_quality",
    "definitions",
    "drift",
    "model_curves",
    "outcome_monitoring",
    "outcome_report",
    "ppv_report",
    "rates",
    "review_agreement",
    "review_samples",
    "smoothed_accuracy",
    "trends",
)
# Written on demand, by a flow of their own.
_PORTABILITY = ("portability_ngrams", "portability_report", "portability_verdict")


def read_results(warehouse: Warehouse, only: tuple[str, ...] = ()) -> Tables:
    """The last completed run's tables (or `only` these), with that run as the one row of `runs`."""
    if not (run := last_run(warehouse)):
        raise nothing_published()
    tables = {"runs": [run]}
    for table in only or (*_OF_THE_RUN, *_PORTABILITY):
        if table in _PORTABILITY:
            tables[table] = read_rows(warehouse, f"SELECT * FROM {table}")
        else:
            sql = read_sql("report/of_run").format(table=table)
            tables[table] = read_rows(warehouse, sql, run["run_id"])
    if not only and read_rows(warehouse, read_sql("report/stopped_since"), run["run_id"]):
        tables["alarms"].append(
            {"run_id": run["run_id"], "kind": "stopped", "name": None, "site": None}
        )
    if not only and read_rows(warehouse, "SELECT 1 AS kept FROM releases"):
        tables["last_release"] = read_rows(
            warehouse, read_sql("report/last_release"), run["run_id"]
        )
    return tables


def last_run(warehouse: Warehouse) -> Row:
    """The run whose results are current, or an empty row."""
    runs = read_rows(warehouse, read_sql("report/last_run")) if warehouse.has_results() else []
    return first(runs)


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
