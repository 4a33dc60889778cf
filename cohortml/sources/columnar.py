"""Parquet files and Delta tables."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.runtime.errors import DataError
from cohortml.sources.definition import SourceTable
from cohortml.sources.parts import bind
from cohortml.sources.text_files import BLOCK


def parquet_batches(
    path: Path, name: str, table: SourceTable, unread: list[str], only: list[int] | None = None
) -> Iterator[pa.RecordBatch]:
    """Of all row groups, or `only` of some."""
    with pq.ParquetFile(
        path, coerce_int96_timestamp_unit="us", buffer_size=1 << 16, pre_buffer=False
    ) as file:
        bound = bind(file.schema_arrow.names, table, name, unread)
        headings = [file.schema_arrow.names[at] for at in bound.values()]
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((g.total_byte_size // (g.num_rows + 1) for g in groups), default=0)
        # Sizes in the file are after encoding, so repeated notes would look small.
        rows = min(BLOCK // (row_bytes + 1) + 1, 1 << (13 if table.of_kind("note") else 17))
        for batch in file.iter_batches(rows, only, headings, use_threads=False):
            yield batch.select(headings).rename_columns(list(bound))


def delta_batches(
    path: Path, name: str, table: SourceTable, unread: list[str]
) -> Iterator[pa.RecordBatch]:
    """The latest version. The folder's files also hold the rows that were deleted or changed."""
    from deltalake import DeltaTable  # slow to import

    try:
        delta = DeltaTable(path)
        found = [field.name for field in delta.schema().fields]
        bound = bind(found, table, name, unread)
        headings = [found[at] for at in bound.values()]
        for batch in pa.RecordBatchReader.from_stream(delta.scan(headings)):
            yield batch.select(headings).rename_columns(list(bound))
    except DataError:
        raise
    # The library raises plain exceptions too, whose messages can quote the content.
    except Exception:
        raise DataError(
            f"{name}: its _delta_log cannot be followed. Copy the whole Delta table again, or "
            "export it as plain Parquet."
        ) from None
