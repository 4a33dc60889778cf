"""Running a definition's test patients through the same Spark SQL as real ones."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from cohortml.phenotypes.candidates import apply_criteria
from cohortml.phenotypes.code_sets import DRUG_SYSTEMS
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.events import affirmed, events_in_sets, with_mentions
from cohortml.phenotypes.sample_patients import SampleEvent, SamplePatient
from cohortml.records.codes import normalise
from cohortml.records.values import UNKNOWN

_EVENT = pa.schema(
    dict.fromkeys(("patient_id", "encounter_id", "site", "encounter_type"), pa.string())
    | dict.fromkeys(
        ("table_name", "system", "code", "name", "unit", "text", "comparator"), pa.string()
    )
    | {"occurred_at": pa.timestamp("us"), "value": pa.float64()}
)
_DESCRIBED = ("sex", "race", "ethnicity")


def failed_tests(
    spark: SparkSession, phenotype: Phenotype, patients: Sequence[SamplePatient]
) -> list[str]:
    """A sentence for each expectation that does not hold."""
    answers = sample_answers(spark, phenotype, patients)
    return [
        f"{phenotype.name}, tests.{place} ({patient.name}): {key} is {_shown(answer.get(key))}, "
        f"and {_shown(expected)} was expected."
        for place, (patient, answer) in enumerate(zip(patients, answers, strict=True))
        for key, expected in patient.expect.model_dump(exclude_none=True).items()
        if _shown(answer.get(key)) != _shown(expected)
    ]


def sample_answers(
    spark: SparkSession, phenotype: Phenotype, patients: Sequence[SamplePatient]
) -> list[dict[str, Any]]:
    rows = pa.Table.from_pylist(list(_events(patients)), _EVENT)
    events = events_in_sets(phenotype, spark.createDataFrame(rows), shifted_dates=False)
    mentions: dict[str, set[str]] = {}
    if len(notes := rows.filter(rows["text"].is_valid())) and phenotype.concepts:
        found = pa.Table.from_batches(
            affirmed(phenotype, {*phenotype.concepts}, notes.to_batches())
        )
        events = with_mentions(events, spark.createDataFrame(found))
        for row in found.to_pylist():
            mentions.setdefault(row["patient_id"], set()).add(row["concept"])

    attributes = [name for name in phenotype.candidates.where if name not in (*_DESCRIBED, "site")]
    texts = dict.fromkeys(("patient_id", "encounter_id", *_DESCRIBED, *attributes), pa.string())
    people = pa.Table.from_pylist(
        [
            {"patient_id": str(place), "birth_date": patient.birth_date}
            | dict.fromkeys(_DESCRIBED, UNKNOWN)
            | patient.attributes
            for place, patient in enumerate(patients)
        ],
        pa.schema(texts | dict.fromkeys(("birth_date", "death_date"), pa.date32())),
    )
    frame = spark.createDataFrame(people)
    screened = apply_criteria(
        phenotype, events, frame.drop("encounter_id"), frame.limit(0), attributes
    )
    candidates = {row.patient_id: row.asDict() for row in screened.collect() if row.is_candidate}
    return [
        candidates.get(key, {})
        | {"candidate": key in candidates, "mentions": mentions.get(key, ())}
        for key in map(str, range(len(patients)))
    ]


def _events(patients: Sequence[SamplePatient]) -> Iterator[dict[str, Any]]:
    for place, patient in enumerate(patients):
        for event in patient.events:
            yield event.model_dump() | {
                "patient_id": str(place),
                "site": patient.attributes.get("site"),
                "occurred_at": datetime.combine(event.date, time()),
                "table_name": _table_of(event),
                "code": event.code and normalise(event.code),
                "text": event.note,
            }


def _table_of(event: SampleEvent) -> str:
    if event.name or event.system in DRUG_SYSTEMS:
        return "medications"
    return "measurements" if event.value is not None or event.system == "LOINC" else "codes"


def _shown(value: object) -> str:
    if isinstance(value, set | tuple):
        return f"[{', '.join(sorted(set(value)))}]"
    return "none" if value is None else str(value).lower()
