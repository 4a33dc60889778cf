"""One regression with its calibration and operating point, all from held-out predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special

from cohortml.phenotypes.default.decision import Decision
from cohortml.phenotypes.default.logistic import Features, fit_logistic
from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.model import Floats, Labels, Prediction
from cohortml.registry.state import State

INNER_FOLDS = 4
BIAS_SPREAD = 2.0
H = dict(cal=0.15, calb=1.0)


@dataclass(frozen=True, repr=False)
class Head:
    weights: Floats
    bias: Floats
    decision: Decision

    @classmethod
    def fit(
        cls, features: Features, labels: Labels, point: OperatingPoint, label: int | None
    ) -> Self:
        classes = features.expected.shape[1]
        # Patients from outside the target population get a bias of their own, which scoring
        # leaves out: a registry teaches what cases look like, not how common they are.
        is_target = (
            labels.weights > 0 if labels.weights.any() else np.ones(len(labels.weights), bool)
        )
        outside = Features.of(["outside"], ~is_target[:, None], BIAS_SPREAD, classes)
        both = Features.join([features, outside])

        def fit(rows: np.ndarray) -> tuple[Floats, Floats]:
            weights, bias = fit_logistic(
                both.values[rows], labels.classes[rows], both.expected, both.spread, BIAS_SPREAD
            )
            return weights[:-1], bias

        fold = np.empty(len(is_target), np.intp)
        fold[np.lexsort((labels.classes, is_target))] = np.arange(len(fold)) % INNER_FOLDS
        scores = np.empty((len(fold), classes))
        for held_out in (fold == number for number in range(INNER_FOLDS)):
            weights, bias = fit(np.flatnonzero(~held_out))
            scores[held_out] = features.values[held_out] @ weights + bias

        scores, target = scores[is_target], _as_sample(labels.take(np.flatnonzero(is_target)))
        spread = np.full(classes, H["cal"])
        turn, shift = fit_logistic(
            scores, target.classes, np.eye(classes), spread, H["calb"], target.weights
        )
        probabilities = special.softmax(scores @ turn + shift, axis=1)
        weights, bias = fit(np.arange(len(fold)))
        decision = Decision.choose(point, label, probabilities, target)
        return cls(weights @ turn, bias @ turn + shift, decision)

    def predict(self, values: sparse.csr_array) -> Prediction:
        probabilities = special.softmax(values @ self.weights + self.bias, axis=1)
        return Prediction(probabilities, self.decision.votes(probabilities))

    def to_state(self) -> State:
        return {"weights": self.weights, "bias": self.bias, "decision": vars(self.decision)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["weights"], state["bias"], Decision(**state["decision"]))


def _as_sample(labels: Labels) -> Labels:
    """Weights that add up to the sample's effective size (Kish), however large the population."""
    weights = labels.weights if labels.weights.any() else np.ones(len(labels.weights))
    return Labels(labels.classes, weights * weights.sum() / (weights @ weights))
