"""The released rates and trends. `tables` has the rows about one phenotype."""

import math
from collections.abc import Iterator

import numpy as np

from cohortml.disclosure.counts import ENDS, HIDDEN, ROUNDING_SD, Corrections, public_reason
from cohortml.disclosure.rounding import Rounding, p_level
from cohortml.estimation.poisson import Figures, gamma_interval
from cohortml.estimation.rate_cells import PER
from cohortml.report.results import Row, Tables, where

_FIGURES = ("rate", "standardised", "rate_ratio", "standardised_ratio")
# With a variance this many times the crude rate's, a few patients of one age carry the rate.
MOST_UNEVEN_AGES = 2
# With fewer, the slope would be an equation for the hidden yearly counts.
FEWEST_FOR_TREND = 50


def rates(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Limits are worked out afresh, since a Poisson limit gives its exact count back."""
    corrections = Corrections(tables, rounding)
    named = {
        (row["stratifier"], row["stratum"])
        for row in tables["rates"]
        if rounding.show(_patients(row, "candidates"))
    }
    # A year without a rate keeps its row and its reason, which tell nothing of its patients.
    exact = [row for row in tables["rates"] if (row["stratifier"], row["stratum"]) in named]
    released = {_cell(row, row["stratum"]): _rate(row, corrections, rounding) for row in exact}
    for row in exact:
        own, other = released[_cell(row, row["stratum"])], released.get(_cell(row, row["ratio_to"]))
        for rate, ratio in (("rate", "rate_ratio"), ("standardised", "standardised_ratio")):
            if other and own[rate] and other[rate] and row[ratio]:
                value = own[rate] / other[rate]
                moved = abs(math.log(value / row[ratio]))
                reach = math.log(row[f"{ratio}_high"] / row[ratio]) + moved
                factor = math.exp(math.ceil(20 * reach) / 20)
                own |= _named(ratio, [value, value / factor, value * factor])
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
    crude = _dispersion(row, "rate")
    # Where a count was worked out again, the rate's interval takes in how far it moved.
    count = int(released[column] or 0)
    moved = (count - row[column]) * corrections.are_scaled
    spare = (moved / count) ** 2 * count
    released |= _named("rate", PER / persons * _interval(count, crude + math.ceil(10 * spare) / 10))
    if row["standardised"]:
        # As the count of a standard population, which is rounded like any other.
        standard = rounding.show(row["standardised"] / row["rate"] * (row[column] + moved))
        dispersion = _dispersion(row, "standardised")
        if standard and dispersion <= MOST_UNEVEN_AGES * crude:
            released |= _named("standardised", PER / persons * _interval(standard, dispersion))
    return released


def _dispersion(row: Row, name: str) -> float:
    """The variance as a multiple of a plain count's, rounded up to a tenth."""
    count, low, high = (row[name + end] * row["denominator"] / PER for end in ENDS)
    plain = gamma_interval(Figures(np.array([[count]]), np.array([[count]])), np.ones(1)).ravel()
    return max(math.ceil(10 * ((high - low) / (plain[2] - plain[1])) ** 2 - 1e-6) / 10, 1.0)


def _interval(count: int, dispersion: float) -> np.ndarray:
    figures = Figures(np.array([[count]]), np.array([[count * dispersion + ROUNDING_SD**2]]))
    return gamma_interval(figures, np.ones(1)).ravel()


def _named(name: str, figures: np.ndarray | list[float]) -> Row:
    return {name + end: float(f"{part:.3g}") for end, part in zip(ENDS, figures, strict=True)}


def trends(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """In steps of up to a standard error, which several patients would have to make up."""
    names = [f"annual_percent_change{end}" for end in ENDS]
    for row in tables["trends"]:
        span = {key: row[key] for key in ("label", "measure", "first_year", "last_year")}
        column = "corrected" if row["reference"] == "review" else "coded"
        counts = [
            _patients(pooled, column) or 0
            for pooled in where(tables["rates"], stratifier="all", **span)
        ]
        value, low, high = map(row.get, names)
        fewest = max(FEWEST_FOR_TREND, 5 * rounding.redact_up_to)
        if value is None or low is None or high is None or max(counts, default=0) < fewest:
            reason = public_reason(row["reason"]) if not counts else None
            yield row | dict.fromkeys([*names, "p_value"]) | {"reason": reason or HIDDEN}
            continue
        coarsest = max((high - low) / 4 * (fewest / max(counts)) ** 0.5, 0.1)
        step = max(s for s in (0.1, 0.2, 0.5, 1, 2, 5, 10) if s <= coarsest)
        steps = round(value / step), math.floor(low / step), math.ceil(high / step)
        figures = {name: round(step * count, 1) for name, count in zip(names, steps, strict=True)}
        yield row | figures | {"p_value": p_level(row["p_value"]), "reason": None}
