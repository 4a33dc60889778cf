"""The validated extract. It lies in Parquet, and Spark starts only if a job needs its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel
from pyspark.sql import DataFrame

from cohortml.engine.queries import no_rows, read_parquet, run_sql
from cohortml.pipeline.workspace import Workspace
from cohortml.quality.findings import Finding
from cohortml.quality.quarantine import rejected_patients
from cohortml.quality.validated import Records, patient_count
from cohortml.records.extent import last_day
from cohortml.runtime.cache import Cache, key_of
from cohortml.sources.layouts import read_texts


class Summary(BaseModel):
    """What is known of an extract without opening its tables."""

    read_at: datetime
    shifted_dates: bool
    attributes: tuple[str, ...]
    findings: list[Finding]
    # A hash for each table of which only the rows that the definitions need were read.
    filters: dict[str, str]
    # Each checked table's columns and their types.
    columns: dict[str, list[tuple[str, str]]]
    # The notes' text, relative to the extract's folder. None if there are no notes.
    texts: Path | None


@dataclass(frozen=True)
class Extract:
    workspace: Workspace
    folder: Path
    summary: Summary
    # For what is computed from this extract.
    cache: Cache
    # The day at which the records are cut, if they are.
    as_of: date | None = None
    _made: set[Path] = field(default_factory=set, init=False)

    @cached_property
    def whole(self) -> Records:
        """The records before any cut."""
        return self._records(None)

    @cached_property
    def records(self) -> Records:
        return self._records(self.as_of) if self.as_of else self.whole

    @property
    def texts(self) -> Path | None:
        return self.summary.texts and self.folder / self.summary.texts

    @property
    def patient_counts(self) -> tuple[int, int]:
        """How many patients the source holds, and how many of them passed validation."""
        passed = patient_count(self.summary.findings)
        return passed + rejected_patients(self.folder), passed

    @property
    def data_through(self) -> date | None:
        """The latest day on which an encounter started, mistyped ones aside."""
        tomorrow = datetime.now(UTC).date() + timedelta(days=1)
        latest = date.max if self.summary.shifted_dates else tomorrow
        days = self._days.to_pylist()
        return last_day({row["day"]: row["encounters"] for row in days if row["day"] <= latest})

    @property
    def is_timeless(self) -> bool:
        """Whether no encounter lay ahead when it was read, so that any later day finds the same."""
        read_on, ends = self.summary.read_at.date(), self._days["last_day"].to_pylist()
        return self.summary.shifted_dates or all(day < read_on for day in ends)

    def derived(self, name: str, build: Callable[[Path], object], *inputs: object) -> Path:
        """A folder that `build` fills, unless it has done so for this extract and these inputs."""
        cache = Cache(None) if self.as_of else self.cache
        key = key_of(self.summary.read_at.timestamp(), self.as_of, *inputs)
        if (folder := self.workspace.scratch / "derived" / f"{name}.{key}") not in self._made:
            self._made.add(cache.fetch(name, key, folder, build))
        return folder

    def table(self, name: str, query: Callable[[Records], DataFrame]) -> pa.Table:
        """The few rows of a query on the records."""

        def build(folder: Path) -> None:
            pq.write_table(query(self.records).toArrow(), folder / "rows")

        return pq.read_table(self.derived(name, build) / "rows")

    @cached_property
    def _days(self) -> pa.Table:
        return self.table("days", lambda r: run_sql("validation/days", encounters=r.encounters))

    def _records(self, as_of: date | None) -> Records:
        spark, summary = self.workspace.spark, self.summary
        checked = {}
        for name, columns in summary.columns.items():
            rows, folder = no_rows(spark, columns), self.folder / "checked" / name
            checked[name] = read_parquet(spark, folder, rows.schema) if folder.exists() else rows
        texts = read_texts(spark, self.texts)
        return Records.of(checked, texts, summary.shifted_dates, summary.findings, as_of)
