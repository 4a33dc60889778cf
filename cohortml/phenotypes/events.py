"""The records that a definition names, in Spark: a row for each event and set or concept."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.phenotypes.criteria import plain_unit
from cohortml.phenotypes.definition import Phenotype
from cohortml.quality.validated import Records
from cohortml.records.codes import normalise
from cohortml.text.mentions.status import Status

# A repaired defect is still the patient's own.
AFFIRMING = (Status.AFFIRMED, Status.REPAIRED)
_KEY = ("table_name", "system", "code", "name", "unit")
_MEMBER = pa.schema(
    dict.fromkeys([f"key_{name}" for name in _KEY], pa.string())
    | dict.fromkeys(("code_set", "set_system", "set_code", "plain_unit"), pa.string())
    | dict.fromkeys(("valid_from", "valid_until"), pa.date32())
)
_PLACE = ("patient_id", "occurred_at", "encounter_id", "site", "encounter_type")


def named_events(phenotype: Phenotype, records: Records) -> DataFrame:
    """All that the criteria can see. Notes are scanned where they lie, and only if one asks."""
    events = events_in_sets(phenotype, records.events, records.shifted_dates)
    if wanted := {name for _, one in phenotype.criteria() for name in one.mentions}:
        return with_mentions(
            events, records.from_texts(partial(affirmed_mentions, phenotype, wanted))
        )
    return events


def events_in_sets(phenotype: Phenotype, events: DataFrame, shifted_dates: bool) -> DataFrame:
    """Rows of `Records.events` with their `code_set`. A medication's name becomes a LOCAL code.

    The driver matches the source's distinct codes and names, which do not grow with the hospital,
    so that a set of any size costs one broadcast join.
    """
    if not phenotype.lab_and_drug_sets:
        events = events.where("table_name = 'codes'")
    distinct = events.select(*_KEY).distinct().toArrow().to_pydict().values()
    rows = list(_members(phenotype, zip(*distinct, strict=True)))
    table = pa.Table.from_pylist([dict(zip(_MEMBER.names, r, strict=True)) for r in rows], _MEMBER)
    members = F.broadcast(events.sparkSession.createDataFrame(table))
    found = events.join(members, F.expr(" and ".join(f"{c} <=> key_{c}" for c in _KEY)))
    if not shifted_dates:
        found = found.where("valid_from is null or date(occurred_at) >= valid_from")
        found = found.where("valid_until is null or date(occurred_at) <= valid_until")
    return found.selectExpr(
        *(*_PLACE, "table_name", "code_set", "set_system as system", "set_code as code"),
        *("value", "comparator", "plain_unit as unit", "unit as written_unit"),
        "string(null) as concept",
    )


def affirmed_mentions(phenotype: Phenotype, wanted: set[str], texts: DataFrame) -> DataFrame:
    """Rows of `texts`, with each wanted `concept` that a note affirms in place of its `text`."""
    schema = texts.drop("text").withColumn("concept", F.lit("")).schema
    return texts.mapInArrow(partial(affirmed, phenotype, wanted), schema)


def with_mentions(events: DataFrame, mentions: DataFrame) -> DataFrame:
    mentions = mentions.withColumnRenamed("written_at", "occurred_at")
    mentions = mentions.select(*_PLACE, "concept", F.lit("notes").alias("table_name"))
    return events.unionByName(mentions, allowMissingColumns=True)


def _members(phenotype: Phenotype, keys: Iterable[tuple]) -> Iterator[tuple]:
    parts = [(name, part) for name, parts in phenotype.code_sets.items() for part in parts]
    # Other definitions decide which further rows are carried, and must not decide this one's.
    beyond_codes = phenotype.lab_and_drug_sets
    for key in keys:
        table, system, code, name, unit = key
        for set_name, part in parts:
            if table != "codes" and set_name not in beyond_codes:
                continue
            limits = plain_unit(unit), part.valid_from, part.valid_until
            if word := part.name_in(name):
                yield *key, set_name, part.system, normalise(word), *limits
            elif code and part.codes and part.holds(system, code):
                yield *key, set_name, system, code, *limits


def affirmed(
    phenotype: Phenotype, wanted: set[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    from cohortml.phenotypes.scanning import scan_notes  # In the executors alone: numba is slow.

    concepts = phenotype.concepts
    names = pa.array(concepts)
    for notes, scan in scan_notes(tuple(concepts.values()), batches):
        found = scan.mentions
        kept = np.isin(found.status, AFFIRMING) & np.isin([*concepts], [*wanted])[found.concept]
        note, concept = np.unique([found.note[kept], found.concept[kept]], axis=1)
        yield notes.drop_columns("text").take(note).append_column("concept", names.take(concept))
