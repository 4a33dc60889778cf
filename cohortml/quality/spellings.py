"""Mapping a source's spellings to documented values: once per spelling, not once per row."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.records.code_cells import systems_named
from cohortml.records.values import SPELLINGS, UNKNOWN, recognised_value

# A column with more is free text. Its rarest spellings count as unmapped.
_MOST_SPELLINGS = 20_000
# A spelling that fewer patients share could be a name or a date, and is never shown.
_FEWEST_PATIENTS = 11
_MOST_SHOWN = 20


def is_among(column: str, texts: Iterable[str]) -> str:
    # In hexadecimal, so that a user's text is never read as SQL.
    literals = ", ".join(f"string(x'{text.encode().hex()}')" for text in texts)
    return f"{column} in ({literals})" if literals else "false"


def documented_values(
    native: Mapping[str, DataFrame], own: Mapping[str, Mapping[str, str]]
) -> dict[str, str]:
    """For each category, SQL that gives its documented value, or NULL for an unknown spelling."""
    cells = []
    for rows in native.values():
        if pairs := ", ".join(f"'{name}', {name}" for name in rows.columns if name in SPELLINGS):
            cells.append(rows.selectExpr(f"explode(map({pairs})) as (name, written)"))
    if not cells:
        return {}
    found = reduce(lambda left, right: left.union(right), cells).where("written is not null")
    commonest = found.groupBy("name", "written").count().orderBy(F.desc("count"), "written")

    own = {
        name: {k.strip().casefold(): v for k, v in own.get(name, {}).items()} for name in SPELLINGS
    }
    literals: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in SPELLINGS}
    for name, written, _ in commonest.limit(_MOST_SPELLINGS).collect():
        if value := own[name].get(written.casefold()) or recognised_value(name, written):
            literals[name][value].append(written)
    return {
        name: f"case when {name} is null then '{UNKNOWN}' "
        + " ".join(f"when {is_among(name, each)} then '{v}'" for v, each in values.items())
        + " end"
        for name, values in literals.items()
    }


def unknown_spellings(
    native: Mapping[str, DataFrame], own: Mapping[str, Mapping[str, str]]
) -> list[str]:
    """A line for each column with unknown spellings that many patients share, commonest first."""
    cells = []
    for rows in native.values():
        names = [name for name in rows.columns if name in (*SPELLINGS, "system")]
        if names and "patient_id" in rows.columns:
            pairs = ", ".join(f"'{name}', {name}" for name in names)
            cells.append(rows.selectExpr("patient_id", f"explode(map({pairs})) as (name, written)"))
    shared = (
        reduce(lambda left, right: left.union(right), cells)
        .where("written is not null")
        .groupBy("name", "written")
        .agg(F.count_distinct("patient_id").alias("patients"))
        .where(f"patients >= {_FEWEST_PATIENTS}")
        .orderBy(F.desc("patients"), "written")
    )
    unknown = defaultdict(list)
    for name, written, patients in shared.limit(_MOST_SPELLINGS).collect():
        known = systems_named(written) if name == "system" else recognised_value(name, written)
        if not known and written.casefold() not in (
            k.strip().casefold() for k in own.get(name, {})
        ):
            unknown[name].append(f"{written[:60]!r} ({patients:,} patients)")
    return [
        f"Unknown spellings, for [validation.values.{name}]: {', '.join(found[:_MOST_SHOWN])}"
        + f" and {len(found) - _MOST_SHOWN} more" * (len(found) > _MOST_SHOWN)
        for name, found in unknown.items()
    ]
