"""How good a view's risks are on test patients: means over folds, with 95% intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn import config_context
from sklearn.metrics import auc, confusion_matrix_at_thresholds

from cohortml.estimation.curves import CALIBRATION_BINS
from cohortml.estimation.intervals import Z, proportion
from cohortml.models.logistic import fit_logistic

RESAMPLES = 300


class FoldResult(NamedTuple):
    """One fold's test encounters, of both classes."""

    risks: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    patients: np.ndarray
    threshold: float


def _areas(risks: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """AUROC and average precision. One curve serves both, at a fifth of their separate cost."""
    _, false, _, true, _ = confusion_matrix_at_thresholds(labels, risks, sample_weight=weights)
    precision = np.diff(true, prepend=0) @ (true / (true + false)) / true[-1]
    return auc(np.append(0, false / false[-1]), np.append(0, true / true[-1])), precision


@config_context(assume_finite=True, skip_parameter_validation=True)
def resampled_areas(folds: Sequence[FoldResult]) -> np.ndarray:
    """[resample, fold, AUROC or average precision]. Resample 0 is the data as it is.

    The draws depend on the patients alone, so two models' results can be subtracted.
    """
    everyone = np.unique(np.concatenate([fold.patients for fold in folds]))
    ranked = []
    for fold in folds:
        order = np.argsort(-fold.risks)  # once, so that each resample finds them sorted
        owners = np.searchsorted(everyone, fold.patients[order])
        ranked.append((fold.risks[order], fold.labels[order] == 1, fold.weights[order], owners))
    random, copies, areas = np.random.default_rng(0), np.ones(len(everyone)), []
    for _ in range(1 + RESAMPLES):
        areas.append([_areas(r, y, weights * copies[owners]) for r, y, weights, owners in ranked])
        # The Bayesian bootstrap, which cannot lose a fold's few events altogether.
        copies = random.standard_exponential(len(everyone))
    return np.array(areas)


def pooled(folds: Sequence[FoldResult]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Risks, labels and weights."""
    risks, labels, weights = (np.concatenate([fold[part] for fold in folds]) for part in range(3))
    return risks, labels, weights


def figures(folds: Sequence[FoldResult]) -> dict[str, Any]:
    """Columns of `outcome_report`."""
    if not folds:
        return {"folds": 0, "n": 0, "reason": "no test set has both events and non-events"}
    risks, labels, weights = pooled(folds)
    logits = special.logit(risks.clip(1e-9, 1 - 1e-9))
    flagged = np.concatenate([fold.risks >= fold.threshold for fold in folds])
    areas, events = resampled_areas(folds), labels == 1
    row = {
        "folds": len(folds),
        "n": len(labels),
        "events": int(events.sum()),
        "auroc_sd": float(areas[0, :, 0].std(ddof=1)) if len(folds) > 1 else None,
        "threshold": float(np.mean([fold.threshold for fold in folds])),
        "sensitivity": float(np.average(flagged[events], weights=weights[events])),
        "brier": float(np.average((risks - labels) ** 2, weights=weights)),
        "calibration_slope": float(
            fit_logistic((logits - logits.mean())[:, None], labels, weights, penalty=1e-6)[0]
        ),
    }
    for name, means in zip(("auroc", "average_precision"), areas.mean(axis=1).T, strict=True):
        row |= with_limits(name, means[0], *np.quantile(means[1:], [0.025, 0.975]))
    row |= with_limits("observed_expected", *_observed_over_expected(folds))
    if not flagged.any():
        return row | {"reason": "no test encounter reaches the threshold"}
    return row | with_limits("ppv", *proportion(events[flagged], weights[flagged]))


def _observed_over_expected(folds: Sequence[FoldResult]) -> np.ndarray:
    """With limits from the variance of its logarithm, linearised and summed by patient."""
    risks, labels, weights = pooled(folds)
    _, owners = np.unique(np.concatenate([fold.patients for fold in folds]), return_inverse=True)
    observed, expected = weights @ labels, weights @ risks
    error = np.linalg.norm(np.bincount(owners, weights * (labels / observed - risks / expected)))
    return observed / expected * np.exp(Z * error * np.array([0, -1, 1]))


def calibration_bins(risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each holds a tenth of the expected events. Of a rare outcome, nine deciles would hold few."""
    _, ranks = np.unique(risks, return_inverse=True)
    expected = np.bincount(ranks, weights * risks)
    return (CALIBRATION_BINS * (expected.cumsum() - expected / 2) // expected.sum())[ranks]


def with_limits(name: str, value: float, low: float, high: float) -> dict[str, Any]:
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
