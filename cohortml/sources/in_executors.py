"""Copying files and ranges of tables in a cluster's executors, one task for each."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

import pyarrow as pa
from pyspark.sql import SparkSession

from cohortml.runtime.redaction import fault_folder, in_executor
from cohortml.sources.part_copy import Copied, PartCopy


def copy_in_executors(spark: SparkSession, copies: Sequence[PartCopy]) -> list[Copied | None]:
    """None for a file that the executors do not see as the driver does, or a range out of reach."""
    faults, seen = fault_folder(), [_look_at(copy) for copy in copies]

    def work(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for at in (at for batch in batches for at in batch["id"].to_pylist()):
            is_here = copies[at].part.is_range or (seen[at] and _look_at(copies[at]) == seen[at])
            if is_here and (copied := in_executor(copies[at].attempt, faults)):
                yield pa.record_batch({"id": [at], "copied": [json.dumps(asdict(copied))]})

    tasks = spark.range(0, len(copies), 1, len(copies))
    done = {row[0]: row[1] for row in tasks.mapInArrow(work, "id long, copied string").collect()}
    return [Copied(**json.loads(done[at])) if at in done else None for at in range(len(copies))]


def _look_at(copy: PartCopy) -> tuple[int, int] | None:
    if not (file := copy.part.file) or not os.access(file, os.R_OK):
        return None
    return file.stat().st_size, file.stat().st_mtime_ns
