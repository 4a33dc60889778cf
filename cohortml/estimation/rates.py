"""`rates` and `trends`: crude and age-standardised rates, their ratios and their trends."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from cohortml.estimation.cases import Cases
from cohortml.estimation.classes import Indices
from cohortml.estimation.denominators import Denominators
from cohortml.estimation.intervals import Floats
from cohortml.estimation.measures import measures
from cohortml.estimation.observed import Observed
from cohortml.estimation.poisson import Figures, gamma_interval, ratio_interval, trends
from cohortml.estimation.rate_cells import PER, RateCells
from cohortml.estimation.settings import EstimateSettings
from cohortml.estimation.strata import ALL, strata

Row = dict[str, Any]
# A corrected count is never quite 0, and the logarithm of a sliver has limits such as 10**16.
FEWEST_FOR_RATIO = 0.5


def rate_rows(
    cases: Cases,
    denominators: pa.Table,
    observed: Observed,
    settings: EstimateSettings,
    stratifiers: Sequence[str],
) -> tuple[list[Row], list[Row]]:
    """The rows of `rates`, and of `trends`."""
    rates: list[Row] = []
    changes: list[Row] = []
    cut: dict[str, dict[str, Indices]] = {}
    for stratifier, stratum, rows in strata(cases.cohort, stratifiers):
        cut.setdefault(stratifier, {})[stratum] = rows
    for measure in measures(cases, observed, settings):
        persons = Denominators(denominators, measure, cases)
        for stratifier, members in cut.items():
            at_birth = stratifier == "age_group" and measure.denominator_kind == "live_births"
            if stratifier == ALL or (persons.are_given and not at_birth):
                table = RateCells(cases, measure, persons, settings, stratifier, members)
                rates += _rates(table)
                changes += _trends(table) if stratifier == ALL else []
    return rates, changes


def _rates(table: RateCells) -> Iterator[Row]:
    cells, cases = table.cells, table.cases
    estimator = cases.corrected or cases.coded
    counted = table.weights(cells, standardised=False)
    doubts, coded = cases.doubts(counted), cases.coded.sums(counted).value
    sums = estimator.sums(counted)
    crude = Figures(sums.value, sums.rate_variance)
    scale = np.array([PER / (cell.persons or np.nan) for cell in cells])
    figures = {"rate": gamma_interval(crude, np.ones(len(cells))) * scale[:, None]}
    if cases.corrected:
        figures["corrected"] = np.array(cases.corrected.counts(counted, sums)[:3])
    against = _reference_cells(table, doubts)
    is_ratio = against != np.arange(len(cells))
    have_cases = np.minimum(crude.value, crude.value[against]) >= FEWEST_FOR_RATIO

    def ratios(weights: sparse.csr_array, figures: Figures) -> Floats:
        difference = estimator.sums(weights - weights[against]).rate_variance
        return np.where(have_cases, ratio_interval(figures, against, difference), np.nan)

    if is_ratio.any():
        ratio = ratios(counted, crude) * (scale / scale[against])[:, None]
        figures["rate_ratio"] = np.where(is_ratio[:, None], ratio, np.nan)
    has_ages = np.array([bool(cell.by_age) for cell in cells])
    if has_ages.any():
        weights = table.weights(cells, standardised=True)
        sums = estimator.sums(weights)
        adjusted = Figures(sums.value, sums.rate_variance)
        interval = gamma_interval(
            adjusted, np.array([table.age_weights(cell).max() for cell in cells])
        )
        figures["standardised"] = np.where(has_ages[:, None], interval, np.nan)
        if (both := is_ratio & has_ages & has_ages[against]).any():
            ratio = ratios(weights, adjusted)
            figures["standardised_ratio"] = np.where(both[:, None], ratio, np.nan)

    candidates = counted.sum(axis=1)
    for at, cell in enumerate(cells):
        first, last = (cell.years[0], cell.years[-1]) if cell.years else cell.period or (0, 0)
        shared = {
            "measure": table.measure.name,
            "first_year": first,
            "last_year": last,
            "stratifier": table.stratifier,
            "stratum": table.names[cell.stratum],
            "reference": "review" if cases.corrected else "codes",
            "candidates": int(candidates[at]) if cell.years else None,
            "denominator": cell.persons,
            "standard_population": table.settings.standard_population if cell.by_age else None,
            "ratio_to": table.names[cells[against[at]].stratum] if is_ratio[at] else None,
            "reason": cell.reason or doubts[at],
        }
        shown = figures if cell.years and not doubts[at] else {}
        for side, label in enumerate(cases.phenotype.sides):
            row = shared | {"label": label, "is_class": label in cases.phenotype.classes}
            row["coded"] = int(coded[at, side]) if cell.years else None
            for name, values in shown.items():
                if not np.isnan(values[0, at, side]):
                    names = name, f"{name}_low", f"{name}_high"
                    row |= zip(names, values[:, at, side].tolist(), strict=True)
            yield row


def _reference_cells(table: RateCells, doubts: list[str | None]) -> Indices:
    """For each cell, that of the most populous stratum over the same years, or else itself."""
    rated = [c if c.persons and not d else None for c, d in zip(table.cells, doubts, strict=True)]
    sizes = np.zeros(len(table.names))
    for cell in filter(None, rated):
        sizes[cell.stratum] += (cell.persons or 0) * (len(cell.years) == 1)
    places = {
        tuple(cell.years): at
        for at, cell in enumerate(rated)
        if cell and cell.stratum == sizes.argmax() and table.stratifier != "found_by"
    }
    found = [places.get(tuple(c.years), at) if c else at for at, c in enumerate(rated)]
    return np.array(found, np.intp)


def _trends(table: RateCells) -> Iterator[Row]:
    """Of the age-standardised rates if every year has one, since a population ages."""
    cells = [cell for cell in table.cells if cell.persons and len(cell.years) == 1]
    doubts = table.cases.doubts(table.weights(cells, standardised=False))
    cells = [cell for cell, doubt in zip(cells, doubts, strict=True) if not doubt]
    standardised = bool(cells) and all(cell.by_age for cell in cells)
    persons = np.array([cell.persons for cell in cells], np.float64)
    weights = table.weights(cells, standardised)
    if standardised:
        weights = sparse.diags_array(persons / PER) @ weights
    years = [cell.years[0] for cell in cells]
    changes = trends(table.cases.corrected or table.cases.coded, weights, np.array(years), persons)
    for label, change in zip(table.cases.phenotype.sides, changes, strict=True):
        yield {
            "label": label,
            "is_class": label in table.cases.phenotype.classes,
            "measure": table.measure.name,
            "first_year": min(years, default=None),
            "last_year": max(years, default=None),
            "reference": "review" if table.cases.corrected else "codes",
            "is_standardised": standardised,
        } | change
