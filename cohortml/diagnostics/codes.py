"""The rows of `code_diagnostics`: what a definition's codes and criteria find, and miss."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.diagnostics.counting import Row, count_patients, totals
from cohortml.diagnostics.related_codes import enriched_codes, related_codes
from cohortml.phenotypes.code_sets import spelt_out
from cohortml.phenotypes.criteria import Criterion
from cohortml.phenotypes.criteria_sql import Flags, sql_text
from cohortml.phenotypes.criteria_words import criterion_in_words
from cohortml.phenotypes.definition import Phenotype
from cohortml.quality.validated import Records
from cohortml.records.code_lists import titles
from cohortml.records.codes import dotted

_NAMES = ("kind", "code_set", "system", "code", "description")
_PLACE = ("patient_id", "occurred_at", "site")


def code_diagnostics(
    phenotype: Phenotype, events: DataFrame, candidates: DataFrame, records: Records
) -> list[Row]:
    """`events` comes from `named_events`. Counts are of everyone, candidate or not."""
    marked = candidates.select("patient_id", F.lit(True).alias("is_candidate"))
    usage = (
        records.codes.select("patient_id", "system", "code")
        .distinct()
        .join(marked, "patient_id", "left")
        .groupBy("system", "code")
        .agg(F.count("*").alias("patients"), F.count("is_candidate").alias("candidates"))
        .toArrow()
        .to_pylist()
    )
    sizes = candidates.count(), records.patient_count
    others = [*related_codes(phenotype, usage), *enriched_codes(phenotype, usage, *sizes)]
    schema = pa.schema(dict.fromkeys(_NAMES, pa.string()))
    chosen = events.sparkSession.createDataFrame(pa.Table.from_pylist(others, schema))
    unlisted = records.codes.withColumnRenamed("coded_at", "occurred_at").join(
        F.broadcast(chosen), ["system", "code"]
    )
    listed = events.where("code_set is not null").withColumn("kind", F.lit("listed"))
    rows = _criteria(phenotype, events)
    for part in (listed, unlisted):
        rows = rows.unionByName(part, allowMissingColumns=True)
    found = count_patients(
        rows.select(*_PLACE, F.struct(*_NAMES).alias("subject")), records.shifted_dates
    )

    facts = {(row["kind"], row["system"], row["code"]): row for row in others}
    found += [*_unmatched(phenotype, totals(found, "listed"))]
    for row in (row for row in found if row["kind"] != "criterion"):
        if row["year"] is None and row["site"] is None:
            own = facts.get((row["kind"], row["system"], row["code"]), {})
            row |= {"candidates": own.get("candidates"), "ratio": own.get("ratio")}
        if row["kind"] != "unmatched":
            row["description"] = titles(row["system"]).get(row["code"])
            row["code"] = dotted(row["system"], row["code"])
    met = {row["description"] for row in totals(found, "criterion")}
    nobody = {"kind": "criterion", "year": None, "site": None, "patients": 0, "records": 0}
    return found + [nobody | {"description": t} for t in criteria_of(phenotype) if t not in met]


def criteria_of(phenotype: Phenotype) -> dict[str, Criterion]:
    """The candidates' criterion, its parts, the exclusions and the rule's clauses, in words."""
    inclusion = phenotype.candidates.inclusion
    labelled = [
        ("Inclusion", [inclusion]),
        ("Part", inclusion.any + inclusion.all),
        ("Exclusion", phenotype.candidates.plain().none),
        *((f"Rule for {clause.label}", [clause.plain()]) for clause in phenotype.rule),
    ]
    return {
        f"{label}: {criterion_in_words(phenotype, one)}": one
        for label, criteria in labelled
        for one in criteria
        if one.has_subject
    }


def _criteria(phenotype: Phenotype, events: DataFrame) -> DataFrame:
    flags = Flags()
    texts = ", ".join(
        f"if({flags.met(one)}, {sql_text(text)}, null)"
        for text, one in criteria_of(phenotype).items()
    )
    for layer in flags.layers:
        events = events.selectExpr("*", *layer)
    met = f"explode(array_compact(array({texts}))) as description"
    return events.selectExpr(*_PLACE, "'criterion' as kind", met)


def _unmatched(phenotype: Phenotype, listed: list[Row]) -> Iterator[Row]:
    """The entries, as written, that no record matches."""
    matched = {
        (row["code_set"], row["system"], spelling)
        for row in listed
        for code in [row["code"]]
        for spelling in (code, *(f"{code[:end]}*" for end in range(1, len(code) + 1)))
    }
    for name, parts in phenotype.code_sets.items():
        for part, entry in ((one, entry) for one in parts for entry in one.codes + one.names):
            spellings = spelt_out(part.system, entry)
            if not any((name, part.system, spelling) in matched for spelling in spellings):
                title = titles(part.system).get(spellings[0])
                row = dict(zip(_NAMES, ("unmatched", name, part.system, entry, title), strict=True))
                yield row | {"year": None, "site": None, "patients": 0, "records": 0}
