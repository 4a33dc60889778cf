"""Settling each code's system and checking its form."""

from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.records.code_lists import possible_systems
from cohortml.records.codes import FORMS, NOT_IDENTITY, SYSTEM_SPELLINGS, US_ICD10_START

# More than all systems hold together: what lies beyond is left without a system.
_MOST_BARE_CODES = 500_000

# Where a dot may stand. Elsewhere it betrays a lost zero (38.9) or another system's code (35.51).
_DOTS = {
    "ICD9CM": r"(E[0-9]{3}|[0-9V][0-9]{2})\.[0-9]*",
    "ICD9PROC": r"[0-9]{2}\.[0-9]*",
    "ICD10CM": r"[0-9A-Z]{3}\.[0-9A-Z]*",
}


def bare_codes(codes: DataFrame) -> list[str]:
    """The distinct codes that come without a system."""
    bare = codes.where("system is null and code is not null").select("code").distinct()
    return [row.code for row in bare.limit(_MOST_BARE_CODES).collect()]


def with_systems(codes: DataFrame, bare: list[str], shifted_dates: bool) -> DataFrame:
    """Dated `codes` with `code` normalised, `system` settled or NULL, and `well_formed`."""
    spelling = "regexp_replace(upper(system_written), '[^A-Z0-9]', '')"
    system = _case(spelling, ((name, f"'{known}'") for name, known in SYSTEM_SPELLINGS.items()))
    if bare:
        guide = codes.sparkSession.createDataFrame(_systems_by_era(bare))
        codes = codes.join(F.broadcast(guide), "code_written", "left")
        by_date = f"if(coded_at < date'{US_ICD10_START}', in_icd9_era, in_icd10_era)"
        by_date = "null" if shifted_dates else f"if(coded_at is null, null, {by_date})"
        system = f"if(system_written is null, coalesce(in_any_era, {by_date}), {system})"
    form = _case("system", ((name, f"code rlike r'^({form})$'") for name, form in FORMS.items()))
    dot = _case(
        "system", ((name, f"upper(code_written) rlike r'^{dot}$'") for name, dot in _DOTS.items())
    )
    return codes.withColumns(
        {
            "system": F.expr(system),
            "code": F.upper(F.regexp_replace("code_written", NOT_IDENTITY, "")),
        }
    ).withColumn(
        "well_formed", F.expr(f"{form} and (instr(code_written, '.') = 0 or coalesce({dot}, true))")
    )


def _case(subject: str, results: Iterable[tuple[str, str]]) -> str:
    return f"case {subject} {' '.join(f'when {key!r} then {sql}' for key, sql in results)} end"


def _systems_by_era(bare: list[str]) -> pa.Table:
    possible = [possible_systems(code) for code in bare]

    def sole(ruled_out: str) -> pa.Array:
        left = ([s for s in systems if not s.startswith(ruled_out)] for systems in possible)
        return pa.array([found[0] if len(found) == 1 else None for found in left], pa.string())

    return pa.table(
        {
            "code_written": bare,
            "in_any_era": sole(ruled_out="none"),
            "in_icd9_era": sole(ruled_out="ICD10"),
            "in_icd10_era": sole(ruled_out="ICD9"),
        }
    )
