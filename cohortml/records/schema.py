"""The native tables. Every layout is turned into these, and nothing downstream knows another.

A table's entry here drives its landing, its validation, the as-of cut and rescoring.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

from cohortml.records.codes import System

Kind = Literal["text", "date", "timestamp", "boolean", "integer", "number"]
# What landing must know about a column besides its type.
Role = Literal["id", "patient", "code", "name", "note", "birth_date", "count", "quantity"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    required: bool = False
    role: Role | None = None
    # The column that says when this value became known, if later than its row.
    known_at: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    required: bool = False
    # What identifies a row. Without a key, only all of its values together do.
    key: tuple[str, ...] = ()
    # The column by which the as-of cut leaves rows out.
    time: str | None = None
    # SQL for what a model reads of a row. A chart is scored again when any of it changes.
    hashed: str | None = None
    # The systems among which a code that states none is looked for.
    systems: tuple[System, ...] = ()
    # Too large to carry whole: only the rows that some definition names are kept.
    only_named: bool = False
    # Whether `[source] attributes` may name further columns of it.
    has_attributes: bool = False

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_event(self) -> bool:
        """Whether a row is a dated entry in a chart, which may belong to an encounter."""
        return self.hashed is not None

    @property
    def is_coded(self) -> bool:
        return bool(self.systems)

    def with_attributes(self, names: Iterable[str]) -> Self:
        added = tuple(names) if self.has_attributes else ()
        # Rows that describe groups, and no patient, are told apart by their attributes.
        key = self.key if "patient_id" in self.column_names else self.key + added
        return replace(self, columns=self.columns + tuple(map(Column, added)), key=key)


_PATIENT = Column("patient_id", required=True, role="patient")
_ENCOUNTER = Column("encounter_id", role="id")
_CODE = Column("code", required=True, role="code")

_TABLES = (
    Table(
        "patients",
        (
            _PATIENT,
            Column("birth_date", "date", role="birth_date"),
            Column("sex"),
            Column("race"),
            Column("ethnicity"),
            Column("death_date", "date", known_at="death_date"),
        ),
        required=True,
        key=("patient_id",),
        time="birth_date",
        has_attributes=True,
    ),
    Table(
        "encounters",
        (
            replace(_ENCOUNTER, required=True),
            _PATIENT,
            Column("started_at", "timestamp", required=True),
            Column("ended_at", "timestamp", known_at="ended_at"),
            Column("site"),
            Column("encounter_type"),
            Column("died", "boolean", known_at="ended_at"),
            Column("disposition", known_at="ended_at"),
            Column("planned", "boolean"),
        ),
        required=True,
        key=("encounter_id",),
        time="started_at",
        has_attributes=True,
    ),
    Table(
        "codes",
        (_PATIENT, _CODE, Column("system"), _ENCOUNTER, Column("coded_at", "timestamp")),
        time="coded_at",
        hashed="system, code, date(coded_at)",
        systems=("ICD9CM", "ICD9PROC", "ICD10CM", "ICD10PCS", "CPT", "HCPCS", "SNOMED"),
    ),
    Table(
        "notes",
        (
            Column("note_id", required=True, role="id"),
            _PATIENT,
            Column("text", required=True, role="note"),
            _ENCOUNTER,
            Column("written_at", "timestamp"),
            Column("note_type"),
            Column("specialty"),
        ),
        key=("note_id",),
        time="written_at",
        hashed="note_id, text_hash, written_at, note_type, specialty, encounter_type",
    ),
    Table(
        "medications",
        (
            _PATIENT,
            replace(_CODE, required=False),
            Column("system"),
            Column("name", role="name"),
            _ENCOUNTER,
            Column("given_at", "timestamp"),
        ),
        time="given_at",
        hashed="system, code, name, date(given_at)",
        systems=("RXNORM", "NDC", "ATC", "LOCAL"),
        only_named=True,
    ),
    Table(
        "measurements",
        (
            _PATIENT,
            _CODE,
            Column("system"),
            Column("value", "number", role="quantity"),
            # "<" or ">", where the true result lies beyond the value.
            Column("comparator"),
            Column("unit"),
            _ENCOUNTER,
            Column("measured_at", "timestamp"),
        ),
        time="measured_at",
        hashed="system, code, value, comparator, unit, date(measured_at)",
        systems=("LOINC", "LOCAL"),
        only_named=True,
    ),
    # No as-of cut: a later review is the best account of an earlier chart.
    Table(
        "labels",
        (
            _PATIENT,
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
            replace(_ENCOUNTER, required=True),
            Column("outcome", required=True),
            Column("value", "boolean", required=True),
        ),
        key=("encounter_id", "outcome"),
    ),
    Table(
        "denominators",
        (
            Column("year", "integer", required=True),
            Column("kind", required=True),
            Column("persons", "number", required=True, role="count"),
            Column("site"),
            Column("sex"),
            Column("race"),
            Column("ethnicity"),
            Column("age_group"),
        ),
        key=("year", "kind", "site", "sex", "race", "ethnicity", "age_group"),
        has_attributes=True,
    ),
)

TABLES = {table.name: table for table in _TABLES}
EVENT_TABLES = {table.name: table for table in _TABLES if table.is_event}
# What an attribute cannot be called: the columns that it stands beside, here and in the cohort.
RESERVED_NAMES = frozenset(
    {name for table in _TABLES if table.has_attributes for name in table.column_names}
    | {"age", "index_date", "birth_year", "isolated", "label", "phenotype", "probability", "basis"}
    | {"found_by", "last_seen", "run_id", "codes", "notes", "text", "content", "kept", "all"}
    | {
        "broken",
        "first_date",
        "age_days",
        "note_count",
        "steps",
        "way",
        "in_period",
        "in_age",
        "is_candidate",
    }
    | {"flow", "model_label", "model_version", "rule_label", "reviewed_label", "definition_hash"}
)
