"""Scoring rows in executors, skipping those that an earlier run scored as they are now."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from cohortml.engine.queries import materialise, read_parquet
from cohortml.runtime.build import build_hash
from cohortml.runtime.redaction import fault_folder, for_driver, keep_faults_in

# Spark passes over a file whose name starts so.
_CHECKSUM = "_checksum"
# Takes some input rows, and gives one row for each, in the same order.
Scorer = Callable[[pa.RecordBatch], pa.Table]


@dataclass(frozen=True)
class Scoring:
    # The column that identifies a row.
    key: str
    # Called once in each task. It travels by pickle, with all that the scorer needs: executors
    # may not see the driver's disk.
    make_scorer: Callable[[], Scorer]
    schema: pa.Schema
    # Names all that a score depends on besides the row, such as the model's version.
    recipe: str


def score_changed(
    contents: DataFrame,
    inputs: Callable[[DataFrame], DataFrame],
    scoring: Scoring,
    folder: Path,
    memory: Path,
) -> DataFrame:
    """Write a score for each row of `contents` to `folder`, with `fresh` true where it is new.

    `contents` has the key and columns that change whenever the row's input does, so that finding
    what changed reads no text. `inputs` turns some keys into the rows that the scorer takes.
    `memory` is where `remember` put the last scores.
    """
    key, spark = scoring.key, contents.sparkSession
    recipe = F.lit(f"{build_hash()} {scoring.recipe} {scoring.schema}")
    # As JSON, since the hash function would skip NULLs and so miss a value that changed column.
    content = F.xxhash64(recipe, F.to_json(F.struct(*contents.columns)))
    hashes = contents.select(key, content.alias("content_hash"))
    fields = pa.schema([(key, pa.string()), ("content_hash", pa.int64()), *scoring.schema])
    stored = from_arrow_schema(fields.append(pa.field("fresh", pa.bool_())))

    last = None
    if _is_whole(memory):
        known = read_parquet(spark, memory, stored)
        last = known.join(hashes, [key, "content_hash"], "semi").withColumn("fresh", F.lit(False))
        hashes = hashes.join(known, [key, "content_hash"], "anti")
    rows = inputs(hashes.select(key)).join(hashes, key)
    faults = fault_folder()
    scores = rows.mapInArrow(lambda batches: _score(scoring, batches, faults), stored)
    return materialise(scores if last is None else scores.unionByName(last), folder)


def remember(folder: Path, memory: Path) -> None:
    """Keep the scores in `folder` for the next run. A crash in here only costs that run time."""
    memory.parent.mkdir(parents=True, exist_ok=True)
    (folder / _CHECKSUM).write_bytes(_checksum(folder))
    shutil.rmtree(memory, ignore_errors=True)
    memory.unlink(missing_ok=True)
    folder.rename(memory)


def _is_whole(memory: Path) -> bool:
    """A damaged cache is ignored, and so rebuilt."""
    try:
        return (memory / _CHECKSUM).read_bytes() == _checksum(memory)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha1(usedforsecurity=False)
    for path in sorted(folder.iterdir()):
        if path.name != _CHECKSUM:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.digest()


def _score(
    scoring: Scoring, batches: Iterable[pa.RecordBatch], faults: Path | None
) -> Iterator[pa.RecordBatch]:
    keep_faults_in(faults)
    try:
        scorer = None
        for batch in batches:
            scorer = scorer or scoring.make_scorer()
            scores = scorer(batch).select(scoring.schema.names).cast(scoring.schema)
            scores = scores.add_column(0, scoring.key, batch[scoring.key])
            scores = scores.add_column(1, "content_hash", batch["content_hash"])
            fresh = pc.is_valid(batch["content_hash"])
            yield from scores.append_column("fresh", fresh).to_batches()
        return
    except Exception as error:
        safe = for_driver(error)
    raise safe
