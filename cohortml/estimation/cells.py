"""The years and strata that are counted, each with its patients and its denominator."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.classes import Indices
from cohortml.estimation.denominators import TOO_LOW, Denominators
from cohortml.estimation.observed import Observed
from cohortml.estimation.strata import ALL, strata
from cohortml.phenotypes.definition import Candidates
from cohortml.records.stratifiers import Stratifiers

# Patients from outside the observed time are in the count, and have nobody in the denominator.
MOST_UNOBSERVED = 0.05
NO_DENOMINATOR = "No rate: `denominators` does not cover these years and this stratum"
SHIFTED = "No rate: the source's dates are shifted"
UNOBSERVED = (
    "No rate: many of these patients were first coded, or born, outside the time that their "
    "site's encounters cover"
)
UNASSIGNED = f"{TOO_LOW}: many candidates are in this stratifier's `unknown`"
# Fewer would be a small count, and a release repeats the caveat.
FEWEST_UNASSIGNED = 20


def count_cells(
    cohort: pa.Table,
    table: pa.Table,
    shifted_dates: bool,
    observed: Observed,
    limits: Candidates,
    by: Stratifiers,
) -> Iterator[tuple[dict[str, Any], Indices, str | None]]:
    """Each cell's columns of `case_counts`, its rows of `cohort`, and any word on its rate."""
    kinds = {
        k: Denominators(table, k, cohort, observed, limits, by)
        for k in ("population", "live_births")
    }
    cut = list(strata(cohort, by.of_counts))
    many = max(FEWEST_UNASSIGNED, MOST_UNOBSERVED * len(cohort))
    unassigned = {name for name, stratum, rows in cut if stratum == "unknown" and len(rows) >= many}
    given = [kind for kind in kinds if kinds[kind] and not shifted_dates]
    for kind in given or ["population"]:
        by_birth = kind == "live_births"
        years = cohort["birth_year"] if by_birth else pc.year(cohort["index_date"])
        years = np.asarray(years.fill_null(0)) * (not shifted_dates)
        unobserved = observed.misses(cohort["site"], _days(cohort, by_birth))
        span = _all_years(years, observed)
        # A second kind must not repeat the first one's keys.
        second = kind in given[1:]
        for stratifier, stratum, members in cut:
            name = f"births_{stratifier}".removesuffix(f"_{ALL}") if second else stratifier
            listed = set(np.unique(years[members]).tolist()) - {0}
            # An observed year without a candidate is a zero, not a gap.
            listed |= set(span) if listed and stratifier == ALL else set()
            for year in [None, *sorted(listed)]:
                rows = members[years[members] == year] if year else members
                persons = kinds[kind].persons([year] if year else span, stratifier, stratum)
                reason = persons.caveat if persons else None
                reason = reason or (UNASSIGNED if stratifier in unassigned else None)
                if unobserved[rows].sum() > MOST_UNOBSERVED * len(rows):
                    persons, reason = None, UNOBSERVED
                elif not persons:
                    reason = SHIFTED if shifted_dates else NO_DENOMINATOR
                if persons or not second or kinds[kind].mentions(year, stratifier):
                    cell = {
                        "year": year,
                        "year_basis": "birth" if by_birth else "index",
                        "stratifier": name,
                        "stratum": stratum,
                        "denominator_kind": kind if persons else None,
                        "denominator": persons.number if persons else None,
                    }
                    yield cell, rows, reason


def _days(cohort: pa.Table, by_birth: bool) -> np.ndarray:
    days = cohort["index_date"].cast(pa.date32()).to_numpy()
    return days - np.round(365.25 * cohort["age"].to_numpy()).astype("m8[D]") if by_birth else days


def _all_years(years: np.ndarray, observed: Observed) -> range:
    """An observed year without a candidate belongs in the denominator too."""
    if observed.whole.first > date.min:
        return range(observed.whole.first.year, observed.whole.last.year + 1)
    return range(years[years > 0].min(), years.max() + 1) if years.any() else range(0)
