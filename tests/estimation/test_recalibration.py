import numpy as np
import pytest

from cohortml.estimation.recalibration import Covariates, Recalibration

YEARS = np.repeat(np.arange(10), 200)


def last_year(logits):
    """The SD and possible bias of its mean logit, when no chart of the last two years was read."""
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(YEARS < 8)[::8]
    truth = rng.random(len(rows)) < 1 / (1 + np.exp(-logits[rows]))
    by = Covariates(YEARS, 0 * YEARS, [], np.zeros(10, bool))
    fit = Recalibration(by, logits[:, None], rows, truth[:, None]).fit(logits, rows, truth)
    mean = fit.design[YEARS == 9].mean(axis=0)
    return np.sqrt(mean @ fit.covariance @ mean), np.linalg.norm(mean @ fit.year_bias)


def test_scores_that_shift_make_a_break_likelier_without_any_label():
    logits = np.random.default_rng(1).normal(0, 1, len(YEARS))
    assert last_year(logits - (YEARS >= 8))[0] > 1.15 * last_year(logits)[0]


def test_a_year_without_charts_may_differ_as_much_as_years_can():
    logits = np.random.default_rng(1).normal(0, 1, len(YEARS))
    assert last_year(logits)[1] == pytest.approx(0.7, abs=0.08)
