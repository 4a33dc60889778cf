"""The released tables that count the cohort. `tables` has the rows about one phenotype."""

import math
from collections.abc import Iterator

from cohortml.disclosure.rounding import BASE, REACH, Estimate, Rounding
from cohortml.estimation.cases import UNSPOKEN
from cohortml.estimation.counts import BASES, rates_by_cell
from cohortml.estimation.intervals import Z
from cohortml.report.results import Row, Tables, where

HIDDEN = "Hidden, because it is small or would reveal a small count"
NO_SAMPLE = "No probability sample has been reviewed"
DOUBTFUL = "Doubtful: the reviewed sample does not speak for the cohort as it stands"
ENDS = ("", "_low", "_high")
# The SD of what rounding adds to a count.
ROUNDING_SD = 2


def attrition(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    for row in tables["attrition"]:
        yield row | {"patients": rounding.show(row["patients"])}


def cohort_characteristics(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Without the p-values, which are exact functions of the counts."""
    for row in tables["cohort_characteristics"]:
        total = rounding.show(row["total"])
        n = rounding.show_part(row["n"], total)
        if not n or not total or row["compared_by"] == "origin":
            continue
        if row["variable"] == "age":
            # In whole years, or two releases would give a new patient's age.
            yield row | {"n": n, "mean": round(row["mean"]), "sd": round(row["sd"])}
        else:
            percent = None if row["percent"] is None else round(100 * n / total, 1)
            yield row | {"n": n, "percent": percent}


def case_counts(tables: Tables, rounding: Rounding, rates: list[Row]) -> Iterator[Row]:
    """A group that is itself hidden has no row: to name it would say that it is not empty.

    `rates` are the released ones.
    """
    sampled = any(row["reviewed"] for row in tables["case_counts"])
    corrections, rate_of = Corrections(tables, rounding), rates_by_cell(rates)
    for row in tables["case_counts"]:
        if not (candidates := rounding.show(row["candidates"])):
            continue
        released = row | {
            "candidates": candidates,
            "denominator": rounding.show(row["denominator"]),
        }
        for column in ("coded", "classified", "reviewed", "undecided", "outside_frame"):
            released[column] = rounding.show_part(row[column], candidates)
        released["confirmed"] = rounding.show_part(row["confirmed"], released["reviewed"])
        corrected = corrections.count(row, candidates)
        released |= corrections.precision(row, corrected, released)
        stratifier = row["stratifier"]
        if row["year_basis"] == "birth":
            stratifier = "all" if stratifier == "births" else stratifier.removeprefix("births_")
        key = BASES[row["year_basis"]][0], row["label"], stratifier, row["stratum"], row["year"]
        rate = rate_of.get(key, {})
        is_same = row["rate"] is not None and rate.get("denominator") == released["denominator"]
        for end, count in zip(ENDS, corrected, strict=True):
            released[f"corrected{end}"] = count
            released[f"rate{end}"] = rate[f"rate{end}"] if is_same else None
        # Not the row's own reason: "too few charts" is a count.
        released["reason"] = public_reason(row["reason"])
        if row["rate"] is not None and released["rate"] is None:
            released["reason"] = rate.get("reason") or HIDDEN
        if corrected.value is None:
            released["reason"] = HIDDEN if sampled else NO_SAMPLE
        yield released


def public_reason(reason: str | None) -> str | None:
    """Why there is no rate is said in fixed words, which hold no count."""
    if (reason or "").startswith("Doubtful"):
        return DOUBTFUL
    return reason if (reason or "").startswith(("No rate", "No trend")) else None


class Corrections:
    """Corrected counts, which are sums of risks and so rest on no one count of charts.

    But all cells add up to the whole cohort's count, which without a model can be a count of charts
    times the sampling weight. That one is then worked out from rounded counts, and cells follow it.
    """

    def __init__(self, tables: Tables, rounding: Rounding) -> None:
        self._rounding = rounding
        wholes = where(tables["case_counts"], stratifier="all", year=None)
        wholes = [row for row in wholes if row["corrected"] is not None]
        self.are_scaled = any(map(_is_scaled_count, wholes))
        # By label: the whole cohort's row, and its figures as they may be shown.
        self._wholes: dict[str, tuple[Row, Estimate]] = {}
        for row in wholes:
            figures = Estimate(*(row[f"corrected{end}"] for end in ENDS))
            candidates = rounding.show(row["candidates"]) or 0
            if self.are_scaled:
                exact = Estimate(*(row[f"corrected{end}"] / row["candidates"] for end in ENDS))
                share = rounding.share(exact, row["confirmed"], row["reviewed"] - row["confirmed"])
                figures = Estimate(*(part and part * candidates for part in share))
            if figures.value is not None and rounding.show(row["reviewed"]):
                self._wholes[row["label"]] = row, figures

    def count(self, row: Row, candidates: int) -> Estimate:
        """`candidates` is the row's, as shown."""
        if row["corrected"] is None or row["label"] not in self._wholes:
            return Estimate()
        whole, shown = self._wholes[row["label"]]
        # A run by the first cohortml has direct estimates, each from its cell's few charts.
        is_direct = "direct" in row and row["standard_error"] is None and row is not whole
        if is_direct and (not self._rounding.show(row["reviewed"]) or _is_scaled_count(row)):
            return Estimate()
        value, low, high = (row[f"corrected{end}"] for end in ENDS)
        if self.are_scaled:
            # Each limit moves out by the cell's part of what the whole cohort's did.
            part = value / whole["corrected"]
            value, low, high = (
                row[f"corrected{end}"] + part * ((figure or 0) - whole[f"corrected{end}"])
                for end, figure in zip(ENDS, shown, strict=True)
            )
        if not (middle := self._rounding.show_part(value, candidates)):
            return Estimate()
        # Distances are rounded, not limits: those would be further readings of an exact count.
        return Estimate(middle, *self._limits(middle, value - low, high - value, candidates))

    def precision(self, row: Row, corrected: Estimate, released: Row) -> Row:
        figures: Row = dict.fromkeys(("standard_error", "bound_low", "bound_high"))
        if corrected.value is None or corrected.low is None or corrected.high is None:
            return figures
        error = math.hypot(row["standard_error"] or 0, ROUNDING_SD)
        if self.are_scaled or not row["standard_error"] or released["reason"] == UNSPOKEN:
            error = (corrected.high - corrected.low) / (2 * Z)
        figures["standard_error"] = math.ceil(error)
        # The bounds lie as far out as the undecided charts stand for, so they go in coarse steps.
        if released["undecided"] and row["bound_low"] is not None:
            step = max(BASE * row["candidates"] / max(row["reviewed"], 1), BASE)
            gaps = row["corrected"] - row["bound_low"], row["bound_high"] - row["corrected"]
            below, above = (step * math.ceil(gap / step) for gap in gaps)
            low, high = self._limits(int(corrected.value), below, above, released["candidates"])
            figures["bound_low"] = min(low, corrected.low)
            figures["bound_high"] = max(high, corrected.high)
        return figures

    def _limits(self, middle: int, below: float, above: float, total: int) -> tuple[int, int]:
        below, above = (BASE * math.ceil((max(gap, 0) + REACH) / BASE) for gap in (below, above))
        # The total may have been rounded down, below the number of its cases.
        return self._rounding.show(middle - below) or 0, min(middle + above, total + BASE)


def _is_scaled_count(row: Row) -> bool:
    """Whether dividing by the sampling weight gives back a whole number of reviewed charts.

    So it is after a simple random sample, unless a model's probabilities entered the estimate.
    """
    fraction = row["reviewed"] / row["candidates"]
    charts = [(row["corrected"] - offset) * fraction for offset in (0, row["classified"])]
    is_whole = any(abs(count - round(count)) < 1e-6 for count in charts)
    # A class without a case is 0 with a model too, and says nothing of the other classes.
    return is_whole and fraction < 1 and row["corrected"] > 0
