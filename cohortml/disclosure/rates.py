"""The released rates and trends. `tables` has the rows about one phenotype."""

import math
from collections.abc import Iterator

import numpy as np

from cohortml.disclosure.counts import ENDS, HIDDEN, ROUNDING_SD, Corrections, public_reason
from cohortml.disclosure.rounding import BASE, REACH, Rounding, p_level
from cohortml.estimation.intervals import Z
from cohortml.estimation.poisson import TOO_FEW_CASES, Figures, gamma_interval
from cohortml.estimation.rate_cells import PER
from cohortml.report.results import Row, Tables, where

_FIGURES = ("rate", "standardised", "rate_ratio", "standardised_ratio")
# With a variance this many times the crude rate's, a few patients of one age carry the rate.
MOST_UNEVEN_AGES = 2
# With fewer, the slope would be an equation for the hidden yearly counts.
FEWEST_FOR_TREND = 50
FEW_FOR_TREND = "No trend: with so few cases, it could give away a hidden count"
# The usual least for a stable rate. Rounding then moves a rate by less than a fifth.
FEWEST_FOR_RATE = 20
FEW_FOR_RATE = "No rate: too few cases for a rounded count to give one"


def rates(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Limits are worked out afresh, since a Poisson limit gives its exact count back."""
    corrections = Corrections(tables, rounding)
    named = {
        (row["stratifier"], row["stratum"])
        for row in tables["rates"]
        if rounding.show(_patients(row, "candidates"))
    }
    # A year without a rate keeps its row and its reason, which tell nothing of its patients.
    exact = {
        _cell(row, row["stratum"]): row
        for row in tables["rates"]
        if (row["stratifier"], row["stratum"]) in named
    }
    released = {cell: _rate(row, corrections, rounding) for cell, row in exact.items()}
    for cell, row in exact.items():
        own, against = released[cell], _cell(row, row["ratio_to"])
        for rate, ratio in (("rate", "rate_ratio"), ("standardised", "standardised_ratio")):
            if own[rate] and (other := released.get(against)) and other[rate] and row[ratio]:
                counts, shown = (
                    np.array([one[rate] * one["denominator"] / PER for one in pair])
                    for pair in ((row, exact[against]), (own, other))
                )
                variance = (math.log(row[f"{ratio}_high"] / row[ratio]) / Z) ** 2
                dispersion = _in_tenths(variance / (1 / counts).sum())
                variance = (dispersion / shown + (ROUNDING_SD / shown) ** 2).sum()
                factors = np.exp(Z * variance**0.5 * np.array([0, -1, 1]))
                own |= _named(ratio, own[rate] / other[rate] * factors)
                own["ratio_to"] = row["ratio_to"]
        yield own


def _patients(row: Row, column: str) -> float | None:
    """The fewest patients behind a count. Pooled prevalence counts each one every year."""
    years = row["last_year"] - row["first_year"] + 1 if row["measure"] == "period_prevalence" else 1
    return None if row[column] is None else float(row[column] / years)


def _cell(row: Row, stratum: str | None) -> tuple[object, ...]:
    return (
        row["label"],
        row["measure"],
        row["first_year"],
        row["last_year"],
        row["stratifier"],
        stratum,
    )


def _rate(row: Row, corrections: Corrections, rounding: Rounding) -> Row:
    counts = ("candidates", "coded", "corrected")
    row = row | {name: None for name in counts if not rounding.show(_patients(row, name))}
    candidates, persons = rounding.show(row["candidates"]), rounding.show(row["denominator"])
    corrected = corrections.count(row, candidates) if candidates else (None, None, None)
    released = row | {name + end: None for name in _FIGURES for end in ENDS}
    released |= {f"corrected{end}": part for end, part in zip(ENDS, corrected, strict=True)}
    released |= {"coded": rounding.show_part(row["coded"], candidates), "denominator": persons}
    released |= {"ratio_to": None, "reason": public_reason(row["reason"])}
    column = "corrected" if row["reference"] == "review" else "coded"
    if not (row["rate"] and persons and released[column]):
        return released | {"reason": released["reason"] or HIDDEN}
    # By the count as it is shown, so that a rate's absence tells nothing more.
    count = int(released[column] or 0)
    if count - REACH < FEWEST_FOR_RATE:
        return released | {"reason": FEW_FOR_RATE}
    crude = _dispersion(row, "rate")
    # Where a count was worked out again, the rate's interval takes in how far it moved.
    moved = (count - row[column]) * corrections.are_scaled
    spare = (moved / count) ** 2 * count
    released |= _named("rate", PER / persons * _interval(count, crude + math.ceil(10 * spare) / 10))
    if row["standardised"]:
        # As a count. The difference is rounded, or two roundings would pass for an effect of age.
        difference = (row["standardised"] / row["rate"] - 1) * (row[column] + moved)
        standard = count + BASE * round(difference / BASE)
        dispersion = _dispersion(row, "standardised")
        if standard - REACH >= FEWEST_FOR_RATE and dispersion <= MOST_UNEVEN_AGES * crude:
            released |= _named("standardised", PER / persons * _interval(standard, dispersion))
    return released


def _dispersion(row: Row, name: str) -> float:
    """The variance as a multiple of a plain count's."""
    count, low, high = (row[name + end] * row["denominator"] / PER for end in ENDS)
    plain = gamma_interval(Figures(np.array([[count]]), np.array([[count]])), np.ones(1)).ravel()
    return _in_tenths(((high - low) / (plain[2] - plain[1])) ** 2)


def _in_tenths(dispersion: float) -> float:
    return max(math.ceil(10 * dispersion - 1e-6) / 10, 1.0)


def _interval(count: int, dispersion: float) -> np.ndarray:
    figures = Figures(np.array([[count]]), np.array([[count * dispersion + ROUNDING_SD**2]]))
    return gamma_interval(figures, np.ones(1)).ravel()


def _named(name: str, figures: np.ndarray | list[float]) -> Row:
    return {name + end: float(f"{part:.3g}") for end, part in zip(ENDS, figures, strict=True)}


def trends(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """In steps of up to a standard error, which several patients would have to make up."""
    names = [f"annual_percent_change{end}" for end in ENDS]
    for row in tables["trends"]:
        value, low, high = map(row.get, names)
        hidden = row | dict.fromkeys([*names, "p_value"])
        if value is None or low is None or high is None:
            # Its own reason could tell that there are under 20 cases.
            is_small = row["reason"] == TOO_FEW_CASES
            yield hidden | {"reason": FEW_FOR_TREND if is_small else public_reason(row["reason"])}
            continue
        cases = rounding.show(_patients_in_trend(tables, row)) or 0
        if cases < (fewest := max(FEWEST_FOR_TREND, 5 * rounding.redact_up_to)):
            yield hidden | {"reason": FEW_FOR_TREND}
            continue
        coarsest = max((high - low) / 4 * (fewest / cases) ** 0.5, 0.1)
        step = max(s for s in (0.1, 0.2, 0.5, 1, 2, 5, 10) if s <= coarsest)
        steps = round(value / step), math.floor(low / step), math.ceil(high / step)
        figures = {name: round(step * count, 1) for name, count in zip(names, steps, strict=True)}
        yield row | figures | {"p_value": p_level(row["p_value"]), "reason": None}


def _patients_in_trend(tables: Tables, trend: Row) -> float:
    """At the least: a prevalent patient may count in every year."""
    column = "corrected" if trend["reference"] == "review" else "coded"
    rows = where(tables["rates"], stratifier="all", label=trend["label"], measure=trend["measure"])
    counts = [r[column] for r in rows if r["first_year"] == r["last_year"] and r["rate"]]
    return float(max(counts, default=0) if trend["measure"] == "period_prevalence" else sum(counts))
