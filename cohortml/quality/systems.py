"""Settling each code's system and checking its form: once per distinct code, not once per row."""

from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.quality.spellings import is_among
from cohortml.records.code_lists import possible_systems, unpadded
from cohortml.records.codes import (
    SYSTEM_SPELLINGS,
    US_ICD10_START,
    is_well_formed,
    normalise,
    plain_system,
)
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import Table

# More than all systems hold together. What lies beyond is quarantined, for want of a system.
_MOST_DISTINCT = 1_000_000

_GUIDE = pa.schema(
    dict.fromkeys(("stated", "written", "normalised"), pa.string())
    | dict.fromkeys(("in_any_era", "in_icd9_era", "in_icd10_era"), pa.string())
    | {"well_formed": pa.bool_()}
)


def named_rows(rows: DataFrame, wanted: EventFilter) -> DataFrame:
    """What landing could not filter, such as the rows of a layout without a manifest."""
    named = F.lit(False)
    for column, test in (("code", wanted.has_code), ("name", wanted.has_name)):
        if column in rows.columns:
            found = rows.select(column).dropna().distinct().toArrow()[column].to_pylist()
            named |= F.expr(is_among(column, filter(test, found)))
    return rows.where(named)


def code_guide(native_codes: DataFrame, table: Table) -> DataFrame:
    """What each distinct pair of a stated system and a written code stands for."""
    pairs = native_codes.where("code is not null").select("system", "code").distinct()
    found = pairs.limit(_MOST_DISTINCT).toArrow()
    entry = partial(_entry, table=table)
    entries = map(entry, found["system"].to_pylist(), found["code"].to_pylist())
    guide = pa.Table.from_pylist(list(entries), _GUIDE)
    return native_codes.sparkSession.createDataFrame(guide)


def with_systems(
    codes: DataFrame, table: Table, guide: DataFrame, shifted_dates: bool
) -> DataFrame:
    """Dated `codes` with `code` normalised, `system` settled or NULL, and `well_formed`."""
    same = F.expr("stated = coalesce(system_written, '') and written = code_written")
    by_date = f"""case
        when {shifted_dates} then null
        when {table.time} < date'{US_ICD10_START}' then in_icd9_era
        when {table.time} is not null then in_icd10_era
    end"""
    return codes.join(F.broadcast(guide), same, "left").withColumns(
        {"system": F.expr(f"coalesce(in_any_era, {by_date})"), "code": F.col("normalised")}
    )


def _entry(stated: str | None, written: str, table: Table) -> dict[str, object]:
    entry: dict[str, object] = {"stated": stated or "", "written": written}
    entry["normalised"] = normalise(written)
    if stated:
        if system := SYSTEM_SPELLINGS.get(plain_system(stated)):
            entry["normalised"] = unpadded(system, normalise(written))
        return entry | {
            "in_any_era": system,
            "well_formed": system and is_well_formed(system, written),
        }
    possible = possible_systems(written, table.systems)
    if len(possible) == 1:
        entry["normalised"] = unpadded(possible[0], normalise(written))
    eras = {
        "in_any_era": possible,
        "in_icd9_era": [system for system in possible if not system.startswith("ICD10")],
        "in_icd10_era": [system for system in possible if not system.startswith("ICD9")],
    }
    return entry | {era: systems[0] for era, systems in eras.items() if len(systems) == 1}
