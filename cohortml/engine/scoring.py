"""Scoring rows in executors, skipping those that an earlier run scored as they are now."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache as once
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from cohortml.engine.queries import materialise, read_parquet
from cohortml.runtime.cache import Cache, key_of
from cohortml.runtime.redaction import fault_folder, in_executor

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
    cache: Cache,
    name: str,
) -> DataFrame:
    """Write a score for each row of `contents` to `folder`, with `fresh` true where it is new.

    `contents` has the key and columns that change whenever the row's input does, so that finding
    what changed reads no text. `inputs` turns some keys into the rows that the scorer takes.
    `cache` holds the last scores under `name`.
    """
    key, spark = scoring.key, contents.sparkSession
    # As JSON, since the hash function would skip NULLs and so miss a value that changed column.
    content = F.xxhash64(F.to_json(F.struct(*contents.columns)))
    hashes = contents.select(key, content.alias("content_hash"))
    fields = pa.schema([(key, pa.string()), ("content_hash", pa.int64()), *scoring.schema])
    stored = from_arrow_schema(fields.append(pa.field("fresh", pa.bool_())))

    last = None
    if cache.restore(name, earlier := folder.with_name("earlier-scores")) == key_of(scoring.recipe):
        known = read_parquet(spark, earlier, stored)
        last = known.join(hashes, [key, "content_hash"], "semi").withColumn("fresh", F.lit(False))
        hashes = hashes.join(known, [key, "content_hash"], "anti")
    rows = inputs(hashes.select(key)).join(hashes, key)
    faults = fault_folder()
    scores = rows.mapInArrow(lambda batches: _score(scoring, batches, faults), stored)
    return materialise(scores if last is None else scores.unionByName(last), folder)


def remember(scoring: Scoring, folder: Path, cache: Cache, name: str) -> None:
    """Keep the scores in `folder` for the next run."""
    cache.keep(name, key_of(scoring.recipe), folder)


def _score(
    scoring: Scoring, batches: Iterable[pa.RecordBatch], faults: Path | None
) -> Iterator[pa.RecordBatch]:
    scorer = once(scoring.make_scorer)

    def score(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
        scores = scorer()(batch).select(scoring.schema.names).cast(scoring.schema)
        scores = scores.add_column(0, scoring.key, batch[scoring.key])
        scores = scores.add_column(1, "content_hash", batch["content_hash"])
        return scores.append_column("fresh", pc.is_valid(batch["content_hash"])).to_batches()

    for batch in batches:
        yield from in_executor(partial(score, batch), faults)
