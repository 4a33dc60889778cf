"""Telling a damaged extract from ordinary corrections.

A few patients can own much of a small site's month. So records are counted in buckets of
patients, and the buckets that lost most are forgiven: damage is spread over all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

CELL = ["site", "month", "bucket"]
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
    # Whether it built up over several runs. `before` is then a lower bound.
    gradual: bool = False

    def __str__(self) -> str:
        at = f" at {self.site}" if self.site else ""
        during = f" in {self.period}" if self.period else ""
        where, share = f"{self.name}{at}{during}", f"{1 - self.now / self.before:.0%}"
        if self.gradual:
            return (
                f"{where}: at least {share} of the {self.what} have gone over several runs "
                f"({self.now:,} are left)"
            )
        return (
            f"{where}: {share} of the {self.what} are gone ({self.before:,} then, {self.now:,} now)"
        )


def is_gross(before: float, now: float, leeway: int = 1) -> bool:
    return before - now >= leeway * max(MOST_SHARE * before, FEWEST_ROWS_OF_ALL)


def find_losses(name: str, before: pd.DataFrame, now: pd.DataFrame, leeway: int = 1) -> list[Loss]:
    """One table's losses beyond ordinary corrections, with every limit multiplied by `leeway`.

    Both have a column for each measure, and are indexed by CELL.
    """
    # New months must not make up for old ones.
    now = now[now.index.isin(before.index.unique("month"), "month")]
    before, now = (counts.fillna(0) for counts in before.align(now))
    if not (before > now).any(axis=None):
        return []
    cells = before.index.to_frame().assign(whole="", year=lambda cell: cell["month"].str[:4])
    both = pd.concat({"before": before, "lost": before - now}, axis=1)
    both.index = pd.MultiIndex.from_frame(cells)
    found: dict[str, list[Loss]] = {}
    for grain in TOLERANCE:
        settled = set() if grain == ("site",) else set(found)
        for loss in _losses_at(grain, name, both, leeway, settled):
            found.setdefault(loss.what, []).append(loss)
    # Rows take all else with them.
    return found.get(ROWS) or [loss for losses in found.values() for loss in losses]


def _losses_at(
    grain: tuple[str, ...], name: str, both: pd.DataFrame, leeway: int, settled: set[str]
) -> Iterator[Loss]:
    keys = ["whole", *grain]
    totals = both.groupby(keys).sum()
    had, lost = (totals.xs(side, axis=1) for side in ("before", "lost"))
    fewest = pd.Series(float(FEWEST_ROWS), had.columns)
    if TEXT in had:
        fewest[TEXT] *= had[TEXT].sum() / had[ROWS].sum()
    limits = leeway * (TOLERANCE[grain] * had).clip(fewest, axis=1)
    # Forgiving only lowers a loss, so most measures need no look at their buckets.
    suspects = [measure for measure, is_over in (lost >= limits).any().items() if is_over]
    for measure in dict.fromkeys([ROWS] * (not grain) + suspects):
        if measure in settled:
            continue
        by_bucket = both["lost", measure].groupby([*keys, "bucket"]).sum()
        worst = by_bucket.groupby(keys).rank(method="first", ascending=False) <= FORGIVEN_BUCKETS
        unforgiven = by_bucket.mask(worst & (by_bucket > 0), 0).groupby(keys).sum()
        counts = pd.DataFrame({"before": had[measure], "now": had[measure] - lost[measure]})
        damaged = unforgiven >= limits[measure]
        if not grain and measure == ROWS:
            damaged |= is_gross(counts["before"].sum(), counts["now"].sum(), leeway)
        for cell in counts[damaged].reset_index().to_dict("records"):
            # Records without a site or a date often gain one.
            if all(cell[key] for key in grain):
                sizes = round(cell["before"]), round(cell["now"])
                period = cell.get("year") or cell.get("month")
                yield Loss(name, str(measure), *sizes, cell.get("site"), period)
