"""Finding one phenotype's candidates. The driver holds a few narrow columns of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import materialise, spark_path
from cohortml.phenotypes.attrition import attrition_rows
from cohortml.phenotypes.candidates import chart_rows, screen_patients
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.code_checks import unknown_codes
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.events import named_events
from cohortml.phenotypes.sample_patients import SamplePatient
from cohortml.phenotypes.sample_runs import failed_tests
from cohortml.phenotypes.units import check_units
from cohortml.pipeline.stage import stage
from cohortml.pipeline.workspace import Workspace
from cohortml.quality.validated import Records
from cohortml.records.stratifiers import STANDARD, Stratifiers
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.runtime.progress import warn

_SCREENING = ("steps", "in_period", "in_age", "is_candidate")


@dataclass(frozen=True)
class Candidates:
    phenotype: Phenotype
    rows: pa.Table
    # The rows of the table `attrition`.
    attrition: list[dict[str, object]]
    # `rows` in Spark, and the records that their charts are made from.
    frame: DataFrame
    records: Records
    # Everyone's records that the definition names.
    events: DataFrame
    # For this phenotype's working files.
    folder: Path

    def in_spark(self, rows: pa.Table) -> DataFrame:
        return F.broadcast(self.frame.sparkSession.createDataFrame(rows))

    def write_charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Path:
        """A folder, named by `purpose`, that holds these candidates' charts in no set order."""
        ids = self.in_spark(pa.table({"patient_id": pa.array(patient_ids, pa.string())}))
        rows = chart_rows(self.phenotype, self.frame.join(ids, "patient_id", "semi"), self.records)
        # Small row groups, since each is held whole by the writer and by the reader.
        rows.write.option("parquet.block.size", 16 << 20).option(
            "parquet.page.size.row.check.min", 4
        ).parquet(spark_path(self.folder / purpose), mode="overwrite")
        return self.folder / purpose

    def charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Charts:
        folder = self.write_charts(patient_ids, purpose)
        return Charts.from_parquet(sorted(folder.glob("*.parquet")))


@stage("{phenotype.name}: finding candidates")
def find_candidates(
    phenotype: Phenotype, records: Records, scratch: Path, by: Stratifiers = STANDARD
) -> Candidates:
    name, limits = phenotype.name, phenotype.candidates
    folder = scratch / "phenotypes" / name
    events = materialise(named_events(phenotype, records), folder / "events")
    doubts = [f"{name}: {sentence}" for sentence in unknown_codes(phenotype.code_sets)]
    if phenotype.lab_and_drug_sets:
        doubts += _doubts_about_labs_and_drugs(phenotype, events)
    frame = screen_patients(phenotype, events, records, by.age_groups)
    frame = materialise(frame, folder / "screened").where("is_candidate").drop(*_SCREENING)

    screened = pq.read_table(folder / "screened", columns=[*_SCREENING, "age_days", *limits.where])
    if limits.has_age_limit:
        _check_ages(name, screened.filter(pc.field("in_period")))
    for doubt in (*doubts, *_unmatched_values(phenotype, screened)):
        warn(doubt)
    rows = pq.read_table(
        folder / "screened", columns=frame.columns, filters=pc.field("is_candidate")
    )
    attrition = attrition_rows(phenotype, *records.patient_counts, screened)
    return Candidates(
        phenotype, rows.sort_by("patient_id"), attrition, frame, records, events, folder
    )


@stage("{phenotype.name}: checking the definition")
def check_definition(
    phenotype: Phenotype, tests: Sequence[SamplePatient], workspace: Workspace
) -> list[str]:
    """What is worth knowing about it. Raises SettingsError if a test patient fails."""
    lines = unknown_codes(phenotype.code_sets)
    if tests:
        if failures := failed_tests(workspace.spark, phenotype, tests):
            raise SettingsError("\n  ".join(["Test patients failed:", *failures]))
        lines.append(f"test patients passed: {len(tests)}")
    return [f"{phenotype.name}: {line}" for line in lines]


def _doubts_about_labs_and_drugs(phenotype: Phenotype, events: DataFrame) -> list[str]:
    counts = events.groupBy("code_set", "written_unit").agg(F.count("value")).collect()
    matched = {row.code_set for row in counts}
    return check_units(phenotype, [tuple(row) for row in counts if row[2]]) + [
        f"{phenotype.name}: no record is in the set {name}. Check that the source has its table, "
        f"and see `cohortml diagnose {phenotype.name}`."
        for name in phenotype.lab_and_drug_sets
        if name not in matched
    ]


def _unmatched_values(phenotype: Phenotype, screened: pa.Table) -> Iterator[str]:
    for column, values in phenotype.candidates.where.items():
        present = {value.strip().lower() for value in screened[column].unique().to_pylist()}
        for value in (value for value in values if value.strip().lower() not in present):
            yield (
                f"{phenotype.name}: nobody who meets the criteria has the {column} '{value}'. "
                "Check its spelling in candidates.where."
            )


def _check_ages(name: str, in_period: pa.Table) -> None:
    """An age limit leaves out everyone whose age is unknown."""
    if not (unknown := in_period["age_days"].null_count):
        return
    if unknown == len(in_period):
        raise DataError(
            f"{name} has an age limit, and no patient who meets its criteria has a known age. "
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
