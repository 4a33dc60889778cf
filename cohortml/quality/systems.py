"""Settling each code's system and checking its form: once per distinct code, not once per row."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.quality.cells import without_marker
from cohortml.quality.spellings import is_among
from cohortml.records.code_cells import Systems, codes_in, system_of, systems_named
from cohortml.records.code_lists import possible_systems, unpadded
from cohortml.records.codes import US_ICD10_START, is_well_formed, normalise
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import Table

# More than all systems hold together. What lies beyond is quarantined, for want of a system.
_MOST_DISTINCT = 1_000_000

# HL7's and PCORnet's ways of saying that a code's system was not recorded.
_NOT_STATED = ("", "NI", "UN", "UNK", "UNKNOWN")

_TEXTS = ("stated", "written", "normalised", "in_any_era", "in_icd9_era", "in_icd10_era")
_GUIDE = pa.schema(dict.fromkeys(_TEXTS, pa.string()) | {"well_formed": pa.bool_()})


def named_rows(rows: DataFrame, wanted: EventFilter) -> DataFrame:
    """What landing could not filter, such as the rows of a layout without a manifest."""
    named = F.lit(False)
    for column, test in (("code", wanted.has_code), ("name", wanted.has_name)):
        if column in rows.columns:
            found = rows.select(column).dropna().distinct().toArrow()[column].to_pylist()
            named |= F.expr(is_among(column, filter(test, found)))
    return rows.where(named)


def code_guide(rows: DataFrame, table: Table, own: Mapping[str, str]) -> DataFrame:
    """The codes that each distinct pair of a stated system and a written cell stands for."""
    pairs = (
        rows.where("code is not null")
        .selectExpr(f"{without_marker('system')} as system", "code")
        .distinct()
    )
    found = pairs.limit(_MOST_DISTINCT).toArrow()
    own = {name.strip().casefold(): system for name, system in own.items()}
    entries = [
        {"stated": stated or "", "written": cell} | entry
        for stated, cell in zip(found["system"].to_pylist(), found["code"].to_pylist(), strict=True)
        for entry in _entries(own.get((stated or "").casefold(), stated), cell, table)
    ]
    return rows.sparkSession.createDataFrame(pa.Table.from_pylist(entries, _GUIDE))


def with_systems(rows: DataFrame, table: Table, guide: DataFrame, shifted_dates: bool) -> DataFrame:
    """A row for each code: `code` normalised, `system` settled or NULL, and `well_formed`."""
    same = F.expr("stated = coalesce(system_written, '') and written = code_written")
    by_date = f"""case
        when {shifted_dates} then null
        when {table.time} < date'{US_ICD10_START}' then in_icd9_era
        when {table.time} is not null then in_icd10_era
    end"""
    # A medication's name can stand in for a code that is of no use.
    needs_code = "code_written is not null" + " and name is null" * ("name" in rows.columns)
    return (
        rows.withColumn("needs_code", F.expr(needs_code))
        .join(F.broadcast(guide), same, "left")
        .withColumns(
            {"system": F.expr(f"coalesce(in_any_era, {by_date})"), "code": F.col("normalised")}
        )
    )


def _entries(stated: str | None, cell: str, table: Table) -> Iterator[dict[str, object]]:
    named = systems_named(stated or "")
    for prefixed, written in codes_in(cell, named if "LOCAL" in named else table.systems):
        if prefixed or named:
            yield _of_stated(written, prefixed or named)
        else:
            # A system that is not known settles nothing.
            is_stated = (stated or "").upper() not in _NOT_STATED
            yield _of_unstated(written, () if is_stated else table.systems)


def _of_stated(written: str, stated: Systems) -> dict[str, object]:
    system = system_of(written, stated)
    return {
        "normalised": unpadded(system, normalise(written)),
        "in_any_era": system,
        "well_formed": is_well_formed(system, written),
    }


def _of_unstated(written: str, among: Systems) -> dict[str, object]:
    possible, code = possible_systems(written, among), normalise(written)
    eras = {
        "in_any_era": possible,
        "in_icd9_era": [system for system in possible if not system.startswith("ICD10")],
        "in_icd10_era": [system for system in possible if not system.startswith("ICD9")],
    }
    settled = {era: systems[0] for era, systems in eras.items() if len(systems) == 1}
    return {"normalised": unpadded(possible[0], code) if len(possible) == 1 else code, **settled}
