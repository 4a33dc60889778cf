"""`case_counts`: candidates, classified and corrected counts, by year and stratum."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from cohortml.estimation.accuracy import NO_SAMPLE
from cohortml.estimation.cases import UNSPOKEN, Cases
from cohortml.estimation.classes import Indices, class_indices
from cohortml.estimation.denominators import NO_DENOMINATOR
from cohortml.estimation.measures import UNOBSERVED
from cohortml.estimation.small_area import indicator
from cohortml.estimation.strata import ALL, strata
from cohortml.estimation.totals import Totals

Row = dict[str, Any]
TOO_FEW = "Too few sampled charts have a decided label"
SHIFTED = "No rate: the source's dates are shifted"
# The measure that each basis of years takes its rate from, and that rate's denominator.
BASES = {"index": ("incidence", "population"), "birth": ("birth_prevalence", "live_births")}


def count_rows(
    cases: Cases,
    kinds: Collection[str] = (),
    observed: range = range(0),
    rates: Collection[Row] = (),
) -> list[Row]:
    """`kinds` are those of `denominators`, and `rates` the rows of that table."""
    phenotype, review = cases.phenotype, cases.direct.review
    cells = list(_cells(cases, kinds, observed, rates))
    groups = indicator([rows for _, _, rows in cells], len(cases.cohort))
    decided = (review.weights > 0) & review.known
    calls = {
        "coded": cases.coded.risks,
        "classified": cases.members[class_indices(phenotype, cases.cohort["model_label"])],
        "confirmed": cases.members[review.classes] & decided[:, None],
    }
    calls = {name: groups @ called.astype(np.float64) for name, called in calls.items()}
    modelled = cases.corrected.counts(groups) if cases.corrected else None
    rate_of, doubts, result = rates_by_cell(rates), cases.doubts(groups), []
    for at, (cell, stratifier, rows) in enumerate(cells):
        figures: dict[str, Any] = {}
        if modelled:
            totals = Totals._make(part[at] for part in modelled)
            direct = cases.direct.totals(rows)
            if direct:
                whole = len(rows) == len(cases.cohort)
                totals = direct if whole else checked(totals, direct, stratifier == "found_by")
                figures = dict(zip(("direct", "direct_low", "direct_high"), direct, strict=False))
            elif stratifier == "found_by":
                fewest = calls["confirmed"][at]
                totals = totals._replace(
                    corrected_low=fewest, sampling_low=fewest, bound_low=fewest
                )
            if doubts[at] == UNSPOKEN:
                totals = totals._replace(
                    corrected_low=totals.bound_low, corrected_high=totals.bound_high
                )
            figures |= totals._asdict()
        reason = doubts[at] if modelled else TOO_FEW if cases.has_sample else NO_SAMPLE
        measure, kind = BASES[cell["year_basis"]]
        shared = cell | cases.direct.tally(rows) | {"candidates": len(rows)}
        for side, label in enumerate(phenotype.sides):
            rate = rate_of.get((measure, label, stratifier, cell["stratum"], cell["year"]), {})
            no_rate = NO_DENOMINATOR if cell["year"] in (None, *observed) else UNOBSERVED
            no_rate = SHIFTED if cases.shifted_dates else rate.get("reason", no_rate)
            result.append(
                {"label": label, "is_class": label in phenotype.classes}
                | shared
                | {name: int(counts[at, side]) for name, counts in calls.items()}
                | {name: float(values[side]) for name, values in figures.items()}
                | {name: rate.get(name) for name in ("rate", "rate_low", "rate_high") if modelled}
                | {
                    "denominator": rate.get("denominator"),
                    "denominator_kind": kind if rate.get("denominator") else None,
                    "reason": reason or (no_rate if kinds else None),
                }
            )
    return result


def checked(modelled: Totals, direct: Totals, always: bool = False) -> Totals:
    """Where a cell's own charts rule out the model's count, its limits take in their interval.

    So they `always` do for `found_by`: coded patients say little of those who were never coded.
    """
    value = modelled.corrected
    outside = always | (value < direct.sampling_low - 0.5) | (value > direct.sampling_high + 0.5)
    changed = {}
    for name in ("corrected", "sampling", "bound"):
        for end, wider in (("low", np.minimum), ("high", np.maximum)):
            own, other = (getattr(totals, f"{name}_{end}") for totals in (modelled, direct))
            changed[f"{name}_{end}"] = np.where(outside, wider(own, other), own)
    return modelled._replace(**changed)


def _cells(
    cases: Cases, kinds: Collection[str], observed: range, rates: Collection[Row]
) -> Iterator[tuple[Row, str, Indices]]:
    """Each cell's keys, its stratifier, and its rows of the cohort."""
    cohort = cases.cohort
    cut = list(strata(cohort, cases.by.of_counts))
    given = [basis for basis in BASES if BASES[basis][1] in kinds and not cases.shifted_dates]
    rated = {(row["measure"], row["stratifier"]) for row in rates if row["denominator"]}
    for basis in given or ["index"]:
        # A second kind must not repeat the first one's keys, and has rows only where it has rates.
        second = basis in given[1:]
        days = cohort["birth_date" if basis == "birth" else "index_date"]
        years = np.asarray(pc.year(days).fill_null(0)) * (not cases.shifted_dates)
        for stratifier, stratum, members in cut:
            if second and stratifier != ALL and (BASES[basis][0], stratifier) not in rated:
                continue
            name = f"births_{stratifier}".removesuffix(f"_{ALL}") if second else stratifier
            listed = set(np.unique(years[members]).tolist()) - {0}
            listed &= set(observed) if second else listed
            # An observed year without a candidate is a zero, not a gap.
            listed |= set(observed) if listed and stratifier == ALL else set()
            for year in [None, *sorted(listed)]:
                keys = {"year": year, "year_basis": basis, "stratifier": name, "stratum": stratum}
                yield keys, stratifier, members[years[members] == year] if year else members


def rates_by_cell(rates: Collection[Row]) -> dict[tuple[Any, ...], Row]:
    """By single year, and under None the row that pools the most years."""
    found: dict[tuple[Any, ...], Row] = {}
    for row in sorted(
        rates, key=lambda r: (bool(r["denominator"]), r["last_year"] - r["first_year"])
    ):
        key = row["measure"], row["label"], row["stratifier"], row["stratum"]
        found[*key, None] = row
        if row["first_year"] == row["last_year"]:
            found[*key, row["first_year"]] = row
    return found
