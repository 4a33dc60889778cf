"""One regression with its calibration and operating point, all from held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.metrics import f1_score

from cohortml.models.logistic import fit_multinomial
from cohortml.phenotypes.charts import Rows
from cohortml.phenotypes.default.decision import Decision
from cohortml.phenotypes.default.priors import Features
from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.model import Floats, Labels, Prediction
from cohortml.registry.state import State

INNER_FOLDS = 4
REGULARISATION_STEPS = 3
# In standard errors of held-out log loss: what a looser fit must gain.
CLEAR_GAIN = 1.0
# With few labels, correcting one of the baseline's calls can be luck.
LEAST_CORRECTED, MANY_LABELS = 2, 100
# Standard deviations of priors: of each class's bias, and of calibration's departure from none.
BIAS_PRIOR_SD, SLOPE_PRIOR_SD, INTERCEPT_PRIOR_SD = 2.0, 0.15, 1.0


@dataclass(frozen=True, repr=False)
class Head:
    weights: Floats
    bias: Floats
    decision: Decision
    # False if its held-out calls were no better than the baseline's.
    beats_baseline: bool

    @classmethod
    def fit(
        cls,
        parts: Sequence[Features],
        labels: Labels,
        point: OperatingPoint,
        label: int | None,
        baseline: Rows | None = None,
    ) -> Self:
        """`baseline` is another model's class for each patient, or -1 where it gives none."""
        if not labels.weights.any():
            labels = Labels(labels.classes, np.ones(len(labels.classes)))
        regression = _Regression(Features.join(parts), labels)
        best = regression.cross_validate(0)
        for step in range(1, REGULARISATION_STEPS + 1):
            looser = regression.cross_validate(step)
            gains = regression.target.weights * (best.losses - looser.losses)
            if gains.sum() <= CLEAR_GAIN * np.sqrt(gains @ gains):
                break
            best = looser
        weights, bias = regression.fit(np.arange(len(labels.classes)), best.step)
        decision = Decision.choose(point, label, best.probabilities, regression.target)
        calls = decision.votes(best.probabilities).argmax(axis=1)
        beats = baseline is None or _beats(calls, baseline[labels.weights > 0], regression.target)
        return cls(weights @ best.slope, bias @ best.slope + best.intercept, decision, beats)

    def predict(self, parts: Sequence[Features]) -> Prediction:
        weights = np.split(self.weights, np.cumsum([len(part.names) for part in parts[:-1]]))
        # A model that was stored before the last part existed has no weights for it.
        pairs = zip(parts, weights, strict=True)
        scores = sum(part.values @ own for part, own in pairs if len(own))
        probabilities = special.softmax(scores + self.bias, axis=1)
        return Prediction(probabilities, self.decision.votes(probabilities))

    def to_state(self) -> State:
        return vars(self) | {"decision": vars(self.decision)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        decision = Decision(**state["decision"])
        return cls(state["weights"], state["bias"], decision, state.get("beats_baseline", True))


def _beats(calls: Rows, baseline: Rows, truth: Labels) -> bool:
    baseline = np.where(baseline < 0, calls, baseline)
    corrected = np.count_nonzero((calls == truth.classes) & (baseline != truth.classes))
    ours, theirs = (
        f1_score(truth.classes, own, average="macro", sample_weight=truth.weights)
        for own in (calls, baseline)
    )
    if len(calls) >= MANY_LABELS:
        return bool(ours >= theirs)
    return bool(corrected >= LEAST_CORRECTED and ours > theirs)


class _HeldOut(NamedTuple):
    step: int
    # Calibrated scores are `scores @ slope + intercept`.
    slope: Floats
    intercept: Floats
    # A row for each patient of the target population.
    probabilities: Floats
    losses: Floats


class _Regression:
    def __init__(self, features: Features, labels: Labels) -> None:
        self._values, self._classes = features.values, labels.classes
        self._is_target = labels.weights > 0
        weights = labels.weights[self._is_target]
        # They add up to the sample's effective size (Kish), however large the population.
        weights = weights * weights.sum() / (weights @ weights)
        self.target = Labels(labels.classes[self._is_target], weights)
        # Patients from outside the target population get a bias of their own, which scoring
        # leaves out: a registry teaches what cases look like, not how common they are.
        classes = features.expected.shape[1]
        outside = Features.of(["outside"], ~self._is_target[:, None], BIAS_PRIOR_SD, classes)
        self._features = Features.join([features, outside])

    def fit(self, rows: Rows, step: int) -> tuple[Floats, Floats]:
        own = self._features
        prior_sd = own.prior_sd * own.sd_step**step
        weights, bias = fit_multinomial(
            own.values[rows], self._classes[rows], own.expected, prior_sd, BIAS_PRIOR_SD
        )
        return weights[:-1], bias

    def cross_validate(self, step: int) -> _HeldOut:
        patients, classes = len(self._classes), self._features.expected.shape[1]
        fold = np.empty(patients, np.intp)
        fold[np.lexsort((self._classes, self._is_target))] = np.arange(patients) % INNER_FOLDS
        scores = np.empty((patients, classes))
        for held_out in (fold == number for number in range(INNER_FOLDS)):
            weights, bias = self.fit(np.flatnonzero(~held_out), step)
            scores[held_out] = self._values[held_out] @ weights + bias
        scores, truth = scores[self._is_target], self.target
        prior_sd = np.full(classes, SLOPE_PRIOR_SD)
        slope, intercept = fit_multinomial(
            scores, truth.classes, np.eye(classes), prior_sd, INTERCEPT_PRIOR_SD, truth.weights
        )
        logs = special.log_softmax(scores @ slope + intercept, axis=1)
        losses = -logs[np.arange(len(logs)), truth.classes]
        return _HeldOut(step, slope, intercept, np.exp(logs), losses)
