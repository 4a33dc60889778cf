"""Score intervals for weighted means.

A Wald interval takes the variance that was seen, so a sample without errors gets no width. A score
interval takes, at each limit, the variance that the sample would have if that limit were true.
Here that comes from the likeliest distribution with that mean, among those on the values seen and
the most extreme one that could have been. For a plain proportion the result is Wilson's interval,
and for a paired difference Tango's, each with a continuity correction.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def proportion(hits: Mask, weights: Floats, unseen_weight: float | None = None) -> Estimate:
    """The weighted share of `hits`. `unseen_weight` is that of a chart the sample has missed."""
    unseen_weight = unseen_weight or typical_weight(weights)
    value, low, high = weighted_mean(
        hits.astype(np.float64), weights, weights**2, 0.0, 1.0, unseen_weight, 1.0
    )
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def typical_weight(weights: Floats) -> float:
    """The mean over the population, not the sample: most of those unseen are in thin strata."""
    return float(weights @ weights / weights.sum())


@numba.njit(cache=True, nogil=True)
def weighted_mean(
    values: Floats,
    weights: Floats,
    variance_weights: Floats,
    least: float,
    most: float,
    unseen_weight: float,
    step: float,
) -> tuple[float, float, float]:
    """The mean and 95% limits of values that lie between `least` and `most`.

    A variance weight is w^2 in an endless population, and w(w - 1) in a finite one. Each limit
    moves out by at least half a `step` of one chart, since charts come in whole numbers.
    """
    total = weights.sum()
    mean = (weights * values).sum() / total
    unseen_share = variance_weights.sum() / (weights**2).sum()
    if unseen_share <= 0:
        return mean, mean, mean
    scale = len(values) / total
    deviations = (values - mean) * np.sqrt(variance_weights / unseen_share) * scale
    deviations -= deviations.mean()
    size = len(values) / unseen_share
    down = _reach(-deviations, (mean - least) * unseen_weight * scale, size, step)
    up = _reach(deviations, (most - mean) * unseen_weight * scale, size, step)
    return mean, mean - down, mean + up


@numba.njit(cache=True, nogil=True)
def _reach(deviations: Floats, extreme: float, size: float, step: float) -> float:
    """How far above the observed mean the score test still accepts."""
    extreme = max(extreme, deviations.max())
    if extreme < 1e-12:
        return 0.0
    # Empirical likelihood tilts each value's mass by 1 / (1 - t x). As t nears its bound, mass
    # moves to the extreme, which starts with next to none. The search is over -log(1 - t extreme).
    accepted, rejected, shift = 0.0, 40.0, 0.0
    for _ in range(28):
        tilt = (accepted + rejected) / 2
        slack = np.exp(-tilt)
        mass = 1e-7 / slack
        first, second = mass * extreme, mass * extreme**2
        for deviation in deviations:
            ratio = deviation / extreme
            tilted = 1 / (1 - ratio + slack * ratio)
            mass += tilted
            first += tilted * deviation
            second += tilted * deviation**2
        shift = first / mass
        if shift**2 * size <= Z**2 * (second / mass - shift**2):
            accepted = tilt
        else:
            rejected = tilt
    # Rare events are lumpy: without this, the limit next to 0 or 1 misses up to 16% of the time.
    skew = (deviations**3).sum() / max((deviations**2).sum(), 1e-12)
    return shift + max(-skew, step) / (2 * size)
