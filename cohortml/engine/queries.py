"""Running the files in sql/, and keeping their results."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from cohortml.databases.sql import read_sql


def run_sql(name: str, values: Mapping[str, Any] | None = None, **tables: DataFrame) -> DataFrame:
    """sql/<name>.sql, in which `{table}` stands for one of `tables` and `:value` for a value."""
    spark = next(iter(tables.values())).sparkSession
    return spark.sql(read_sql(name), args=dict(values) if values else None, **tables)


def spark_path(path: Path) -> str:
    """Spark takes a bare path to be in the cluster's own file system."""
    return f"file://{path.absolute()}"


def read_parquet(
    spark: SparkSession, path: Path, schema: StructType | str | None = None
) -> DataFrame:
    """With its schema given, this starts no job."""
    reader = spark.read if schema is None else spark.read.schema(schema)
    # In reading, a path is a pattern.
    return reader.parquet(re.sub(r"([\\*?\[\]{}])", r"\\\1", spark_path(path)))


def no_rows(spark: SparkSession, columns: Iterable[tuple[str, str]]) -> DataFrame:
    """A table of these names and types that Spark knows to be empty, and plans away."""
    nulls = ", ".join(f"CAST(NULL AS {kind}) AS {backticked(name)}" for name, kind in columns)
    return spark.sql(f"SELECT {nulls} WHERE false")


def is_absent(rows: DataFrame) -> bool:
    """Whether `rows` are empty for want of any input. Files are not read to find out."""
    return not rows.inputFiles() and rows.isEmpty()


def materialise(rows: DataFrame, folder: Path) -> DataFrame:
    """Compute `rows` once. Parquet, unlike Spark's cache, is also readable without Spark."""
    rows.write.parquet(spark_path(folder), mode="overwrite")
    return read_parquet(rows.sparkSession, folder, rows.schema)


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
