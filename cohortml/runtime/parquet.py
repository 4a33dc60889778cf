"""Streaming the Parquet files that one stage leaves for the next."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def files_in(folder: Path) -> list[Path]:
    """Those that Spark and Arrow would read."""
    return sorted(folder.glob("[!._]*.parquet"))


def batches_of(
    files: Iterable[Path], columns: list[str] | None = None, rows: int = 1 << 16
) -> Iterator[pa.RecordBatch]:
    for path in files:
        # Reading ahead would hold a whole file's columns in memory.
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield from file.iter_batches(rows, columns=columns)
