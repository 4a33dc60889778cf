"""The number of true cases: the model's total, corrected by its errors on a probability sample.

This is the difference estimator of survey sampling, which is also prediction-powered inference.
The model's probabilities are shrunk by the slope that minimises the variance (power tuning), so a
useless model costs nothing and a biased one is corrected in each subgroup by its own charts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices
from cohortml.estimation.intervals import Floats, Mask, typical_weight, weighted_mean

# With fewer decided charts, a subgroup's estimate is noise.
FEWEST_CHARTS = 5


@dataclass(frozen=True)
class Review:
    """What the probability samples say, with an entry for every candidate."""

    # UNDECIDED_CLASS for anyone without a decided label.
    classes: Indices
    # 0 for anyone who is not in a sample.
    weights: Floats
    variance_weights: Floats
    # Whether a sample could have drawn the patient.
    in_frame: Mask


class Totals(NamedTuple):
    """Each has an entry per side."""

    corrected: Floats
    corrected_low: Floats
    corrected_high: Floats
    sampling_low: Floats
    sampling_high: Floats


def power(probabilities: Floats, classes: Indices, weights: Floats) -> float:
    """The weighted slope of truth on probability, between 0 and 1.

    One slope serves all classes, so that their counts add up to the candidates.
    """
    if len(classes) < FEWEST_CHARTS:
        return 0.0
    centred = probabilities - np.average(probabilities, axis=0, weights=weights)
    spread = weights @ (centred**2).sum(axis=1)
    agreement = weights @ centred[np.arange(len(classes)), classes]
    return float(np.clip(agreement / spread, 0, 1)) if spread > 1e-9 else 0.0


class Corrector:
    """`probabilities` must come from models that never saw the patient's label."""

    def __init__(self, probabilities: Floats, members: Mask, review: Review) -> None:
        self._members = members.astype(np.float64)
        self._review = review
        self._sampled = review.weights > 0
        self._decided = self._sampled & (review.classes != UNDECIDED_CLASS)
        rows = self._decided
        slope = power(probabilities[rows], review.classes[rows], review.weights[rows])
        # The less the model explains, the more its errors come in whole patients.
        self._step = (1 - slope) / 2
        # A row per side, so that sums over patients run along memory.
        self._expected = np.ascontiguousarray(slope * (probabilities @ self._members).T)

    def tally(self, rows: Indices) -> dict[str, int]:
        decided = int(self._decided[rows].sum())
        return {
            "reviewed": decided,
            "undecided": int(self._sampled[rows].sum()) - decided,
            "outside_frame": int((~self._review.in_frame[rows]).sum()),
        }

    def totals(self, rows: Indices) -> Totals | None:
        """For the candidates in `rows`; None if too few of them were reviewed."""
        review = self._review
        framed = rows[review.in_frame[rows]]
        sampled, decided = rows[self._sampled[rows]], rows[self._decided[rows]]
        if not len(rows) or len(decided) < min(FEWEST_CHARTS, len(rows)):
            return None
        truth = self._members[review.classes[decided]].T
        # Here the decided charts also stand for the undecided and for those outside the frame.
        stretch = review.weights[sampled].sum() / review.weights[decided].sum()
        value, below, above = self._correct(rows, decided, truth, stretch * len(rows) / len(framed))

        known, unknown = truth.sum(axis=1), len(rows) - len(decided)
        classes = len(self._members)
        unseen = np.maximum(value - known, 0)[:classes]
        corrected = known + unknown * (unseen / max(unseen.sum(), 1e-12)) @ self._members
        # Where logic has moved the estimate, the interval follows it and also stays where it was.
        low = np.clip(np.minimum(value, corrected) - below, known, corrected)
        high = np.clip(np.maximum(value, corrected) + above, corrected, known + unknown)
        if len(decided) == len(sampled) and len(framed) == len(rows):
            return Totals(corrected, low, high, low, high)

        truth = self._members[review.classes[sampled]].T
        fewest, below, _ = self._correct(framed, sampled, truth * self._decided[sampled])
        most, _, above = self._correct(framed, sampled, np.maximum(truth, ~self._decided[sampled]))
        return Totals(
            corrected,
            np.clip(fewest - below, known, low),
            np.clip(most + above + len(rows) - len(framed), high, known + unknown),
            low,
            high,
        )

    def _correct(
        self, rows: Indices, sample: Indices, truth: Floats, stretch: float = 1.0
    ) -> tuple[Floats, Floats, Floats]:
        """Each side's total over `rows`, and the distances to its lower and upper limits."""
        weights = stretch * self._review.weights[sample]
        variance_weights = stretch**2 * self._review.variance_weights[sample]
        variance_weights += weights * (stretch - 1)
        expected = self._expected.take(rows, axis=1)
        errors = np.ascontiguousarray(truth - self._expected[:, sample])
        shape = typical_weight(weights), self._step
        mean, low, high = len(rows) * np.transpose(
            [
                weighted_mean(error, weights, variance_weights, -most, 1 - least, *shape)
                for error, least, most in zip(
                    errors, expected.min(axis=1), expected.max(axis=1), strict=True
                )
            ]
        )
        return expected.sum(axis=1) + mean, mean - low, high - mean
