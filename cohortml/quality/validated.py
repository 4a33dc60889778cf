"""The rows that passed validation, as they stood on a given day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.quality.checking import EXTRA_COLUMNS
from cohortml.quality.findings import Finding
from cohortml.records.extent import last_day
from cohortml.records.schema import TABLES

_PLACE = ["patient_id", "_file", "_line"]


@dataclass(frozen=True)
class Records:
    """The native tables, typed, with documented values and normalised codes.

    An undated code or note has its encounter's start, and `dated` false. A code also has its
    encounter's `site`, and a note its `encounter_type`.
    """

    patients: DataFrame
    encounters: DataFrame
    codes: DataFrame
    # Notes with `text_hash` in place of their text, which `with_text` fetches.
    note_index: DataFrame
    labels: DataFrame
    outcomes: DataFrame
    denominators: DataFrame
    shifted_dates: bool
    # How many patients the source holds, and how many of them passed validation.
    patient_counts: tuple[int, int]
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
        kept = {
            name: rows.where("kept").select(
                *TABLES[name].column_names,
                *EXTRA_COLUMNS.get(name, []),
                *(_PLACE[1:] if name == "notes" else []),
            )
            for name, rows in checked.items()
        }
        if as_of is not None:
            kept |= _known_on(as_of, kept)
        kept["note_index"] = kept.pop("notes").withColumnRenamed("text", "text_hash")
        found = {f.rule: f for f in findings if f.table_name == "patients"}
        listed = found["repeated_row"].rows_checked - found["repeated_row"].rows_failed
        patient_counts = listed, listed - found["bad_row_share"].rows_failed
        return cls(
            **kept,
            shifted_dates=shifted_dates,
            patient_counts=patient_counts,
            _texts=native_notes.select(*_PLACE, "text"),
        )

    def data_through(self) -> date | None:
        """The latest day on which an encounter started, mistyped ones aside."""
        plausible = "true" if self.shifted_dates else "date(started_at) <= current_date() + 1"
        days = self.encounters.where(plausible).groupBy(F.to_date("started_at")).count().collect()
        return last_day({row[0]: row[1] for row in days})

    def with_text(self, notes: DataFrame) -> DataFrame:
        """Rows of `note_index` with their `text`. Filter first: no other text is then moved."""
        # The patients alone are few enough to broadcast even when their notes are not.
        texts = self._texts.join(notes.select("patient_id").distinct(), "patient_id", "semi")
        # Spread by patient alone, so that gathering a patient's notes moves no text again.
        texts, notes = (rows.repartition("patient_id") for rows in (texts, notes))
        return texts.join(notes, _PLACE).drop(*_PLACE[1:])


def _known_on(day: date, tables: Mapping[str, DataFrame]) -> dict[str, DataFrame]:
    """Labels are left whole: a later review is the best account of an earlier chart."""
    end = f"date'{day + timedelta(days=1)}'"
    return {
        "patients": tables["patients"]
        .where(f"birth_date is null or birth_date < {end}")
        .withColumn("death_date", F.expr(f"if(death_date < {end}, death_date, null)")),
        "encounters": tables["encounters"]
        .where(f"started_at < {end}")
        .withColumns(
            {
                "ended_at": F.expr(f"if(ended_at < {end}, ended_at, null)"),
                "died": F.expr(f"if(ended_at >= {end}, null, died)"),
            }
        ),
        "codes": tables["codes"].where(f"coded_at < {end}"),
        "notes": tables["notes"].where(f"written_at < {end}"),
    }
