"""Metrics, sampling and the logistic solver, against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from cohortml.models.logistic import fit_logistic
from cohortml.outcomes.data.downsampling import NegativeDownsampling
from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.data.sampling import chances
from cohortml.outcomes.evaluation import metrics
from tests.outcomes.stays import stays


def fold(size, seed=0, threshold=0.3):
    random = np.random.default_rng(seed)
    risks = special.expit(random.normal(-2, 1.5, size).round(1))
    labels, weights = 1.0 * (random.random(size) < risks), random.uniform(1, 3, size)
    return metrics.FoldResult(risks, labels, weights, np.arange(size) + seed * size, threshold)


def test_figures_are_means_over_folds_of_scikit_learns():
    folds = [fold(3000, seed) for seed in range(2)]
    row = metrics.figures(folds)
    for name, area in [("auroc", roc_auc_score), ("average_precision", average_precision_score)]:
        expected = np.mean([area(f.labels, f.risks, sample_weight=f.weights) for f in folds])
        assert row[name] == pytest.approx(expected)
        assert row[f"{name}_low"] < expected < row[f"{name}_high"]
    assert row["calibration_slope"] == pytest.approx(1, abs=0.1)


def test_a_patients_repeated_encounters_do_not_narrow_the_interval():
    once = fold(400)
    repeated = metrics.FoldResult(*(np.tile(part, 5) for part in once[:4]), once.threshold)
    assert metrics.figures([repeated])["auroc_low"] == pytest.approx(
        metrics.figures([once])["auroc_low"]
    )


def test_observed_over_expected_shows_risks_that_are_too_low():
    true = fold(8000)
    right, low = (metrics.figures([true._replace(risks=true.risks * by)]) for by in (1, 0.8))
    assert right["observed_expected_low"] < 1 < right["observed_expected_high"] < 1.1
    assert low["observed_expected"] == pytest.approx(right["observed_expected"] / 0.8)


def test_calibration_bins_share_the_expected_events_and_keep_ties_together():
    risks, _, weights, *_ = fold(5000)
    bins = metrics.calibration_bins(risks / 20, weights).astype(int)
    assert np.bincount(bins, risks * weights) / (risks @ weights) == pytest.approx(0.1, abs=0.03)
    assert len(set(zip(risks, bins, strict=True))) == len(set(risks))


def test_what_cannot_be_estimated_has_a_reason():
    row = metrics.figures([fold(200, threshold=1.0)])
    assert "ppv" not in row and "threshold" in row["reason"]
    assert "auroc" not in metrics.figures([])


def test_the_solver_equals_scikit_learns():
    risks, labels, weights, *_ = fold(500)
    features = np.column_stack([risks, np.random.default_rng(1).normal(size=(500, 3))])
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(features, labels, weights)
    ours = fit_logistic(features, labels, weights, penalty=2)
    np.testing.assert_allclose(ours, [*theirs.coef_[0], *theirs.intercept_], atol=0.02)


def test_a_capped_sample_keeps_the_rare_kinds_whole():
    assert chances({True: 100, False: 9000, None: 400}, 1400) == {True: 1, None: 1, False: 0.1}
    assert chances({True: 10, False: 20}, 1000) == {True: 1, False: 1}


def test_downsampling_shifts_the_odds_by_what_it_reports():
    labels = np.tile([1, 0, 0, 0.25], 25)
    downsampling = NegativeDownsampling.of(
        replace(Encounters.read(stays(100), 10), labels=labels, weights=np.full(100, 500.0)), 1
    )
    rate = np.average(downsampling.targets, weights=downsampling.chances * downsampling.weights)
    assert downsampling.shift > 0
    assert special.logit(rate) == pytest.approx(special.logit(labels.mean()) + downsampling.shift)
