"""Platt scaling: from a model's scores to probabilities in the target population."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from cohortml.phenotypes.cascade.question import Flags
from cohortml.phenotypes.model import Floats


class Calibration(NamedTuple):
    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: Floats, answers: Flags, weights: Floats) -> Self:
        """From held-out scores. If none has a weight, all count alike."""
        from sklearn.linear_model import LogisticRegression  # slow to load; scoring needs none

        if not len(scores):
            return cls(0.0, 0.0)
        weights = weights if weights.any() else np.ones(len(weights))
        # Scaled to the effective sample size, so that their unit does not matter below.
        weights = weights * weights.sum() / (weights @ weights)
        mean = np.average(scores, weights=weights)
        spread = np.sqrt(np.average((scores - mean) ** 2, weights=weights))
        # Platt's targets: no answer is quite certain, least of all on a side with few patients.
        yes, no = weights[answers].sum(), weights[~answers].sum()
        targets = np.where(answers, (yes + 1) / (yes + 2), 1 / (no + 2))
        if yes and no and spread > 1e-9:
            fitted = LogisticRegression(C=100).fit(
                np.tile((scores - mean) / spread, 2)[:, None],
                np.repeat([False, True], len(scores)),
                np.concatenate([weights * (1 - targets), weights * targets]),
            )
            slope = float(fitted.coef_[0, 0] / spread)
            if slope > 0:  # a falling curve is noise
                return cls(slope, float(fitted.intercept_[0] - slope * mean))
        return cls(0.0, float(logit(np.average(targets, weights=weights))))

    def __call__(self, scores: Floats) -> Floats:
        return expit(self.slope * scores + self.intercept)
