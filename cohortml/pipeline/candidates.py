"""Finding one phenotype's candidates. The driver holds a few narrow columns of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import materialise, spark_path
from cohortml.phenotypes.candidates import chart_rows, coded_patients
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.stage import stage
from cohortml.quality.validated import Records
from cohortml.runtime.errors import DataError
from cohortml.runtime.progress import warn


@dataclass(frozen=True)
class Candidates:
    phenotype: Phenotype
    # Everyone with a qualifying code, and those of them within the definition's limits.
    coded: pa.Table
    rows: pa.Table
    # `rows` in Spark, and the records that their charts are made from.
    frame: DataFrame
    records: Records
    # For this phenotype's working files.
    folder: Path

    def in_spark(self, rows: pa.Table) -> DataFrame:
        return F.broadcast(self.frame.sparkSession.createDataFrame(rows))

    def write_charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Path:
        """A folder, named by `purpose`, that holds these candidates' charts in no set order."""
        ids = self.in_spark(pa.table({"patient_id": pa.array(patient_ids, pa.string())}))
        rows = chart_rows(self.frame.join(ids, "patient_id", "semi"), self.records)
        # Small row groups, since each is held whole by the writer and by the reader.
        rows.write.option("parquet.block.size", 16 << 20).option(
            "parquet.page.size.row.check.min", 4
        ).parquet(spark_path(self.folder / purpose), mode="overwrite")
        return self.folder / purpose

    def charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Charts:
        folder = self.write_charts(patient_ids, purpose)
        return Charts.from_parquet(sorted(folder.glob("*.parquet")))


@stage("{phenotype.name}: finding candidates")
def find_candidates(phenotype: Phenotype, records: Records, scratch: Path) -> Candidates:
    folder = scratch / "phenotypes" / phenotype.name
    frame = materialise(coded_patients(phenotype, records), folder / "coded")
    coded = pq.read_table(folder / "coded").sort_by("patient_id")
    if phenotype.candidates.has_age_limit:
        _check_ages(phenotype.name, coded.filter(pc.field("in_period")))
    rows = coded.filter(pc.field("in_period") & pc.field("in_age"))
    return Candidates(phenotype, coded, rows, frame.where("in_period and in_age"), records, folder)


def _check_ages(name: str, in_period: pa.Table) -> None:
    """An age limit leaves out everyone whose age is unknown."""
    if not (unknown := in_period["age_days"].null_count):
        return
    if unknown == len(in_period):
        raise DataError(
            f"{name} has an age limit, and no patient with its code has a known age. "
            "Give patients a column called birth_date, and codes a date or an encounter."
        )
    warn(f"{name}: the age limit leaves out patients of unknown age: {unknown:,}.")


def look_up(patient_ids: pa.ChunkedArray, rows: pa.Table) -> pa.Table:
    """The row of each of these patients, in their order, and NULLs for one who has none."""
    return rows.take(pc.index_in(patient_ids, rows["patient_id"]))


def with_candidates(labels: pa.Table, candidates: pa.Table) -> pa.Table:
    """A row for each label: its own columns, and its candidate's."""
    tables = look_up(labels["patient_id"], candidates), labels
    return pa.table({name: table[name] for table in tables for name in table.column_names})
