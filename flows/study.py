"""One phenotype's candidates and labels in one job: where every phenotype flow begins."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import materialise, spark_path
from cohortml.flows.job import Job
from cohortml.flows.tracking import run_step
from cohortml.phenotypes.candidates import chart_rows, coded_patients
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.training_labels import TrainingLabels
from cohortml.quality.validated import Records
from cohortml.review.labels import reference_labels
from cohortml.runtime.errors import DataError

_IS_CANDIDATE = pc.field("in_period") & pc.field("in_age")


class Study:
    """The driver holds a few narrow columns for each candidate, and no records."""

    def __init__(self, job: Job, records: Records, name: str) -> None:
        self.job, self.records = job, records
        self.phenotype = job.project.phenotype(name)
        self.settings = job.project.phenotype_settings(name)
        self.folder = job.scratch / "phenotypes" / name
        coded = materialise(coded_patients(self.phenotype, records), self.folder / "coded")
        self.frame = coded.where("in_period and in_age")
        self.coded = pq.read_table(self.folder / "coded").sort_by("patient_id")
        self.candidates = self.coded.filter(_IS_CANDIDATE)
        if self.phenotype.candidates.has_age_limit:
            self._check_ages()
        self.supplied = records.labels.where(F.col("phenotype") == name).toArrow()
        reviews = job.project.state / "reviews"
        self.gathered = reference_labels(self.phenotype, self.supplied, reviews, self.candidates)
        is_candidate = pc.is_in(self.supplied["patient_id"], self.candidates["patient_id"])
        if unused := len(self.supplied) - len(self.supplied.filter(is_candidate)):
            job.note(f"{name}: labels of patients who are not candidates are unused: {unused:,}.")
        if unused := self.gathered.unused_reviews:
            job.note(
                f"{name}: reviews of patients who are no longer candidates are kept but unused: "
                f"{unused:,}. If ids have changed (a spreadsheet drops leading zeros), export "
                "them as they were."
            )

    def _check_ages(self) -> None:
        """An age limit leaves out everyone whose age is unknown."""
        in_period, name = self.coded.filter(pc.field("in_period")), self.phenotype.name
        if not (unknown := in_period["age_days"].null_count):
            return
        if unknown == len(in_period):
            raise DataError(
                f"{name} has an age limit, and no patient with its code has a known age. "
                "Give patients a column called birth_date, and codes a date or an encounter."
            )
        self.job.note(f"{name}: the age limit leaves out patients of unknown age: {unknown:,}.")

    @classmethod
    def find(cls, job: Job, records: Records, name: str) -> Self:
        return run_step(f"{name}: finding candidates", lambda: cls(job, records, name))

    @cached_property
    def teaching(self) -> TrainingLabels:
        return TrainingLabels.of(
            self.phenotype, self.settings, self.candidates, self.gathered.labels
        )

    def in_spark(self, rows: pa.Table) -> DataFrame:
        return F.broadcast(self.job.spark.createDataFrame(rows))

    def charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Charts:
        """These candidates' charts, in no set order, streamed from a file named by `purpose`."""
        ids = self.in_spark(pa.table({"patient_id": pa.array(patient_ids, pa.string())}))
        folder = self.folder / purpose
        rows = chart_rows(self.frame.join(ids, "patient_id", "semi"), self.records)
        # Small row groups, since each is held whole by the writer and by the reader.
        rows.write.option("parquet.block.size", 16 << 20).option(
            "parquet.page.size.row.check.min", 4
        ).parquet(spark_path(folder))
        return Charts.from_parquet(sorted(folder.glob("*.parquet")))


def with_columns(rows: pa.Table, others: pa.Table) -> pa.Table:
    """`rows`, in their order, with the columns that only `others` has for the same patient."""
    matched = others.take(pc.index_in(rows["patient_id"], others["patient_id"]))
    for name in matched.column_names:
        if name not in rows.column_names:
            rows = rows.append_column(name, matched[name])
    return rows
