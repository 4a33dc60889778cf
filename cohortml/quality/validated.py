"""The rows that passed validation, as they stood on a given day."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.quality.findings import Finding
from cohortml.quality.rules import FLAG_PREFIX
from cohortml.records.schema import EVENT_TABLES, TABLES, Table
from cohortml.records.values import SPELLINGS, UNKNOWN

_PLACE = ["patient_id", "_file", "_line"]


@dataclass(frozen=True)
class Records:
    """The native tables, typed, with documented values and normalised codes.

    An event (a code, note, medication or measurement) has its encounter's `site` and
    `encounter_type`. One without a date has its encounter's start, and `dated` false.
    """

    patients: DataFrame
    encounters: DataFrame
    codes: DataFrame
    # Notes with `text_hash` in place of their text, which `with_text` fetches.
    note_index: DataFrame
    medications: DataFrame
    measurements: DataFrame
    labels: DataFrame
    outcomes: DataFrame
    denominators: DataFrame
    shifted_dates: bool
    patient_count: int
    _texts: DataFrame

    @classmethod
    def of(
        cls,
        checked: Mapping[str, DataFrame],
        native_notes: DataFrame,
        shifted_dates: bool,
        findings: Sequence[Finding],
        as_of: date | None,
    ) -> Self:
        kept = {name: kept_rows(checked[name]) for name in TABLES}
        if as_of is not None:
            kept = {name: _known_on(as_of, rows, TABLES[name]) for name, rows in kept.items()}
        kept["note_index"] = kept.pop("notes").withColumnRenamed("text", "text_hash")
        return cls(
            **kept,
            shifted_dates=shifted_dates,
            patient_count=patient_count(findings),
            _texts=native_notes.select(*_PLACE, "text"),
        )

    @property
    def attributes(self) -> tuple[str, ...]:
        """Further columns of patients, encounters and denominators, NULL where one lacks them."""
        return tuple(c for c in self.patients.columns if c not in TABLES["patients"].column_names)

    @property
    def events(self) -> DataFrame:
        """Codes, medications and measurements as one stream, dated by `occurred_at`."""
        parts = [
            self.table(name)
            .withColumnRenamed(str(table.time), "occurred_at")
            .withColumn("table_name", F.lit(name))
            for name, table in EVENT_TABLES.items()
            if table.is_coded
        ]
        return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), parts)

    def table(self, name: str) -> DataFrame:
        rows: DataFrame = getattr(self, "note_index" if name == "notes" else name)
        return rows

    def content_hashes(self, patients: DataFrame) -> DataFrame:
        """For each of `patients` with any event, a `records_hash` that changes when one does."""
        parts = [
            # Shifted, so that the sum cannot overflow.
            self.table(name).selectExpr(
                "patient_id", f"'{name}' as name", f"shiftright(xxhash64({table.hashed}), 22) as h"
            )
            for name, table in EVENT_TABLES.items()
        ]
        rows = reduce(lambda left, right: left.union(right), parts)
        # Sums, so that the order of rows does not matter.
        sums = ", ".join(f"sum(if(name = '{name}', h, null))" for name in EVENT_TABLES)
        return (
            rows.join(patients.select("patient_id"), "patient_id", "semi")
            .groupBy("patient_id")
            .agg(F.expr(f"concat_ws(' ', {sums}) as records_hash"))
        )

    def from_texts(self, read: Callable[[DataFrame], DataFrame]) -> DataFrame:
        """What `read` finds in everyone's `text`, with each note's columns. No text is moved."""
        return read(self._texts).join(self.note_index, _PLACE).drop(*_PLACE[1:])

    def with_text(self, notes: DataFrame) -> DataFrame:
        """Rows of `note_index` with their `text`. Filter first: no other text is then moved."""
        # The patients alone are few enough to broadcast even when their notes are not.
        texts = self._texts.join(notes.select("patient_id").distinct(), "patient_id", "semi")
        # Spread by patient alone, so that gathering a patient's notes moves no text again.
        texts, notes = (rows.repartition("patient_id") for rows in (texts, notes))
        return texts.join(notes, _PLACE).drop(*_PLACE[1:])


def patient_count(findings: Sequence[Finding]) -> int:
    """How many patients passed validation."""
    found = {f.rule: f for f in findings if f.table_name == "patients"}
    listed = found["repeated_row"].rows_checked - found["repeated_row"].rows_failed
    return listed - found["bad_row_share"].rows_failed


def kept_rows(checked: DataFrame) -> DataFrame:
    """A checked table's valid rows, without the flags."""
    flags = [column for column in checked.columns if column.startswith(FLAG_PREFIX)]
    # A note's text is fetched by its place.
    place = [] if "text" in checked.columns else _PLACE[1:]
    return checked.where("kept").drop(*flags, "broken", "rejected_by", "kept", *place)


def _known_on(day: date, rows: DataFrame, table: Table) -> DataFrame:
    if table.time is None:
        return rows
    end = f"date'{day + timedelta(days=1)}'"
    # An undated event may not have happened yet, but a patient without a birth date exists.
    rows = rows.where(f"coalesce({table.time} < {end}, {not table.is_event})")
    later = {
        column.name: F.when(
            F.expr(f"{column.known_at} >= {end}"), UNKNOWN if column.name in SPELLINGS else None
        ).otherwise(F.col(column.name))
        for column in table.columns
        if column.known_at
    }
    return rows.withColumns(later) if later else rows
