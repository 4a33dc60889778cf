"""The native tables. Every layout is turned into these, and nothing downstream knows another."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "date", "timestamp", "boolean", "integer", "number"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    required: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    required: bool = False

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


_TABLES = (
    Table(
        "patients",
        (
            Column("patient_id", required=True),
            Column("birth_date", "date"),
            Column("sex"),
            Column("race"),
            Column("ethnicity"),
            Column("death_date", "date"),
        ),
        required=True,
    ),
    Table(
        "encounters",
        (
            Column("encounter_id", required=True),
            Column("patient_id", required=True),
            Column("started_at", "timestamp", required=True),
            Column("ended_at", "timestamp"),
            Column("site"),
            Column("encounter_type"),
            Column("died", "boolean"),
        ),
        required=True,
    ),
    Table(
        "codes",
        (
            Column("patient_id", required=True),
            Column("code", required=True),
            Column("system"),
            Column("encounter_id"),
            Column("coded_at", "timestamp"),
        ),
    ),
    Table(
        "notes",
        (
            Column("note_id", required=True),
            Column("patient_id", required=True),
            Column("text", required=True),
            Column("encounter_id"),
            Column("written_at", "timestamp"),
            Column("note_type"),
            Column("specialty"),
        ),
    ),
    Table(
        "labels",
        (
            Column("patient_id", required=True),
            Column("phenotype", required=True),
            Column("label", required=True),
            Column("origin"),
            Column("sample_id"),
            Column("stratum"),
            Column("inclusion_probability", "number"),
            Column("reviewer"),
            Column("reviewed_at", "timestamp"),
        ),
    ),
    Table(
        "outcomes",
        (
            Column("encounter_id", required=True),
            Column("outcome", required=True),
            Column("value", "boolean", required=True),
        ),
    ),
    Table(
        "denominators",
        (
            Column("year", "integer", required=True),
            Column("kind", required=True),
            Column("persons", "number", required=True),
            Column("site"),
            Column("sex"),
            Column("race"),
            Column("ethnicity"),
            Column("age_group"),
        ),
    ),
)

TABLES = {table.name: table for table in _TABLES}
