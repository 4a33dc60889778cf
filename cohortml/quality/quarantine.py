"""Where the rejected rows are. The rows themselves stay in the source."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.records.schema import TABLES


def rejected_rows(checked: Mapping[str, DataFrame]) -> DataFrame:
    """The rows of `quarantine`."""
    parts = [
        rows.where("rejected_by is not null").selectExpr(
            f"'{table}' as table_name",
            "rejected_by as rule",
            "_file as file",
            "_line as line",
            f"string({TABLES[table].columns[0].name}) as key",
        )
        for table, rows in checked.items()
    ]
    return reduce(lambda left, right: left.union(right), parts)


def quarantine_in(folder: Path) -> Path:
    return folder / "quarantine"


def rejected_patients(folder: Path) -> int:
    """Conflicting rows with one id are one patient, and each row without an id is another."""
    if not (path := quarantine_in(folder)).exists():
        return 0
    ids = pq.read_table(path, columns=["key"], filters=pc.field("table_name") == "patients")["key"]
    return len(ids.drop_null().unique()) + int(ids.null_count)


def first_places(checked: Mapping[str, DataFrame]) -> dict[tuple[str, str], str]:
    """For each table and broken rule, the file and line of the first row that breaks it."""
    parts = [
        rows.where("broken is not null").selectExpr(
            f"'{table}' as table_name",
            "explode(split(broken, ' ')) as rule",
            "struct(_file, _line) as place",
        )
        for table, rows in checked.items()
    ]
    firsts = (
        reduce(lambda left, right: left.union(right), parts)
        .groupBy("table_name", "rule")
        .agg(F.min("place"))
    )
    return {
        (table, rule): f"first at {file}, line {line}"
        for table, rule, (file, line) in firsts.collect()
    }
