"""Some patients' charts as flat Parquet tables, which can be read with Spark or without it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from cohortml.engine.queries import materialise, read_parquet
from cohortml.phenotypes.assembly import PLACE, assemble
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.events import events_in_sets
from cohortml.quality.validated import Records
from cohortml.runtime.parquet import batches_of, files_in
from cohortml.runtime.threads import in_threads
from cohortml.sources.layouts import SKIPPED, read_texts

TEXTS = pa.schema(
    {"patient_id": pa.string(), "_file": pa.string(), "_line": pa.int64(), "text": pa.string()}
)
# Charts are assembled in groups of about this much text, and never in more groups than this.
_GROUP_BYTES, _MOST_OPEN_FILES = 16 << 20, 500
_CHART_BYTES = 2000  # What a chart weighs without any text.
_TABLES = ("codes", "notes")


@dataclass(frozen=True)
class ChartStore:
    # It holds the patients' codes and notes. The text stays with the extract, if there is any.
    folder: Path
    texts: Path | None

    @staticmethod
    def write(phenotype: Phenotype, ids: DataFrame, records: Records, folder: Path) -> None:
        columns = "patient_id", "occurred_at", "system", "code", "value"
        codes = records.events.where("table_name = 'codes'").select(*columns, "unit")
        if phenotype.lab_and_drug_sets:
            others = records.events.where("table_name != 'codes'")
            named = events_in_sets(phenotype, others, shifted_dates=True)
            # A drug that is given every few hours counts once a day.
            named = named.withColumn("occurred_at", F.date_trunc("day", "occurred_at"))
            codes = codes.union(named.select(*columns, "written_unit").distinct())
        codes = codes.withColumn("coded_on", F.to_date("occurred_at")).drop("occurred_at")
        notes = records.note_index.select(
            *(*PLACE, "written_at", "note_id", "note_type", "specialty", "encounter_type"),
            *("site", "text_hash", "text_bytes"),
        )
        for name, rows in zip(_TABLES, (codes, notes), strict=True):
            materialise(rows.join(ids, "patient_id", "semi"), folder / name)

    def sizes(self, ids: pa.ChunkedArray) -> np.ndarray:
        """About how many bytes each of these patients' charts takes."""
        sizes, wanted = np.full(len(ids), float(_CHART_BYTES)), ids.combine_chunks()
        for batch in _rows_of(self.folder / "notes", wanted, ["text_bytes"]):
            sizes += np.bincount(batch["owner"], batch["text_bytes"].fill_null(0), len(ids))
        return sizes

    def read(self, patients: pa.Table, scratch: Path) -> Iterator[pa.Table]:
        """`patients` with their charts, a group at a time, without Spark."""
        if not len(patients):
            return
        ids, sizes = patients["patient_id"].combine_chunks(), self.sizes(patients["patient_id"])
        groups = _groups(sizes, max(_GROUP_BYTES, sizes.sum() / _MOST_OPEN_FILES))
        parts = {name: _rows_of(self.folder / name, ids) for name in _TABLES}
        parts["texts"] = self._owned_texts(ids)
        schemas = {name: pq.ParquetDataset(self.folder / name).schema for name in _TABLES}
        schemas["texts"] = TEXTS
        scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=scratch) as spill:
            for name, batches in parts.items():
                _deal(batches, schemas[name], groups, Path(spill, name))
            for group in range(groups[-1] + 1):
                files = (pa.OSFile(f"{spill}/{name}-{group}", "rb") for name in parts)
                tables = [pa.ipc.open_stream(file).read_all() for file in files]
                yield assemble(patients.filter(groups == group), *tables)

    def map_in_spark(
        self,
        spark: SparkSession,
        patients: pa.Table,
        work: Callable[[pa.Table], pa.Table],
        schema: pa.Schema,
    ) -> DataFrame:
        """What `work` makes of `patients` with their charts, a group at a time, in executors."""
        groups = _groups(self.sizes(patients["patient_id"]), _GROUP_BYTES)
        heads = spark.createDataFrame(patients.append_column("group", pa.array(groups)))
        parts = [read_parquet(spark, self.folder / name) for name in _TABLES]
        parts.append(read_texts(spark, self.texts))
        names, rows = [part.columns for part in parts], parts[0].withColumn("part", F.lit(0))
        for number, part in enumerate(parts[1:], 1):
            rows = rows.unionByName(part.withColumn("part", F.lit(number)), True)
        owners = spark.createDataFrame(
            pa.table({"patient_id": patients["patient_id"], "g": groups})
        )

        def apply(own: pa.Table, flat: pa.Table) -> pa.Table:
            tables = (flat.select(n).filter(pc.equal(flat["part"], i)) for i, n in enumerate(names))
            return work(assemble(own.drop_columns("group"), *tables))

        grouped = rows.join(F.broadcast(owners), "patient_id").groupBy("g")
        return (
            heads.groupBy("group").cogroup(grouped).applyInArrow(apply, from_arrow_schema(schema))
        )

    def texts_of(self, ids: pa.Array) -> Iterator[pa.RecordBatch]:
        """The text of these patients' notes, quarantined ones too, in the source's order."""
        return (batch.select(TEXTS.names).cast(TEXTS) for batch in self._owned_texts(ids))

    def _owned_texts(self, ids: pa.Array) -> Iterator[pa.RecordBatch]:
        for batch in _rows_of(self.texts, ids, [*TEXTS.names, SKIPPED]) if self.texts else ():
            has_skips = SKIPPED in batch.schema.names and batch[SKIPPED].null_count < len(batch)
            yield batch.filter(batch[SKIPPED].is_null()) if has_skips else batch


def _owners(path: Path, ids: pa.Array) -> np.ndarray:
    """For each row, its patient's place in `ids`, or -1."""
    # In long runs, since each look-up hashes all of `ids` again.
    runs = batches_of([path], ["patient_id"], max(1 << 20, len(ids)))
    found = (np.asarray(pc.index_in(run[0], ids).fill_null(-1)) for run in runs)
    return np.concatenate([np.empty(0, np.int32), *found])


def _rows_of(
    folder: Path, ids: pa.Array, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """These patients' rows, with `owner`. Row groups that hold none of them are not read."""
    for path in files_in(folder):
        owners, stop = _owners(path, ids), 0
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                own = owners[stop : (stop := stop + group.num_rows)]
                rows = max(16, len(own) * _GROUP_BYTES // (group.total_byte_size + 1))
                for batch in file.iter_batches(rows, [number], columns) if (own >= 0).any() else ():
                    owner, own = own[: len(batch)], own[len(batch) :]
                    batch = batch.append_column("owner", pa.array(owner))
                    yield batch if owner.min() >= 0 else batch.filter(owner >= 0)


def _groups(sizes: np.ndarray, size: float) -> np.ndarray:
    """For each chart, the number of its group. Groups are runs, numbered without gaps."""
    return np.unique((np.cumsum(sizes) - sizes) // size, return_inverse=True)[1].astype(np.int32)


def _deal(
    batches: Iterator[pa.RecordBatch], schema: pa.Schema, groups: np.ndarray, stem: Path
) -> None:
    """Each row goes to the file of its owner's group."""

    def sort(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, np.ndarray]:
        own = groups[np.asarray(batch["owner"])]
        rows = batch.select(schema.names).cast(schema).take(np.argsort(own, kind="stable"))
        return rows, np.bincount(own)

    with ExitStack() as stack:
        files = (stack.enter_context(pa.OSFile(f"{stem}-{g}", "wb")) for g in range(groups[-1] + 1))
        writers = [stack.enter_context(pa.ipc.new_stream(file, schema)) for file in files]
        for rows, counts in in_threads(sort, batches):
            starts = np.cumsum(counts) - counts
            for group in np.flatnonzero(counts):
                writers[group].write_batch(rows.slice(starts[group], counts[group]))
