"""What a stage hands to the warehouse, and how its rows are brought to the declared types."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cohortml.warehouse.schema import Table, declared_tables, table_like


@dataclass(frozen=True)
class Result:
    """Rows of one table about one subject: a phenotype, an outcome, or "" for the whole run."""

    table: str
    subject: str
    rows: pa.Table | Path
    # Columns of the project's own, which the table gains after its declared ones.
    attributes: tuple[str, ...] = ()

    @property
    def declaration(self) -> Table:
        table = declared_tables()[self.table]
        if not self.attributes or isinstance(self.rows, Path):
            return table
        own = table_like(self.table, self.rows.select(self.attributes).schema)
        return replace(table, columns=table.columns + own.columns)

    @classmethod
    def of(cls, table: str, rows: list[dict[str, Any]], subject: str = "", **shared: Any) -> Self:
        """From rows as dicts, each of which also gets the `shared` columns."""
        rows = [shared | row for row in rows]
        names = dict.fromkeys(name for row in rows for name in row)
        return cls(table, subject, pa.table({n: [row.get(n) for row in rows] for n in names}))

    def check(self) -> None:
        """Refuse what no declaration covers, before anything is written."""
        if self.table not in declared_tables():
            raise ValueError(f"no warehouse table is called {self.table}")
        if isinstance(self.rows, Path):
            names = {name for part in _parts(self.rows) for name in pq.read_schema(part).names}
        else:
            names = set(self.rows.column_names)
        if unknown := names - set(self.declaration.arrow_schema.names):
            raise ValueError(f"{self.table} declares no column {', '.join(sorted(unknown))}")

    def batches(self) -> Iterator[pa.RecordBatch]:
        if isinstance(self.rows, Path):
            for part in _parts(self.rows):
                with pq.ParquetFile(part, coerce_int96_timestamp_unit="us") as file:
                    yield from file.iter_batches()
        else:
            yield from self.rows.to_batches()


def _parts(folder: Path) -> list[Path]:
    # Unlike a glob, this raises when the folder is missing, which must not read as "no rows".
    return sorted(path for path in folder.iterdir() if path.suffix == ".parquet")


def conform(batch: pa.RecordBatch, table: Table) -> pa.RecordBatch:
    """`batch` with exactly the table's columns and types, holding only what both back ends can."""
    columns = []
    for field in table.arrow_schema:
        if field.name not in batch.schema.names:
            columns.append(pa.nulls(len(batch), field.type))
            continue
        column = batch[field.name]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        try:
            column = column.cast(field.type)
        except pa.ArrowException:
            # Arrow's own message quotes the value.
            raise ValueError(
                f"{table.name}.{field.name} takes {field.type}, and was given {column.type}"
            ) from None
        if field.type == pa.string():
            column = pc.replace_substring(column, "\0", " ")
        columns.append(column)
    return pa.record_batch(columns, schema=table.arrow_schema)
