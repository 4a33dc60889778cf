"""How good a view's risks are on test patients: means over folds, with 95% intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import special

from cohortml.estimation.intervals import proportion
from cohortml.models.logistic import fit_logistic

RESAMPLES = 300


class FoldResult(NamedTuple):
    """One fold's test encounters, of both classes."""

    risks: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    patients: np.ndarray
    threshold: float


@numba.njit(cache=True, nogil=True)
def _areas(risks: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """AUROC and average precision of rows in falling order of risk."""
    true = false = roc = precision = new_true = new_false = 0.0
    for row in range(len(risks)):
        new_true += weights[row] * labels[row]
        new_false += weights[row] * (1 - labels[row])
        if row + 1 == len(risks) or risks[row + 1] != risks[row]:
            roc += new_false * (true + new_true / 2)
            true, false = true + new_true, false + new_false
            precision += new_true * true / (true + false) if new_true else 0.0
            new_true = new_false = 0.0
    return roc / (true * false), precision / true


def resampled_areas(folds: Sequence[FoldResult]) -> np.ndarray:
    """[resample, fold, AUROC or average precision]. Resample 0 is the data as it is.

    The draws depend on the patients alone, so two models' results can be subtracted.
    """
    everyone = np.unique(np.concatenate([fold.patients for fold in folds]))
    ranked = []
    for fold in folds:
        order = np.argsort(-fold.risks)
        owners = np.searchsorted(everyone, fold.patients[order])
        ranked.append((fold.risks[order], fold.labels[order], fold.weights[order], owners))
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
        row |= _with_limits(name, means[0], *np.quantile(means[1:], [0.025, 0.975]))
    if not flagged.any():
        return row | {"reason": "no test encounter reaches the threshold"}
    return row | _with_limits("ppv", *proportion(events[flagged], weights[flagged]))


def _with_limits(name: str, value: float, low: float, high: float) -> dict[str, Any]:
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
