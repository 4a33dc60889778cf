"""The released tables that count the cohort."""

import math
from collections.abc import Iterator

from cohortml.disclosure.cells import COHORT, Cell
from cohortml.disclosure.figures import Figures, shown
from cohortml.disclosure.rounding import BASE, REACH, Count, Rounding, Share
from cohortml.report.results import Row, first

HIDDEN = "Hidden, because it is small or would reveal a small count"
NO_SAMPLE = "No probability sample has been reviewed"
DOUBTFUL = "Doubtful: the sample's inclusion probabilities belong to a cohort of another size"
_CORRECTED = ("corrected", "corrected_low", "corrected_high")
_PER = 10_000


def attrition(figures: Figures) -> Iterator[Row]:
    for row in figures.tables["attrition"]:
        yield row | {"patients": figures.count(row["patients"], Cell(COHORT)).shown}


def cohort_characteristics(figures: Figures) -> Iterator[Row]:
    """Without the p-values, which are exact functions of the counts."""
    for row in figures.tables["cohort_characteristics"]:
        if row["compared_by"] == "origin":
            continue
        whole = first(
            figures.tables["cohort_characteristics"],
            compared_by=row["compared_by"],
            group_name=row["group_name"],
            variable="patients",
        )
        total = figures.counts("cohort_characteristics", whole)["n"].shown
        blank = row | dict.fromkeys(("n", "percent", "mean", "sd"))
        if total and row["variable"] == "age":
            # In whole years, or two releases would give a new patient's age.
            if figures.rounding.show(row["n"]):
                yield blank | {"mean": round(row["mean"]), "sd": round(row["sd"])}
        elif total and (n := figures.counts("cohort_characteristics", row)["n"].shown):
            yield blank | {"n": n, "percent": min(round(100 * n / total, 1), 100)}


def case_counts(figures: Figures) -> Iterator[Row]:
    rows = figures.tables["case_counts"]
    estimated = any(row["corrected"] is not None for row in rows)
    for row in rows:
        counts = figures.counts("case_counts", row)
        if not counts["candidates"].shown:
            continue
        corrected = _corrected(figures.rounding, row, counts)
        persons = figures.rounding.show(row["denominator"])
        released = row | shown(counts) | {"denominator": persons, "reason": None}
        for column, count in zip(_CORRECTED, corrected, strict=True):
            rate = round(_PER * count / persons, 2) if persons and count is not None else None
            released |= {column: count, column.replace("corrected", "rate"): rate}
        if corrected.value is None:
            # Not the row's own reason: "too few charts" is a count.
            released["reason"] = HIDDEN if estimated else NO_SAMPLE
        elif (row["reason"] or "").startswith("Doubtful"):
            released["reason"] = DOUBTFUL
        yield released


def _corrected(rounding: Rounding, row: Row, counts: dict[str, Count]) -> Share:
    """The estimate and its limits, in patients."""
    value, low, high = (row[column] for column in _CORRECTED)
    candidates, reviewed, confirmed = counts["candidates"], counts["reviewed"], counts["confirmed"]
    if value is None or not candidates.shown or not reviewed.shown:
        return Share()
    if reviewed.true == candidates.true:
        middle, below, above = confirmed.shown, 0.0, 0.0
    elif _is_scaled_count(row):
        others = rounding.show(reviewed.shown - (confirmed.shown or 0))
        share = rounding.share(
            Share(*(count / candidates.true for count in (value, low, high))),
            confirmed,
            Count(reviewed.true - confirmed.true, others),
        )
        if share.value is None or share.low is None or share.high is None:
            return Share()
        middle = rounding.show(share.value * candidates.shown)
        below = (share.value - share.low) * candidates.shown
        above = (share.high - share.value) * candidates.shown
    else:
        middle, below, above = rounding.show(value), value - low, high - value
    if middle is None:
        return Share()
    # Distances are rounded, since rounded limits would say where in its five the estimate lies.
    below, above = (BASE * math.ceil((gap + REACH) / BASE) for gap in (below, above))
    parts = (middle, rounding.show(middle - below) or 0, middle + above)
    return Share(*(min(part, candidates.shown) for part in parts))


def _is_scaled_count(row: Row) -> bool:
    """Whether dividing by the sampling weight gives back a whole number of reviewed charts.

    So it is after a simple random sample, unless a model's probabilities entered the estimate.
    """
    for offset in (0, row["classified"]):
        charts = (row["corrected"] - offset) * row["reviewed"] / row["candidates"]
        if abs(charts - round(charts)) < 1e-6:
            return True
    return False
