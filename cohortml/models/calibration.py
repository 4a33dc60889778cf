"""Platt scaling: from a model's scores to probabilities in the target population."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression


class Calibration(NamedTuple):
    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """From held-out scores. If none has a weight, all count alike."""
        if not len(scores):
            return cls(0.0, 0.0)
        weights = weights if weights.any() else np.ones(len(weights))
        # Scaled to the effective sample size, so that their unit does not matter below.
        weights = weights * weights.sum() / (weights @ weights)
        mean = np.average(scores, weights=weights)
        sd = np.sqrt(np.average((scores - mean) ** 2, weights=weights))
        # Platt's targets: no answer is quite certain, least of all on a side with few patients.
        yes, no = weights[y].sum(), weights[~y].sum()
        targets = np.where(y, (yes + 1) / (yes + 2), 1 / (no + 2))
        if yes and no and sd > 1e-9:
            fitted = LogisticRegression(C=100).fit(
                np.tile((scores - mean) / sd, 2)[:, None],
                np.repeat([False, True], len(scores)),
                np.concatenate([weights * (1 - targets), weights * targets]),
            )
            slope = float(fitted.coef_[0, 0] / sd)
            if slope > 0:  # a falling curve is noise
                return cls(slope, float(fitted.intercept_[0] - slope * mean))
        return cls(0.0, float(logit(np.average(targets, weights=weights))))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return expit(self.slope * scores + self.intercept)
