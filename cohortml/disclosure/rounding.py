"""Hiding and rounding counts, and the shares that can be told from what is left."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

BASE = 5
# The furthest that a count lies from the multiple of BASE nearest to it.
HALF = BASE // 2
# The furthest that it lies from what is shown: the audit may tip one over the edge.
REACH = HALF + 1
_Z = NormalDist().inv_cdf(0.975)


class Count(NamedTuple):
    true: int
    # None if it is hidden.
    shown: int | None


class Share(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


def nearest(count: float) -> int:
    return BASE * math.floor(count / BASE + 0.5)


@dataclass(frozen=True)
class Rounding:
    """Hides whatever rounds like `redact_up_to` or lower, so with 10 it hides 0 to 12.

    With 0 among them, hidden cells under a tight total are not all known to be 1. With 11 and 12,
    hidden cells under a large total are not all known to be 10, and a 10 is never printed.
    """

    redact_up_to: int

    @property
    def most_hidden(self) -> int:
        return nearest(self.redact_up_to) + HALF

    def show(self, count: float | None) -> int | None:
        if count is None or nearest(count) <= self.most_hidden:
            return None
        return nearest(count)

    def bounds(self, shown: int | None, reach: int = HALF) -> tuple[int, int]:
        """The least and the most that a reader can take a count to be."""
        if shown is None:
            return 0, self.most_hidden - HALF + reach
        return shown - reach, shown + reach

    def may_show(self, shown: int | None, count: int) -> bool:
        low, high = self.bounds(shown, REACH)
        safe = shown is None or (count > self.redact_up_to and shown > self.most_hidden)
        return safe and low <= count <= high

    def share(self, exact: Share, hits: Count, misses: Count) -> Share:
        """A weighted share, worked out again from rounded counts.

        With a hidden count there is no value, only an interval that allows for all it could be.
        The interval is Wilson's, widened in coarse steps until it holds the exact one.
        """
        if exact.value is None or exact.low is None or exact.high is None:
            return Share()
        charts = hits.true + misses.true
        some = self._weighted(hits, exact.value * charts)
        rest = self._weighted(misses, (1 - exact.value) * charts)
        if some is None and rest is None:
            return Share()
        (fewest, most), (least_rest, most_rest) = self.bounds(some, REACH), self.bounds(rest, REACH)
        low, high, worth = 1.0, 0.0, 1.0
        while low > max(exact.low, 0) or high < min(exact.high, 1):
            low = math.floor(100 * _wilson_low(fewest * worth, most_rest * worth)) / 100
            high = (100 - math.floor(100 * _wilson_low(least_rest * worth, most * worth))) / 100
            worth /= 1.5
        return Share(round(some / (some + rest), 2) if some and rest else None, low, high)

    def _weighted(self, count: Count, weighted: float) -> int | None:
        if count.shown is None or nearest(weighted) == nearest(count.true):
            return count.shown
        return self.show(weighted)


def _wilson_low(hits: float, misses: float) -> float:
    charts = hits + misses
    spread = _Z * math.sqrt(hits * misses / charts + _Z**2 / 4)
    return max((hits + _Z**2 / 2 - spread) / (charts + _Z**2), 0.0)
