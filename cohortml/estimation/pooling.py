"""Meta-analysis of several institutions' estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from cohortml.estimation.intervals import Floats, Z


class Part(NamedTuple):
    value: float
    standard_error: float
    # The part of that error which is an allowance, and may go the same way everywhere.
    shared_error: float = 0.0


def total(parts: Sequence[Part]) -> tuple[float, float]:
    """The sum and its standard error. Sampling errors are independent, and allowances add up."""
    values, errors, shared = np.transpose(parts)
    shared = np.minimum(shared, errors)
    return float(values.sum()), float(
        np.sqrt(errors @ errors - shared @ shared + shared.sum() ** 2)
    )


def heterogeneity(effects: Floats, errors: Floats) -> dict[str, float]:
    """Cochran's Q, I-squared, and Paule and Mandel's random-effects mean with its 95% limits."""
    # Imported here, since it takes a second and most commands never come this far.
    from statsmodels.stats.meta_analysis import combine_effects

    with np.errstate(invalid="ignore", divide="ignore"):
        fit = combine_effects(effects, errors**2, method_re="iterated")
    # With few institutions the between-institution variance is uncertain: Hartung and Knapp's
    # interval allows for that, and is never let fall below the usual one.
    margin = max(stats.t.ppf(0.975, len(effects) - 1) * fit.sd_eff_w_re_hksj, Z * fit.sd_eff_w_re)
    return {
        "mean": float(fit.mean_effect_re),
        "mean_low": float(fit.mean_effect_re - margin),
        "mean_high": float(fit.mean_effect_re + margin),
        "q": float(fit.q),
        "p_value": float(stats.chi2.sf(fit.q, len(effects) - 1)),
        "i_squared": float(max(fit.i2, 0)) if fit.q > 0 else 0.0,
        "tau_squared": float(max(fit.tau2, 0)),
    }
