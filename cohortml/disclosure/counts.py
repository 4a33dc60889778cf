"""The released tables that count the cohort. `tables` has the rows about one phenotype."""

import math
from collections.abc import Iterator

from cohortml.disclosure.rounding import BASE, REACH, Estimate, Rounding
from cohortml.estimation.denominators import TOO_LOW
from cohortml.report.results import Row, Tables

HIDDEN = "Hidden, because it is small or would reveal a small count"
NO_SAMPLE = "No probability sample has been reviewed"
DOUBTFUL = "Doubtful: the reviewed sample was not drawn from the cohort as it stands"
ENDS = ("", "_low", "_high")
_PER = 10_000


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
            yield row | {"n": n, "percent": round(100 * n / total, 1)}


def case_counts(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """A group that is itself hidden has no row: to name it would say that it is not empty."""
    sampled = any(row["reviewed"] for row in tables["case_counts"])
    for row in tables["case_counts"]:
        if not (candidates := rounding.show(row["candidates"])):
            continue
        persons = rounding.show(row["denominator"])
        released = row | {"candidates": candidates, "denominator": persons, "reason": None}
        for column in ("coded", "classified", "reviewed"):
            released[column] = rounding.show_part(row[column], candidates)
        released["confirmed"] = rounding.show_part(row["confirmed"], released["reviewed"])
        corrected = _corrected(row, candidates, rounding) if released["reviewed"] else Estimate()
        for end, count in zip(ENDS, corrected, strict=True):
            rate = None if count is None or not persons else float(f"{_PER * count / persons:.3g}")
            released |= {f"corrected{end}": count, f"rate{end}": rate}
        # Not the row's own reason: "too few charts" is a count.
        if corrected.value is None:
            released["reason"] = HIDDEN if sampled else NO_SAMPLE
        elif (row["reason"] or "").startswith("Doubtful"):
            released["reason"] = DOUBTFUL
        elif (row["reason"] or "").startswith(TOO_LOW):
            released["reason"] = row["reason"]
        yield released


def _corrected(row: Row, candidates: int, rounding: Rounding) -> Estimate:
    if row["corrected"] is None:
        return Estimate()
    value, low, high = (row[f"corrected{end}"] for end in ENDS)
    if _is_scaled_count(row):
        exact = Estimate(*(count / row["candidates"] for count in (value, low, high)))
        share = rounding.share(exact, row["confirmed"], row["reviewed"] - row["confirmed"])
        if share.value is None:
            return Estimate()
        value, low, high = ((part or 0) * candidates for part in share)
    if not (middle := rounding.show_part(value, candidates)):
        return Estimate()
    # Distances are rounded, not limits: those would be further readings of an exact count.
    below, above = (BASE * math.ceil((gap + REACH) / BASE) for gap in (value - low, high - value))
    return Estimate(middle, rounding.show(middle - below) or 0, min(middle + above, candidates))


def _is_scaled_count(row: Row) -> bool:
    """Whether dividing by the sampling weight gives back a whole number of reviewed charts.

    So it is after a simple random sample, unless a model's probabilities entered the estimate.
    """
    fraction = row["reviewed"] / row["candidates"]
    charts = [(row["corrected"] - offset) * fraction for offset in (0, row["classified"])]
    return fraction < 1 and any(abs(count - round(count)) < 1e-6 for count in charts)
