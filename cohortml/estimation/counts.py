"""`case_counts`: candidates, classified and corrected counts, and rates."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.accuracy import NO_SAMPLE
from cohortml.estimation.classes import UNDECIDED_CLASS, Indices, class_indices, side_members
from cohortml.estimation.denominators import ALWAYS, Denominators, Period
from cohortml.estimation.strata import ALL, DEMOGRAPHICS, groups, strata
from cohortml.estimation.totals import Corrector, Review, Totals
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.phenotypes.definition import Phenotype

PER = 10_000
# With a larger share outside the frame, an estimate leans on a guess about them.
MOST_OUTSIDE = 0.1
TOO_FEW = "Too few sampled charts here have a decided label"
OUTSIDE = "No reviewed sample could have drawn these patients: draw another"
PARTLY_OUTSIDE = (
    "Doubtful: no reviewed sample could have drawn many of these patients. Trust only the "
    "interval, and draw another sample"
)
MISMATCH = (
    "Doubtful: the inclusion probabilities belong to a cohort of another size. If it has grown, "
    "give each label's reviewed_at, and draw another sample"
)
NO_DENOMINATOR = "No rate: `denominators` does not cover these years and this stratum"
SHIFTED = "No rate: the source's dates are shifted"


def count_rows(
    phenotype: Phenotype,
    cohort: pa.Table,
    reviewed: pa.Table,
    denominators: pa.Table,
    shifted_dates: bool,
    period: Period = ALWAYS,
) -> pa.Table:
    members = side_members(phenotype)
    review = _align_review(phenotype, cohort, reviewed)
    corrector = Corrector(probability_matrix(phenotype, cohort), members, review)
    calls = {
        "coded": members[class_indices(phenotype, cohort["rule_label"])],
        "classified": members[class_indices(phenotype, cohort["model_label"])],
        "confirmed": members[review.classes] & (review.classes != UNDECIDED_CLASS)[:, None],
    }
    has_sample = review.weights.any()
    # The weights estimate the size of the frame, which is known.
    gap = abs(review.weights.sum() - review.in_frame.sum())
    mismatch = gap > 4 * np.sqrt(review.variance_weights.sum()) + 0.02 * cohort.num_rows
    result = []
    for cell, rows in _cells(cohort, denominators, shifted_dates, period):
        tally, totals = corrector.tally(rows), corrector.totals(rows)
        reason = None
        if totals is None:
            reason = OUTSIDE if tally["outside_frame"] > len(rows) / 2 else TOO_FEW
            reason = reason if has_sample else NO_SAMPLE
        elif mismatch:
            reason = MISMATCH
        elif tally["outside_frame"] > MOST_OUTSIDE * len(rows):
            reason = PARTLY_OUTSIDE
        elif cell["denominator"] is None and denominators.num_rows:
            reason = SHIFTED if shifted_dates else NO_DENOMINATOR
        for column, side in enumerate(phenotype.sides):
            result.append(
                {"label": side, "is_class": side in phenotype.classes, "candidates": len(rows)}
                | cell
                | {name: int(called[rows, column].sum()) for name, called in calls.items()}
                | tally
                | _figures(totals, column, cell["denominator"])
                | {"reason": reason}
            )
    return pa.Table.from_pylist(result)


def _align_review(phenotype: Phenotype, cohort: pa.Table, reviewed: pa.Table) -> Review:
    """Spread `gather_labels`' rows over the cohort's."""
    labels = reviewed.take(pc.index_in(cohort["patient_id"], reviewed["patient_id"]))
    weights, variance_weights = (
        np.asarray(labels[name].fill_null(0), np.float64) for name in ("weight", "variance_weight")
    )
    classes = np.where(weights > 0, class_indices(phenotype, labels["label"]), UNDECIDED_CLASS)
    return Review(classes, weights, variance_weights, np.asarray(cohort["in_frame"], bool))


def _figures(totals: Totals | None, column: int, persons: float | None) -> dict[str, float | None]:
    figures = {
        name: float(getattr(totals, name)[column]) if totals else None for name in Totals._fields
    }
    for limit in ("", "_low", "_high"):
        count = figures[f"corrected{limit}"]
        figures[f"rate{limit}"] = PER * count / persons if persons and count is not None else None
    return figures


def _cells(
    cohort: pa.Table, table: pa.Table, shifted_dates: bool, period: Period
) -> Iterator[tuple[dict[str, Any], Indices]]:
    values = {column: groups(cohort[column]).keys() for column in DEMOGRAPHICS}
    # A child who was born before the records begin can still be coded in them.
    periods = {"population": period, "live_births": period._replace(first=date.min)}
    kinds = {kind: Denominators(table, kind, values, periods[kind]) for kind in periods}
    given = [kind for kind in kinds if kinds[kind] and not shifted_dates]
    for kind in given or ["population"]:
        by_birth = kind == "live_births"
        years = cohort["birth_year"] if by_birth else pc.year(cohort["index_date"])
        years = np.asarray(years.fill_null(0)) * (not shifted_dates)
        span = range(years[years > 0].min(), years.max() + 1) if years.any() else range(0)
        # A second kind must not repeat the first one's keys.
        second = kind in given[1:]
        for stratifier, stratum, rows in strata(cohort, DEMOGRAPHICS):
            name = f"births_{stratifier}".removesuffix(f"_{ALL}") if second else stratifier
            for year in [None, *np.unique(years[rows][years[rows] > 0]).tolist()]:
                persons = kinds[kind].persons([year] if year else span, stratifier, stratum)
                if persons or not second:
                    cell = {
                        "year": year,
                        "year_basis": "birth" if by_birth else "index",
                        "stratifier": name,
                        "stratum": stratum,
                        "denominator_kind": kind if persons else None,
                        "denominator": persons,
                    }
                    yield cell, rows[years[rows] == year] if year else rows
