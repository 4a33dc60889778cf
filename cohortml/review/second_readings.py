"""Putting the second readings that are due on worksheets, each chart on one worksheet only."""

import hashlib
import json
import math

from cohortml.review.answers import FIRST, SECOND
from cohortml.review.ledger import Ledger
from cohortml.review.store import Reviews

# At least this share of a worksheet's charts are ones on which reviewer and model agree.
LEAST_AGREEING = 1 / 3


def second_reading_batches(reviews: Reviews, phenotype: str) -> dict[str, dict[str, str]]:
    """By its folder's name, each batch that is not finished: chart ids with their patients.

    Charts that have fallen due since the last call make a new batch.
    """
    ledger, name = reviews.ledger(phenotype), f"second_readings {phenotype}"
    batches: dict[str, list[str]] = json.loads(reviews.get(name) or "{}")
    issued = {chart for charts in batches.values() for chart in charts}
    # The draw wrote a worksheet for those that `--double` chose.
    issued |= {chart for chart, key in ledger.asked.items() if key in ledger.doubled}
    due = ledger.waiting_for(SECOND)
    if new := [chart for chart in due if chart not in issued]:
        chosen = {*new, *_to_mix_in(ledger, new, issued)}
        mark = hashlib.sha256(repr(new).encode()).hexdigest()[:4]
        batches[f"{phenotype}-second-{mark}"] = [chart for chart in ledger.asked if chart in chosen]
        reviews.set(name, json.dumps(batches))
    return {
        folder: {chart: ledger.drawn[chart][1] for chart in charts}
        for folder, charts in batches.items()
        if not due.keys().isdisjoint(charts)
    }


def _to_mix_in(ledger: Ledger, new: list[str], issued: set[str]) -> list[str]:
    """Further charts, where the spot checks alone would not hide which ones differ."""
    agreeing = [
        chart
        for chart, key in ledger.asked.items()
        if chart not in issued and key[1] in ledger.charts
        if [(a.reading, a.label) for a in ledger.charts[key[1]].latest]
        == [(FIRST, ledger.tie(key).prediction)]
    ]
    mixed = len(set(new).intersection(agreeing))
    wanted = math.ceil((len(new) - mixed) * LEAST_AGREEING / (1 - LEAST_AGREEING) - 1e-9)
    spare = [chart for chart in agreeing if chart not in new]
    spare.sort(key=lambda chart: hashlib.sha256(chart.encode()).digest())
    return spare[: max(wanted - mixed, 0)]
