"""Hiding and rounding counts, and the shares that can be told from what is left.

Rounding to the nearest five is not enough. The tables count the same patients in many ways, and
wherever five related counts lie at the edge of their rounding, the sums leave a hidden cell one
value. So a count goes to either neighbouring multiple, as a secret key decides. That nearly doubles
what a figure could stand for, and makes a count at the very edge five times rarer.
"""

import hmac
import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

BASE = 5
# The furthest that a count lies from what is shown.
REACH = BASE - 1
_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


def most_hidden(redact_up_to: int) -> int:
    """Whatever is rounded to a figure that a small count could be rounded to is hidden.

    With 0 hidden too, cells under a tight total are not all known to be 1. With some counts above
    the threshold, cells under a large total are not all known to be at it.
    """
    return BASE * math.ceil(redact_up_to / BASE) + REACH


def p_level(p_value: float | None) -> float | None:
    """The least of the usual levels that the p-value does not exceed."""
    levels = (0.001, 0.01, 0.05, 1.0)
    return None if p_value is None else min(level for level in levels if level >= p_value)


@dataclass(frozen=True)
class Rounding:
    redact_up_to: int
    key: bytes = field(repr=False)

    def show(self, count: float | None) -> int | None:
        """None for a hidden count. Up is as likely as keeps the figure unbiased.

        A count is rounded the same way in every table and every release, so nothing can be
        averaged away.
        """
        if count is None:
            return None
        whole = round(count)
        draw = int.from_bytes(hmac.digest(self.key, str(whole).encode(), "sha256")) % BASE
        shown = (whole + draw) // BASE * BASE
        return shown if shown + REACH > most_hidden(self.redact_up_to) else None

    def show_part(self, count: float | None, whole: int | None) -> int | None:
        """Never more than `whole`, the total as it is shown, which may have gone the other way."""
        shown = self.show(count)
        return shown and whole and min(shown, whole)

    def share(self, exact: Estimate, hits: int, misses: int) -> Estimate:
        """A weighted share of `hits` and `misses`, worked out again from rounded counts.

        With a hidden count there is no value, only an interval that allows for all it could be.
        The interval is Wilson's, widened in coarse steps until it holds the exact one.
        """
        if exact.value is None or exact.low is None or exact.high is None:
            return Estimate()
        # With equal weights, these are `hits` and `misses` again.
        some = self.show(hits) and self.show(exact.value * (hits + misses))
        rest = self.show(misses) and self.show((1 - exact.value) * (hits + misses))
        if some is None and rest is None:
            return Estimate()
        (fewest, most), (least_rest, most_rest) = self.bounds(some), self.bounds(rest)
        low, high, worth = 1.0, 0.0, 1.0
        while low > max(exact.low, 0) or high < min(exact.high, 1):
            low = math.floor(100 * _wilson_low(fewest * worth, most_rest * worth)) / 100
            high = (100 - math.floor(100 * _wilson_low(least_rest * worth, most * worth))) / 100
            worth /= 1.5
        return Estimate(round(some / (some + rest), 2) if some and rest else None, low, high)

    def bounds(self, shown: int | None) -> tuple[int, int]:
        """The least and the most that a count can be."""
        return (shown - REACH, shown + REACH) if shown else (0, most_hidden(self.redact_up_to))


def _wilson_low(hits: float, misses: float) -> float:
    """With the continuity correction, so that equal weights never call for a widening."""
    charts, moved = hits + misses, min(hits, 0.5)
    hits, misses = hits - moved, misses + moved
    spread = _Z * math.sqrt(hits * misses / charts + _Z**2 / 4)
    return max((hits + _Z**2 / 2 - spread) / (charts + _Z**2), 0.0)
