"""A view's risk: a weighted sum of its members' logits, calibrated on held-out patients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, special
from sklearn.metrics import precision_recall_curve

from cohortml.models.logistic import apply, fit_logistic, log_loss
from cohortml.outcomes.data.encounters import Encounters

# Holds the weights near their prior until there are dozens of held-out events.
PRIOR_STRENGTH = 10
# In log-likelihood. With a dozen events, a smaller lead is chance.
CLEAR_LEAD = 2


@dataclass(frozen=True)
class Ensemble:
    weights: dict[str, float]
    intercept: float
    # The risk with the best F1.
    threshold: float

    @classmethod
    def fit(
        cls, logits: Mapping[str, np.ndarray], prior: Mapping[str, float], held_out: Encounters
    ) -> Self:
        """With one member, this is Platt's calibration. No weight goes below zero."""
        columns = np.column_stack([logits[name] for name in prior]).astype(np.float64)
        shares = np.array(list(prior.values())) / sum(prior.values())
        labels, weights = held_out.labels, held_out.weights
        # Centred, or the intercept could not be told from the weights in a few iterations.
        centre = np.average(columns, axis=0, weights=weights)
        fitted = fit_logistic(
            columns - centre, labels, weights, PRIOR_STRENGTH, prior=shares, least=0
        )
        risks = special.expit(apply(fitted, columns - centre))
        ppv, recall, cuts = precision_recall_curve(labels, risks, sample_weight=weights)
        best = np.argmax((ppv * recall / (ppv + recall).clip(min=1e-12))[:-1])
        kept = {name: float(w) for name, w in zip(prior, fitted[:-1], strict=True) if w > 0}
        return cls(kept, float(fitted[-1] - centre @ fitted[:-1]), float(cuts[best]))

    def logits(self, logits: Mapping[str, np.ndarray], shape: int | tuple[int, ...]) -> np.ndarray:
        total = np.full(shape, self.intercept)
        for name, weight in self.weights.items():
            total += weight * logits[name]
        return total

    def loss(self, logits: Mapping[str, np.ndarray], held_out: Encounters) -> float:
        """The negative log-likelihood."""
        mean = log_loss(self.logits(logits, len(held_out)), held_out.labels, held_out.weights)
        return float(mean * held_out.weights.sum())

    def expecting(self, events: float, logits: Mapping[str, np.ndarray], of: Encounters) -> Self:
        """With the intercept at which the risks add up to `events`. The same are flagged."""
        own = self.logits(logits, len(of))
        shift = optimize.brentq(lambda by: of.weights @ special.expit(own + by) - events, -50, 50)
        threshold = float(special.expit(special.logit(self.threshold) + shift))
        return replace(self, intercept=self.intercept + shift, threshold=threshold)
