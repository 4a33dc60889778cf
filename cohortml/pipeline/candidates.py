"""Finding one phenotype's candidates. The driver holds a few narrow columns of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import materialise, read_parquet
from cohortml.phenotypes.attrition import attrition_rows
from cohortml.phenotypes.candidates import screen_patients
from cohortml.phenotypes.chart_store import ChartStore
from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.code_checks import unknown_codes
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.events import named_events
from cohortml.phenotypes.sample_patients import SamplePatient
from cohortml.phenotypes.sample_runs import failed_tests
from cohortml.phenotypes.units import check_units
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.stage import stage
from cohortml.pipeline.workspace import Workspace
from cohortml.records.stratifiers import STANDARD, Stratifiers
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.runtime.progress import warn

_SCREENING = ("steps", "in_period", "in_age", "is_candidate")
_OF_NOTES = {"concepts", "precedence", "specialists", "meanings", "title"}
_HEAD = pa.schema(
    [
        *(field for field in CHART if field.name not in ("codes", "notes")),
        ("birth_date", pa.date32()),
        ("sex", pa.string()),
    ]
)


@dataclass(frozen=True)
class Candidates:
    phenotype: Phenotype
    rows: pa.Table
    # The rows of the table `attrition`.
    attrition: list[dict[str, object]]
    extract: Extract
    # What Spark found, and all that it depends on besides the extract.
    found: Path
    criteria: str

    @property
    def folder(self) -> Path:
        """For this phenotype's working files."""
        return self.extract.workspace.scratch / "phenotypes" / self.phenotype.name

    @property
    def store(self) -> ChartStore:
        return ChartStore(self.found, self.extract.texts)

    @property
    def frame(self) -> DataFrame:
        """`rows` in Spark."""
        screened = read_parquet(self.extract.workspace.spark, self.found / "screened")
        return screened.where("is_candidate").drop(*_SCREENING)

    @property
    def events(self) -> DataFrame:
        """Everyone's records that the definition names."""
        return read_parquet(self.extract.workspace.spark, self.found / "events")

    def left_out(self) -> list[int]:
        """The year of last contact of each patient who qualified only before the period."""
        if not (start := self.phenotype.candidates.period_start):
            return []
        before = ~pc.field("in_period") & (pc.field("first_date") < start)
        rows = pq.read_table(self.found / "screened", columns=["last_seen"], filters=before)
        return list(pc.year(rows["last_seen"]).drop_null().to_pylist())

    def write_charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Path:
        """A file, named by `purpose`, with a chart for each of these ids that the source has.

        Each also has the patient's `birth_date` and `sex`.
        """
        ids = pc.unique(pa.array(patient_ids, pa.string()))
        patients = self.rows.select(_HEAD.names).filter(pc.field("patient_id").isin(ids))
        stores = [(self.store, patients)]
        if len(patients) < len(ids):
            others = ids.filter(pc.invert(pc.is_in(ids, patients["patient_id"])))
            stores.append(self._of_others(sorted(others.to_pylist())))
        self.folder.mkdir(parents=True, exist_ok=True)
        path, schema = self.folder / f"{purpose}.parquet", pa.unify_schemas([CHART, _HEAD])
        path.unlink(missing_ok=True)
        with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as file:
            for store, own in stores:
                for charts in store.read(own, self.folder):
                    file.write_table(charts.select(schema.names).cast(schema))
        return path

    def kept_charts(self, patient_ids: Sequence[str], purpose: str) -> Path:
        """As `write_charts`, for a few patients whom the next job is likely to want again."""

        def build(folder: Path) -> None:
            self.write_charts(patient_ids, purpose).rename(folder / "charts.parquet")

        name, ids = f"{purpose}.{self.phenotype.name}", list(patient_ids)
        return self.extract.derived(name, build, self.found.name, ids) / "charts.parquet"

    def charts(self, patient_ids: Sequence[str] | pa.ChunkedArray, purpose: str) -> Charts:
        return Charts.from_parquet([self.write_charts(patient_ids, purpose)])

    def _of_others(self, ids: list[str]) -> tuple[ChartStore, pa.Table]:
        """A reviewed id may have passed to a patient who is no candidate."""

        def build(folder: Path) -> None:
            records = self.extract.records
            chosen = self.extract.workspace.spark.createDataFrame(pa.table({"patient_id": ids}))
            ChartStore.write(self.phenotype, F.broadcast(chosen), records, folder)
            patients = records.patients.join(F.broadcast(chosen), "patient_id", "semi")
            materialise(patients.select("patient_id", "birth_date", "sex"), folder / "patients")

        folder = self.extract.derived(f"others.{self.phenotype.name}", build, self.criteria, ids)
        patients = pq.read_table(folder / "patients", schema=_HEAD)
        return ChartStore(folder, self.extract.texts), patients


@stage("{phenotype.name}: finding candidates")
def find_candidates(
    phenotype: Phenotype, extract: Extract, by: Stratifiers = STANDARD
) -> Candidates:
    name, limits = phenotype.name, phenotype.candidates
    # So that a change of terms needs no Spark, unless notes can make a candidate.
    reads_notes = any(one.mentions for _, one in phenotype.criteria())
    criteria = phenotype.model_dump_json(exclude=set() if reads_notes else _OF_NOTES)

    def build(folder: Path) -> None:
        records = extract.records
        events = materialise(named_events(phenotype, records), folder / "events")
        if phenotype.lab_and_drug_sets:
            units = events.groupBy("code_set", "written_unit").agg(F.count("value"))
            materialise(units, folder / "units")
        screened = screen_patients(phenotype, events, records, by.age_groups)
        ids = materialise(screened, folder / "screened").where("is_candidate").select("patient_id")
        ChartStore.write(phenotype, ids, records, folder)

    found = extract.derived(f"candidates.{name}", build, criteria, by.age_groups)
    doubts = [f"{name}: {sentence}" for sentence in unknown_codes(phenotype.code_sets)]
    if phenotype.lab_and_drug_sets:
        doubts += _doubts_about_labs_and_drugs(phenotype, pq.read_table(found / "units"))
    screened = pq.read_table(found / "screened")
    if limits.has_age_limit:
        _check_ages(name, screened.filter(pc.field("in_period")))
    for doubt in (*doubts, *_unmatched_values(phenotype, screened)):
        warn(doubt)
    rows = screened.filter(pc.field("is_candidate")).drop_columns(list(_SCREENING))
    attrition = attrition_rows(phenotype, *extract.patient_counts, screened)
    return Candidates(phenotype, rows.sort_by("patient_id"), attrition, extract, found, criteria)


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


def _doubts_about_labs_and_drugs(phenotype: Phenotype, units: pa.Table) -> list[str]:
    counts = list(zip(*units.to_pydict().values(), strict=True))
    matched = {row[0] for row in counts}
    return check_units(phenotype, [row for row in counts if row[2]]) + [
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
