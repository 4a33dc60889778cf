"""A model's performance as labels mature, from the sums that sql/outcomes/monitoring.sql gives.

Decay is judged against the same site in the training period. A site whose patients always fared
worse than expected is a finding of risk adjustment, and no sign that the model has aged.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from cohortml.estimation.intervals import Z
from cohortml.outcomes.evaluation.metrics import with_limits

# The chance of any alarm in one period of a stable model, shared among its views, sites and tests.
FALSE_ALARM_RATE = 0.01
TESTS = 4
# Smaller changes raise no alarm, however sure they are.
LEAST_RATIO, LEAST_AUROC_LOSS = 1.25, 0.03
# Of events and of non-events, for an AUROC to be tested or a site to be its own baseline.
LEAST_EVENTS = 10
# An alarm stands for this many periods, since the latest may have only just begun.
STANDING_PERIODS = 2
# The training period's encounters: all of them, and those of the test fold.
TRAINED, TESTED = "trained", "tested"

Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    view_name: str
    # None for all periods, or all sites.
    period: str | None
    site: str | None
    n: int
    events: int
    deaths: int | None
    expected: float
    flagged: int
    true_positives: int
    # Pairs of an event and a non-event in which the event has the higher risk. A tie is half.
    concordant: float
    # Encounters after the training period.
    later: int

    @property
    def pairs(self) -> int:
        return self.events * (self.n - self.events)

    @property
    def is_large(self) -> bool:
        return min(self.events, self.n - self.events) >= LEAST_EVENTS

    def auroc_variance(self, area: float) -> float:
        """Hanley and McNeil's, in Newcombe's symmetric form. It is never 0 by luck."""
        shape = (1 - area) / (2 - area) + area / (1 + area)
        return area * (1 - area) * (1 + (self.n / 2 - 1) * shape) / self.pairs


def monitoring_rows(cells: Sequence[Cell]) -> list[Row]:
    """Rows of `outcome_monitoring`."""
    baselines = {(c.view_name, c.site, c.period): c for c in cells if c.period in (TRAINED, TESTED)}
    shown = [cell for cell in cells if cell.period not in (TRAINED, TESTED)]
    level = FALSE_ALARM_RATE / TESTS / max(len({(c.view_name, c.site) for c in shown}), 1)

    def baseline(cell: Cell, period: str) -> Cell | None:
        found = (baselines.get((cell.view_name, site, period)) for site in (cell.site, None))
        return next((one for one in found if one and one.is_large), None)

    rows = []
    for cell in shown:
        decays: list[Any] = []
        if cell.period and cell.later:
            # Training flatters how risks rank, but not their sum, which has five times the events.
            if trained := baseline(cell, TRAINED):
                decays += _calibration_decay(cell, trained, level)
            if tested := baseline(cell, TESTED):
                decays += _discrimination_decay(cell, tested, level)
        rows.append(_figures(cell) | {"alarm": bool(decays), "detail": "; ".join(decays) or None})
    return rows


def standing_alarms(rows: Sequence[Row]) -> list[Row]:
    """The latest alarm of each view and site, if it is recent."""
    recent = sorted({row["period"] for row in rows} - {"all"})[-STANDING_PERIODS:]
    raised = [row for period in recent for row in rows if row["alarm"] and row["period"] == period]
    return list({(row["view_name"], row["site"]): row for row in raised}.values())


def _figures(cell: Cell) -> Row:
    row: Row = {name: getattr(cell, name) for name in ("view_name", "n", "events", "deaths")}
    row |= {"period": cell.period or "all", "site": cell.site or "all", "expected": cell.expected}
    # Garwood's exact limits, as for a standardised mortality ratio.
    low = special.gammaincinv(cell.events, 0.025) if cell.events else 0
    counts = np.array([cell.events, low, special.gammaincinv(cell.events + 1, 0.975)])
    row |= with_limits("observed_expected", *counts / cell.expected)
    for name, total in (("ppv", cell.flagged), ("sensitivity", cell.events)):
        if total:
            row |= with_limits(name, *_clopper_pearson(cell.true_positives, total))
    return row | (with_limits("auroc", *_auroc(cell)) if cell.pairs else {})


def _clopper_pearson(hits: int, total: int) -> tuple[float, float, float]:
    low = special.betaincinv(hits, total - hits + 1, 0.025) if hits else 0
    high = special.betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1
    return hits / total, float(low), float(high)


def _auroc(cell: Cell) -> tuple[float, float, float]:
    """With score limits: each takes the variance that would hold if it were the truth."""
    area = cell.concordant / cell.pairs
    inside = min(max(area, 1e-9), 1 - 1e-9)

    def excess(limit: float) -> float:
        return (limit - inside) ** 2 - Z**2 * cell.auroc_variance(limit)

    low, high = (optimize.brentq(excess, inside, end) for end in (0, 1))
    return area, min(low, area), max(high, area)


def _calibration_decay(now: Cell, then: Cell, level: float) -> Iterator[str]:
    ratio, before = now.events / now.expected, then.events / then.expected
    # The exact test of two Poisson rates: given their sum, one count is binomial.
    split = now.events + then.events, now.expected / (now.expected + then.expected)
    if ratio > before * LEAST_RATIO and stats.binom.sf(now.events - 1, *split) < level / 2:
        yield f"observed over expected rose from {before:.2f} to {ratio:.2f}"
    if ratio < before / LEAST_RATIO and stats.binom.cdf(now.events, *split) < level / 2:
        yield f"observed over expected fell from {before:.2f} to {ratio:.2f}"


def _discrimination_decay(now: Cell, then: Cell, level: float) -> Iterator[str]:
    if now.is_large:
        area, before = now.concordant / now.pairs, then.concordant / then.pairs
        common = (area * now.events + before * then.events) / (now.events + then.events)
        error = np.sqrt(now.auroc_variance(common) + then.auroc_variance(common))
        if before - area > max(LEAST_AUROC_LOSS, -special.ndtri(level) * error):
            yield f"AUROC fell from {before:.2f} to {area:.2f}"
    hits, earlier = now.true_positives, then.true_positives
    totals = {"PPV": (now.flagged, then.flagged), "sensitivity": (now.events, then.events)}
    for name, (total, earlier_total) in totals.items():
        fell = hits * earlier_total * LEAST_RATIO < earlier * total
        # Fisher's exact test.
        if fell and stats.hypergeom.cdf(hits, total + earlier_total, hits + earlier, total) < level:
            yield f"{name} fell from {earlier / earlier_total:.2f} to {hits / total:.2f}"
