"""ROC, precision-recall and calibration curves, and confusion matrices, with design weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from cohortml.estimation.classes import Indices
from cohortml.estimation.intervals import Floats, Mask

MOST_POINTS = 200
CALIBRATION_BINS = 10


def curve_rows(
    truth: Mask, scores: Floats, weights: Floats, bins: Indices | None = None
) -> list[dict[str, Any]]:
    """The points of all three curves; none unless both outcomes occur.

    `bins` groups the scores for calibration. Without it, bins are of equal width.
    """
    if truth.all() or not truth.any():
        return []
    false_rate, true_rate, cuts = metrics.roc_curve(truth, scores, sample_weight=weights)
    area = metrics.auc(false_rate, true_rate)
    rows = _points("roc", false_rate, true_rate, cuts, len(truth), area)

    ppv, recall, cuts = metrics.precision_recall_curve(truth, scores, sample_weight=weights)
    area = metrics.average_precision_score(truth, scores, sample_weight=weights)
    rows += _points("pr", recall[-2::-1], ppv[-2::-1], cuts[::-1], len(truth), area)

    if bins is None:
        bins = np.minimum(scores * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    _, bins, charts = np.unique(bins, return_inverse=True, return_counts=True)
    mass = np.bincount(bins, weights)
    claimed = np.bincount(bins, weights * scores) / mass
    observed = np.bincount(bins, weights * truth) / mass
    error = np.average(np.abs(claimed - observed), weights=mass)
    return rows + _points("calibration", claimed, observed, np.inf, charts, error)


def _points(
    curve: str, x: Floats, y: Floats, cuts: Floats | float, charts: Indices | int, summary: float
) -> list[dict[str, Any]]:
    kept = np.linspace(0, len(x) - 1, min(len(x), MOST_POINTS)).round().astype(np.intp)
    cuts, charts = np.broadcast_to(cuts, x.shape), np.broadcast_to(charts, x.shape)
    return [
        {
            "curve": curve,
            "point": point,
            "x": float(x[at]),
            "y": float(y[at]),
            "threshold": float(cuts[at]) if np.isfinite(cuts[at]) else None,
            "n": int(charts[at]),
            "summary": float(summary),
        }
        for point, at in enumerate(kept, start=1)
    ]


def confusion_rows(
    classes: Sequence[str],
    truth: Indices,
    predicted: Indices,
    weights: Floats,
    patients: float | None = None,
) -> list[dict[str, Any]]:
    """`patients` is how many the sample stands for, its undecided charts included."""
    scale = patients and patients / weights.sum()
    rows = []
    for true_class, true_label in enumerate(classes):
        of_class = truth == true_class
        total = weights[of_class].sum()
        for predicted_class, predicted_label in enumerate(classes):
            cell = of_class & (predicted == predicted_class)
            rows.append(
                {
                    "true_label": true_label,
                    "predicted_label": predicted_label,
                    "n": int(cell.sum()),
                    "weighted": float(weights[cell].sum() * scale) if scale else None,
                    "share": float(weights[cell].sum() / total) if total else None,
                }
            )
    return rows
