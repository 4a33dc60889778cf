"""Scoring the charts that have changed, in the driver's threads or in Spark's executors."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from cohortml.engine.queries import spark_path
from cohortml.phenotypes.scorer import SCORE, ChartScorer
from cohortml.pipeline.candidates import Candidates
from cohortml.runtime.parquet import batches_of, files_in
from cohortml.runtime.redaction import fault_folder, in_executor
from cohortml.runtime.threads import in_threads

SCORED = pa.schema(
    [("patient_id", pa.string()), ("content", pa.string()), *SCORE, ("fresh", pa.bool_())]
)
# A chart is scored again when any of these changes.
_INPUTS = ("index_date", "site", "age_days", "rule_label", "reviewed_label", "records_hash")
# The driver's threads spare the text a journey through Java, but share one interpreter: with many
# cores they win only for as long as the executors take to start.
_MOST_BYTES_IN_DRIVER = 8 << 30 if (os.cpu_count() or 1) <= 4 else 1 << 30


@dataclass
class _Scoring:
    """It travels by pickle, with the model: executors may not see the registry."""

    make_scorer: Callable[[], ChartScorer]

    @cached_property
    def _scorer(self) -> ChartScorer:
        return self.make_scorer()

    def __call__(self, charts: pa.Table) -> pa.Table:
        [batch] = charts.combine_chunks().to_batches()
        scores = self._scorer(batch)
        added = {name: batch[name] for name in ("patient_id", "content")}
        added["fresh"] = pa.repeat(True, len(batch))
        columns = [added[name] if name in added else scores[name] for name in SCORED.names]
        return pa.table(columns, names=SCORED.names).cast(SCORED)


def score_charts(
    candidates: Candidates,
    inputs: pa.Table,
    make_scorer: Callable[[], ChartScorer],
    folder: Path,
    earlier: Path | None,
) -> None:
    """Write a row of SCORED for each candidate. `earlier` holds those of the same model."""
    cells = (inputs[name].cast(pa.string()) for name in ("patient_id", *_INPUTS))
    content = pc.binary_join_element_wise(*cells, "\x1f", null_handling="replace")
    changed = inputs.select(["patient_id", *_INPUTS]).append_column("content", content)
    if earlier:
        known = pq.read_table(earlier, columns=["content"])["content"].combine_chunks()
        changed = changed.filter(~pc.field("content").isin(known))
    store, workspace, scoring = (
        candidates.store,
        candidates.extract.workspace,
        _Scoring(make_scorer),
    )
    shutil.rmtree(folder, ignore_errors=True)
    size = store.sizes(changed["patient_id"]).sum() if len(changed) else 0
    if size > _MOST_BYTES_IN_DRIVER * workspace.is_local:
        faults = fault_folder()
        store.map_in_spark(
            workspace.spark, changed, lambda c: in_executor(lambda: scoring(c), faults), SCORED
        ).write.parquet(spark_path(folder))
    else:
        groups = store.read(changed, folder.parent)
        with threadpool_limits(1, "blas"):
            _write(folder / "fresh.parquet", SCORED, in_threads(scoring, groups))
    if earlier:
        _write(folder / "kept.parquet", SCORED, _still_current(earlier, content.combine_chunks()))


def write_evidence(name: str, scores: Path, folder: Path) -> Path:
    """The rows of `cohort_evidence`."""

    def rows(scored: pa.Table) -> pa.Table:
        lists = scored["evidence"].combine_chunks()
        owners = scored["patient_id"].take(pc.list_parent_indices(lists))
        passages = pa.Table.from_struct_array(lists.flatten()).add_column(0, "patient_id", owners)
        return passages.add_column(0, "phenotype", pa.repeat(name, len(passages)))

    parts = map(rows, _read(scores, ["patient_id", "evidence"]))
    _write(folder / "evidence.parquet", rows(SCORED.empty_table()).schema, parts)
    return folder


def _still_current(earlier: Path, contents: pa.Array) -> Iterator[pa.Table]:
    for rows in _read(earlier, SCORED.names[:-1]):
        rows = rows.filter(pc.field("content").isin(contents))
        yield rows.append_column("fresh", pa.repeat(False, len(rows)))


def _read(folder: Path, columns: list[str]) -> Iterator[pa.Table]:
    return map(pa.table, batches_of(files_in(folder), columns))


def _write(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, schema) as file:
        for part in parts:
            file.write_table(part.cast(schema))
