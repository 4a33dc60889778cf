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
        for batch in _batches(self.folder / "notes", ["patient_id", "text_bytes"], 1 << 20):
            batch = batch.append_column("owner", pc.index_in(batch["patient_id"], wanted))
            batch = batch.drop_null()
            sizes += np.bincount(batch["owner"], batch["text_bytes"], len(ids))
        return sizes

    def read(self, patients: pa.Table, scratch: Path) -> Iterator[pa.Table]:
        """`patients` with their charts, a group at a time, without Spark."""
        if not len(patients):
            return
        ids, sizes = patients["patient_id"].combine_chunks(), self.sizes(patients["patient_id"])
        groups = _groups(sizes, max(_GROUP_BYTES, sizes.sum() / _MOST_OPEN_FILES))
        parts = {name: self._rows_of(self.folder / name, ids) for name in _TABLES}
        parts["texts"] = self.texts_of(ids)
        schemas = {name: pq.ParquetDataset(self.folder / name).schema for name in _TABLES}
        schemas["texts"] = TEXTS
        scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=scratch) as spill:
            for name, batches in parts.items():
                _deal(batches, schemas[name], ids, groups, Path(spill, name))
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
        for batch in self._rows_of(self.texts, ids, [*TEXTS.names, SKIPPED]) if self.texts else ():
            if SKIPPED in batch.schema.names:
                batch = batch.filter(batch[SKIPPED].is_null())
            yield batch.select(TEXTS.names).cast(TEXTS)

    @staticmethod
    def _rows_of(
        folder: Path, ids: pa.Array, columns: list[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Row groups that hold none of these patients are not read."""
        for path in _files(folder):
            with pq.ParquetFile(path, pre_buffer=False) as file:
                for group in range(file.num_row_groups):
                    owners = file.read_row_group(group, ["patient_id"])["patient_id"]
                    own = np.asarray(pc.is_in(owners, ids))
                    size = file.metadata.row_group(group).total_byte_size + 1
                    rows = max(16, len(own) * _GROUP_BYTES // size)
                    for batch in file.iter_batches(rows, [group], columns) if own.any() else ():
                        kept, own = own[: len(batch)], own[len(batch) :]
                        yield batch if kept.all() else batch.filter(kept)


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!._]*.parquet"))


def _batches(folder: Path, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
    for path in _files(folder):
        with pq.ParquetFile(path) as file:
            yield from file.iter_batches(rows, columns=columns)


def _groups(sizes: np.ndarray, size: float) -> np.ndarray:
    """For each chart, the number of its group. Groups are runs, numbered without gaps."""
    return np.unique((np.cumsum(sizes) - sizes) // size, return_inverse=True)[1].astype(np.int32)


def _deal(
    batches: Iterator[pa.RecordBatch],
    schema: pa.Schema,
    ids: pa.Array,
    groups: np.ndarray,
    stem: Path,
) -> None:
    """Each row goes to the file of its patient's group."""
    with ExitStack() as stack:
        files = (stack.enter_context(pa.OSFile(f"{stem}-{g}", "wb")) for g in range(groups[-1] + 1))
        writers = [stack.enter_context(pa.ipc.new_stream(file, schema)) for file in files]
        for batch in batches:
            owners = groups[np.asarray(pc.index_in(batch["patient_id"], ids))]
            for group in np.unique(owners):
                writers[group].write_batch(batch.filter(owners == group).cast(schema))
