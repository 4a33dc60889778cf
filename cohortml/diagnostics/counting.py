"""Distinct patients in all, by year, by site and by both."""

from pathlib import Path
from typing import Any

import duckdb
from pyspark.sql import DataFrame

from cohortml.databases.sql import read_sql
from cohortml.engine.queries import run_sql

Row = dict[str, Any]


def count_patients(rows: DataFrame, shifted_dates: bool) -> list[Row]:
    """`rows` has `patient_id`, `occurred_at`, `site`, and the struct `subject` to count by."""
    counted = run_sql("diagnostics/patients", {"shifted_dates": shifted_dates}, rows=rows).toArrow()
    return counted.sort_by([("patients", "descending")]).to_pylist()


def open_duckdb(scratch: Path) -> duckdb.DuckDBPyConnection:
    """What does not fit its memory goes to disk."""
    return duckdb.connect(config={"temp_directory": str(scratch / ".spill"), "memory_limit": "1GB"})


def counting_in_duckdb(rows: str, shifted_dates: bool) -> str:
    """DuckDB's query for the same counts of the query `rows`."""
    sql = read_sql("diagnostics/patients").replace(":shifted_dates", str(shifted_dates))
    return sql.format(rows=f"({rows})")


def totals(rows: list[Row], kind: str) -> list[Row]:
    """The rows of one kind for all years and all sites, in the order given."""
    return [row for row in rows if (row["kind"], row["year"], row["site"]) == (kind, None, None)]
