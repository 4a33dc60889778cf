"""Batches of second readings, for the page and for worksheets, with agreeing charts mixed in."""

import hashlib
import math

from cohortml.review.answers import FIRST, SECOND
from cohortml.review.ledger import Ledger
from cohortml.review.store import Reviews

# At least this share of a batch's charts are ones on which reviewer and model agree.
LEAST_AGREEING = 1 / 3


def batch_second_readings(reviews: Reviews, phenotype: str) -> None:
    """Charts that have fallen due since the last call make a new batch."""
    ledger = reviews.ledger(phenotype)
    # The draw wrote a worksheet for those that `--double` chose.
    issued = ledger.batched | {c for c, key in ledger.asked.items() if key in ledger.doubled}
    if new := [chart for chart in ledger.waiting_for(SECOND) if chart not in issued]:
        chosen = {*new, *_to_mix_in(ledger, new, issued)}
        mark = hashlib.sha256(repr(new).encode()).hexdigest()[:4]
        charts = [chart for chart in ledger.asked if chart in chosen]
        reviews.add_batch(phenotype, f"{phenotype}-second-{mark}", charts)


def second_reading_batches(reviews: Reviews, phenotype: str) -> dict[str, dict[str, str]]:
    """By its folder's name, each batch that is not finished: chart ids with their patients."""
    batch_second_readings(reviews, phenotype)
    ledger = reviews.ledger(phenotype)
    due = ledger.waiting_for(SECOND)
    return {
        folder: {chart: ledger.drawn[chart][1] for chart in charts}
        for folder, charts in reviews.batches(phenotype).items()
        if not due.keys().isdisjoint(charts)
    }


def _to_mix_in(ledger: Ledger, new: list[str], issued: frozenset[str]) -> list[str]:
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
