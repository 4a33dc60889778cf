"""Confidence intervals for rates and their ratios, and the test for a trend."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from cohortml.estimation.classes import Indices
from cohortml.estimation.intervals import Floats, Z
from cohortml.estimation.small_area import CaseRisks, KnownCases

FEWEST_YEARS, FEWEST_CASES = 3, 20
TOO_FEW_YEARS = "No trend: fewer than three years have a rate"
TOO_FEW_CASES = "No trend: too few cases, or too few years with any"


class Figures(NamedTuple):
    """Each has a row per cell and a column per side."""

    value: Floats
    variance: Floats


def gamma_interval(figures: Figures, largest_weight: Floats) -> Floats:
    """Fay and Feuer's value and limits. For a plain count they are the exact Poisson ones."""

    def quantile(share: float, mean: Floats, variance: Floats) -> Floats:
        mean, variance = mean.clip(1e-12), variance.clip(1e-24)
        return np.asarray(stats.gamma.ppf(share, mean**2 / variance, scale=variance / mean))

    value, variance = figures
    one_more = largest_weight[:, None]
    low = np.where(value > 1e-9, quantile(0.025, value, variance), 0)
    return np.array([value, low, quantile(0.975, value + one_more, variance + one_more**2)])


def ratio_interval(figures: Figures, against: Indices, of_difference: Floats) -> Floats:
    """Each row over row `against`, by the delta method on the log scale. NaN without a case.

    The two share a correction, so their covariance is taken from their difference's variance.
    """
    value, variance = np.where(figures.value > 1e-9, figures.value, np.nan), figures.variance
    covariance = (variance + variance[against] - of_difference) / 2
    relative = variance / value**2
    spread = (relative + relative[against] - 2 * covariance / (value * value[against])).clip(0)
    factor = np.exp(np.minimum(Z * np.sqrt(spread), 50))
    return np.array([np.ones_like(factor), 1 / factor, factor]) * value / value[against]


def trends(
    cases: CaseRisks | KnownCases, yearly: sparse.csr_array, years: Indices, persons: Floats
) -> list[dict[str, Any]]:
    """Each side's annual percent change, from a Poisson regression of `yearly` sums on the year.

    The years are not independent: they share a correction, and prevalent cases. So the slope's
    variance is a sandwich estimate, from each patient's influence on it.
    """
    sides = cases.risks.shape[1]
    if len(years) < FEWEST_YEARS:
        return [{"reason": TOO_FEW_YEARS}] * sides

    def summed(weights: sparse.csr_array) -> Figures:
        # A slope rests on no single year, and would lose power by the caution for one.
        sums = cases.sums(weights)
        return Figures(sums.value.T, (sums.rate_variance - sums.year_caution).T)

    design = np.column_stack([np.ones(len(years)), years - years.mean()])
    slopes, dispersions = np.full((2, sides), np.nan)
    influences = np.zeros((sides, len(years)))
    for side, (counts, variances) in enumerate(zip(*summed(yearly), strict=True)):
        if counts.sum() >= FEWEST_CASES and (counts >= 0.5).sum() >= FEWEST_YEARS:
            slopes[side], fitted = _regression(counts, design, persons)
            influences[side] = np.linalg.solve(design.T * fitted @ design, design.T)[1]
            expected = fitted * variances.sum() / counts.sum()
            dispersions[side] = ((counts - fitted) ** 2 / expected).sum() / (len(years) - 2)
    variances = summed(sparse.csr_array(influences) @ yearly).variance.diagonal()
    # Years that scatter more than chance explains widen the interval.
    errors = np.sqrt((variances * dispersions.clip(1)).clip(1e-18))
    return list(map(_annual_change, slopes, errors))


def _regression(counts: Floats, design: Floats, persons: Floats) -> tuple[float, Floats]:
    """The slope, and the fitted counts."""
    # Imported here, since it takes a second and most commands never come this far.
    from statsmodels.genmod.families import Poisson
    from statsmodels.genmod.generalized_linear_model import GLM

    model = GLM(counts, design, Poisson(), exposure=persons)
    # Newton's method, since IRLS takes a perfect fit for separation.
    fit = model.fit(method="newton", max_start_irls=0, disp=False)
    return fit.params[1], fit.mu


def _annual_change(slope: float, error: float) -> dict[str, Any]:
    if np.isnan(slope):
        return {"reason": TOO_FEW_CASES}
    change = 100 * np.expm1(slope + Z * error * np.array([0, -1, 1]))
    names = [f"annual_percent_change{end}" for end in ("", "_low", "_high")]
    p_value = float(2 * stats.norm.sf(abs(slope) / error))
    return dict(zip(names, change.tolist(), strict=True)) | {"p_value": p_value}
