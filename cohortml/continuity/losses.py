"""Telling a damaged extract from ordinary corrections.

A few patients can own much of a small site's month. So records are counted in buckets of
patients, and the buckets that lost most are forgiven: damage is spread over all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

CELL = ["table", "site", "month", "bucket"]
ROWS, TEXT = "rows", "bytes of text"
BUCKETS, FORGIVEN_BUCKETS = 32, 5
# The share that may go, besides the forgiven buckets, at each grain. Later ones only add detail.
TOLERANCE = {
    (): 0.05,
    ("site",): 0.05,
    ("year",): 0.1,
    ("site", "year"): 0.1,
    ("month",): 0.2,
    ("site", "month"): 0.2,
}
FEWEST_ROWS = 10
# This share of a whole table is too much however few patients it belonged to.
MOST_SHARE, FEWEST_ROWS_OF_ALL = 0.15, 4


@dataclass(frozen=True)
class Loss:
    # An input table, or a phenotype.
    name: str
    # What was counted.
    what: str
    before: int
    now: int
    site: str | None = None
    period: str | None = None

    def __str__(self) -> str:
        at = f" at {self.site}" if self.site else ""
        during = f" in {self.period}" if self.period else ""
        return (
            f"{self.name}{at}{during}: {1 - self.now / self.before:.0%} of the {self.what} are "
            f"gone ({self.before:,} then, {self.now:,} now)"
        )


def is_gross(before: float, now: float) -> bool:
    return before - now >= max(MOST_SHARE * before, FEWEST_ROWS_OF_ALL)


def find_losses(before: pd.DataFrame, now: pd.DataFrame) -> list[Loss]:
    """The losses beyond ordinary corrections, in each table of `before`."""
    losses: list[Loss] = []
    for name, was in before.groupby("table"):
        measures = [column for column in was.dropna(axis=1, how="all") if column not in CELL]
        # A column that is no longer counted was taken out of the settings.
        measures = sorted((m for m in measures if m in now), key=lambda measure: measure != ROWS)
        # New months must not make up for old ones.
        kept = now[(now["table"] == name) & now["month"].isin(was["month"])]
        counts = [rows.set_index(CELL[1:])[measures] for rows in (was, kept)]
        both = pd.concat(counts, axis=1, keys=["before", "now"]).fillna(0)
        for measure in measures:
            found = list(_losses(str(name), measure, both))
            losses += found
            if found and measure == ROWS:
                break
    return losses


def _losses(name: str, measure: str, both: pd.DataFrame) -> Iterator[Loss]:
    cells = both.xs(measure, axis=1, level=1).reset_index()
    if cells["before"].sum() == 0 or (cells["before"] <= cells["now"]).all():
        return
    cells = cells.assign(year=cells["month"].str[:4], whole="")
    row = cells["before"].sum() / both["before", ROWS].sum() if measure == TEXT else 1
    found = False
    for grain, tolerance in TOLERANCE.items():
        if found and grain != ("site",):
            return
        keys = ["whole", *grain]
        buckets = cells.groupby([*keys, "bucket"])[["before", "now"]].sum()
        lost = buckets["before"] - buckets["now"]
        worst = lost.groupby(keys).rank(method="first", ascending=False) <= FORGIVEN_BUCKETS
        totals = buckets.groupby(keys).sum()
        unforgiven = lost.mask(worst & (lost > 0), 0).groupby(keys).sum()
        damaged = (unforgiven > tolerance * totals["before"]) & (unforgiven >= FEWEST_ROWS * row)
        if not grain and measure == ROWS:
            damaged |= is_gross(*totals.iloc[0])
        for cell in totals[damaged].reset_index().to_dict("records"):
            # Records without a site or a date often gain one.
            if all(cell[key] for key in grain):
                found, period = True, cell.get("year") or cell.get("month")
                counts = round(cell["before"]), round(cell["now"])
                yield Loss(name, measure, *counts, cell.get("site"), period)
