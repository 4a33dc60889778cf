import numpy as np
import pytest
from scipy import stats

from cohortml.estimation.intervals import proportion, weighted_mean


def interval(hits, size):
    return proportion(np.arange(size) < hits, np.full(size, 7.0))


@pytest.mark.parametrize(("hits", "size"), [(0, 30), (3, 30), (15, 30), (110, 365), (12, 12)])
def test_equal_weights_give_wilsons_interval_with_a_continuity_correction(hits, size):
    wilson = stats.binomtest(hits, size).proportion_ci(method="wilson")
    expected = (hits / size, max(wilson.low - 0.5 / size, 0), min(wilson.high + 0.5 / size, 1))
    assert interval(hits, size) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("size", [1, 3, 10, 30, 100])
def test_exact_coverage_never_collapses_near_zero_or_one(size):
    limits = np.array([interval(hits, size) for hits in range(size + 1)])
    shares = np.linspace(0.001, 0.999, 500)[:, None]
    covered = (limits[:, 1] <= shares) & (shares <= limits[:, 2])
    coverage = (stats.binom.pmf(np.arange(size + 1), size, shares) * covered).sum(axis=1)
    assert coverage.min() > 0.95  # Without the correction, 0.84.


def test_a_paired_difference_gets_tangos_interval():
    # Tango's limit solves n d = z sqrt(n (2 q + d (1 - d))), where q is the constrained estimate.
    errors = np.repeat([1.0, -1.0, 0.0], [4, 4, 42])
    _, low, high = weighted_mean(errors, np.ones(50), np.ones(50), -1.0, 1.0, 1.0, 0.0)
    b, c = -8 + 100 * high, -4 * high * (1 - high)
    q = (np.sqrt(b**2 - 400 * c) - b) / 200
    assert 50 * high / np.sqrt(50 * (2 * q + high * (1 - high))) == pytest.approx(1.96, abs=1e-3)
    assert low == pytest.approx(-high)


def test_a_sample_without_errors_still_has_a_width():
    _, low, high = weighted_mean(np.zeros(30), np.ones(30), np.ones(30), -1.0, 1.0, 1.0, 0.0)
    assert (low, high) == pytest.approx((-0.1135, 0.1135), abs=1e-4)


def test_heavy_charts_that_could_have_been_missed_widen_the_interval():
    hits, weights = np.ones(20, bool), np.ones(20)
    assert proportion(hits, weights, unseen_weight=3.0).low < proportion(hits, weights).low - 0.1
