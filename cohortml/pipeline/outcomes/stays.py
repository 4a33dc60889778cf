"""One outcome's eligible encounters in Spark: what may be read of each, and its label."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.config.project import Project
from cohortml.config.strict import suggestion
from cohortml.engine.queries import materialise, run_sql
from cohortml.estimation.observed import departures
from cohortml.outcomes.data.sampling import chances
from cohortml.outcomes.definition import Outcome, load_outcome, outcome_files
from cohortml.pipeline.extract import Extract
from cohortml.runtime.errors import TooFewLabelsError

# Generous: text is cut to this in Spark, and to the exact number of words by the model.
CHARACTERS_PER_WORD = 20
# A discharge with a day but no time comes after that day's admissions and notes. For a prediction
# during the stay it stays at midnight, or the note of a death could be read.
_LATEST_END = (
    "if(ended_at = date_trunc('day', ended_at), timestampadd(second, 86399, ended_at), ended_at)"
)
_NEEDS = {
    "death_in_hospital": "`died` in the encounters table",
    "death": "`death_date` in the patients table",
    "readmission": "`ended_at` in the encounters table",
}


@dataclass(frozen=True, repr=False)
class Sample:
    outcome: Outcome
    rows: pa.Table

    def is_retrospective(self, view: str) -> bool:
        late_codes = view != "text" and bool(pc.any(self.rows["late_codes"]).as_py())
        return late_codes or self.outcome.prediction.in_hindsight


class Stays:
    def __init__(self, project: Project, outcome: Outcome, extract: Extract, scratch: Path) -> None:
        self.outcome, self.folder = outcome, scratch / "outcomes" / outcome.name
        self._project, self._extract = project, extract
        self.data_through = extract.data_through
        self.records = records = extract.records
        self._encounters = records.encounters
        if outcome.prediction.after == "end":
            self._encounters = self._encounters.withColumn("ended_at", F.expr(_LATEST_END))
        limits = outcome.eligible
        self.eligible = run_sql(
            "outcomes/eligible",
            limits.model_dump()
            | outcome.prediction.model_dump()
            | {"encounter_types": ",".join(limits.encounter_types)}
            | {"data_through": extract.data_through},
            encounters=self._encounters,
            patients=records.patients,
        )
        notes = self._entries(records.note_index, "written_at")
        notes = notes.where("by_prediction" if outcome.prediction.after == "end" else "during_stay")
        types = outcome.notes.types
        self._notes = notes.where(F.col("note_type").isin(*types)) if types else notes

    @cached_property
    def contents(self) -> DataFrame:
        rows = run_sql(
            "outcomes/contents",
            {
                "systems": ",".join(self.outcome.codes.systems),
                "looking_back": bool(self._extract.as_of),
            },
            eligible=self.eligible,
            codes=self._entries(self.records.codes, "coded_at"),
            notes=self._notes,
            background=run_sql(
                "outcomes/background", encounters=self._encounters, patients=self.records.patients
            ),
        )
        return materialise(rows, self.folder / "contents")

    def with_text(self, contents: DataFrame) -> DataFrame:
        notes = self._notes.join(contents, "encounter_id", "semi")
        characters = {"characters": CHARACTERS_PER_WORD * self.outcome.notes.word_limit}
        notes = self.records.with_text(notes)
        return run_sql("outcomes/texts", characters, contents=contents, notes=notes)

    def labels(self) -> DataFrame:
        """Raises TooFewLabelsError where the source cannot tell the outcome at all."""
        name, label, records = self.outcome.name, self.outcome.label, self.records
        tables = {"encounters": self._encounters, "outcomes": records.outcomes}
        query = run_sql("outcomes/evidence", {"outcome": name}, patients=records.patients, **tables)
        holds = query.collect()[0]
        if not (holds[label.event] or holds["supplied"]):
            raise TooFewLabelsError(f"{name} cannot be labelled: {self._lacking()}.")
        values = {
            "outcome": name,
            "event": label.event if holds[label.event] else "supplied",
            "within_days": label.within_days,
            "encounter_types": ",".join(label.encounter_types),
            "data_through": self._extract.data_through,
            "deaths_recorded": holds["death"],
            "ends_recorded": holds["readmission"] or bool(self._extract.as_of),
        }
        tables["departed"] = self._departed()
        return run_sql("outcomes/labels", values, eligible=self.eligible, **tables)

    def _departed(self) -> DataFrame:
        records, through = self.records, self._extract.data_through
        daily = run_sql(
            "drift/daily", encounters=records.encounters, notes=records.note_index.limit(0)
        )
        left = departures(daily.toArrow(), through) if through else {}
        rows = pa.table(
            {"site": pa.array(left, pa.string()), "left_on": pa.array(left.values(), pa.date32())}
        )
        return F.broadcast(records.encounters.sparkSession.createDataFrame(rows))

    def sample(self, share: float = 1) -> Sample:
        """Encounters to train on, within `share` of the caps, each weighted for those left out."""
        settings, name = self._project.settings.outcome_training, self.outcome.name
        rows = self.contents.join(self.labels().drop("died_instead"), "encounter_id")
        rows = rows.withColumn("weight", F.lit(1.0))
        rows = materialise(rows, folder := self.folder / "labelled")
        counts = _label_counts(folder)
        events, others = counts.get(True, 0), counts.get(False, 0)
        if min(events, others) < settings.min_events:
            raise TooFewLabelsError(
                f"{name} needs {settings.min_events} eligible encounters with the outcome and as "
                f"many without, each with notes or codes; there are {events} and {others}."
            )
        rows = self.with_text(_thinned(rows, counts, share * settings.max_encounters))
        rows = rows.withColumn("bytes", F.octet_length("text"))
        rows = materialise(rows, folder := self.folder / "sample")
        sizes = pq.read_table(folder, columns=["bytes"])["bytes"].fill_null(0).to_numpy()
        if (excess := sizes.sum() / (share * settings.max_text_megabytes * 1e6)) > 1:
            rows = _thinned(rows, _label_counts(folder), len(sizes) / excess)
            materialise(rows, folder := self.folder / "smaller-sample")
        table = pq.read_table(folder)
        text = table["text"].cast(pa.large_string())
        # In a fixed order, so that a seed gives the same model however Spark shared out the work.
        table = table.drop_columns("text").append_column("text", text).sort_by("encounter_id")
        return Sample(self.outcome, table)

    def _entries(self, rows: DataFrame, time: str) -> DataFrame:
        rows = rows.withColumnRenamed(time, "at")
        return run_sql("outcomes/entries", rows=rows, eligible=self.eligible)

    def _lacking(self) -> str:
        name, files = self.outcome.name, outcome_files(self._project.folder)
        if need := _NEEDS.get(self.outcome.label.event):
            return f"it needs {need}, or rows under its name in the outcomes table"
        lacking = "the outcomes table has no row under that name"
        return lacking if name in files else f"{lacking}. Add some, or {suggestion(name, files)}"


def stays_of(
    project: Project, names: Iterable[str], extract: Extract, scratch: Path
) -> list[Stays]:
    return [Stays(project, load_outcome(name, project.folder), extract, scratch) for name in names]


def _label_counts(folder: Path) -> dict[bool | None, int]:
    counted = pq.read_table(folder, columns=["label"])["label"].value_counts().to_pylist()
    return {row["values"]: row["counts"] for row in counted}


def _thinned(rows: DataFrame, counts: dict[bool | None, int], most: float) -> DataFrame:
    shares = chances(counts, most)
    chance = F.coalesce(
        *(F.when(F.col("label").eqNullSafe(F.lit(label)), share) for label, share in shares.items())
    )
    # An encounter keeps its draw, so that thinning twice is the same as thinning once by both.
    draw = F.pmod(F.xxhash64("encounter_id"), 2**31) / 2**31
    return rows.withColumn("weight", F.col("weight") / chance).where(draw * F.col("weight") < 1)
