"""The number of true cases: the model's total, corrected by its errors on a probability sample.

This is the difference estimator of survey sampling, which is also prediction-powered inference.
The model's probabilities are shrunk by the slope that minimises the variance (power tuning), so a
useless model costs nothing and a biased one is corrected in each subgroup by its own charts.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices
from cohortml.estimation.intervals import Floats, Mask, Z, typical_weight, weighted_mean
from cohortml.estimation.precision import allowance

# With fewer decided charts, a subgroup's estimate is noise.
FEWEST_CHARTS = 5
# Where the probability of the likeliest class is cut into score bands.
BAND_EDGES = (0.6, 0.8, 0.95, 0.99)
# A band's share of undecided charts is shrunk towards the sample's by this many charts.
PRIOR_CHARTS = 10
# Targeted labels that move an estimate by more standard errors were chosen for their answers.
MOST_TARGETED_SHIFT = 2.5


@dataclass(frozen=True)
class Review:
    """What the probability samples say, with an entry for every candidate."""

    # UNDECIDED_CLASS for anyone without a decided label. Outside the samples, a targeted label.
    classes: Indices
    # 0 for anyone who is not in a sample.
    weights: Floats
    variance_weights: Floats
    # Whether a sample could have drawn the patient.
    in_frame: Mask

    @property
    def known(self) -> Mask:
        return np.asarray(self.classes != UNDECIDED_CLASS)


class Totals(NamedTuple):
    """Each has an entry per side."""

    corrected: Floats
    corrected_low: Floats
    corrected_high: Floats
    sampling_low: Floats
    sampling_high: Floats
    bound_low: Floats
    bound_high: Floats
    standard_error: Floats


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


def score_bands(probabilities: Floats) -> Indices:
    """Patients of one band have the same likeliest class, and about the same doubt."""
    sureness = np.digitize(probabilities.max(axis=1), BAND_EDGES)
    return np.asarray(probabilities.argmax(axis=1) * (len(BAND_EDGES) + 1) + sureness)


def use_targeted(probabilities: Floats, review: Review) -> Review:
    """Reweigh the sample, which no longer has to stand for patients with a targeted label.

    That holds if they were picked by their scores. Labels of patients who were picked for being
    cases would be counted twice; they disagree with the sample, and are then left out.
    """
    sampled, bands = review.weights > 0, score_bands(probabilities)
    targeted, decided = review.known & ~sampled, review.known & sampled
    without = replace(review, classes=np.where(sampled, review.classes, UNDECIDED_CLASS))
    if not targeted.any() or decided.sum() < FEWEST_CHARTS:
        return without
    unsampled = review.in_frame & ~sampled
    share = np.bincount(bands, targeted & unsampled) / np.bincount(bands, unsampled).clip(1)
    rest = 1 - share[bands]
    weights = np.where(sampled, 1 + (review.weights - 1) * rest, 0)
    ratio = weights / np.where(sampled, review.weights, 1)

    errors = np.eye(probabilities.shape[1])[review.classes] - probabilities
    stretch = review.weights.sum() / review.weights[decided].sum()
    given_up = stretch * (review.weights - weights) * decided
    errors -= np.average(errors[decided], axis=0, weights=review.weights[decided])
    terms = ((targeted & unsampled) - given_up)[:, None] * errors
    # A sample that happens to show no error must not look precise.
    variance = (terms**2).sum(axis=0) + given_up.max() ** 2
    if (np.abs(terms.sum(axis=0)) > MOST_TARGETED_SHIFT * np.sqrt(variance)).any():
        return without
    return replace(review, weights=weights, variance_weights=review.variance_weights * ratio * rest)


class Corrector:
    """The direct estimator, which corrects any group of patients by its own charts alone.

    `probabilities` must come from models that never saw the patient's label.
    """

    def __init__(self, probabilities: Floats, members: Mask, review: Review) -> None:
        self._members = members.astype(np.float64)
        self.review = review = use_targeted(probabilities, review)
        self._sampled = review.weights > 0
        self._decided = rows = self._sampled & review.known
        self._targeted = review.known & ~self._sampled
        slope = power(probabilities[rows], review.classes[rows], review.weights[rows])
        # The less the model explains, the more its errors come in whole patients.
        self._step = (1 - slope) / 2
        # A row per side, so that sums over patients run along memory.
        self._expected = np.ascontiguousarray(slope * (probabilities @ self._members).T)
        bands = score_bands(probabilities)
        overall = 1 - rows.sum() / max(self._sampled.sum(), 1)
        undecided = np.bincount(bands, self._sampled & ~rows) + PRIOR_CHARTS * overall
        self._undecided_odds = (undecided / (np.bincount(bands, rows) + PRIOR_CHARTS))[bands]

    def tally(self, rows: Indices) -> dict[str, int]:
        decided = int(self._decided[rows].sum())
        return {
            "reviewed": decided,
            "undecided": int(self._sampled[rows].sum()) - decided,
            "outside_frame": int((~self.review.in_frame[rows] & ~self._targeted[rows]).sum()),
        }

    def totals(self, rows: Indices) -> Totals | None:
        """For the candidates in `rows`; None if too few of them were reviewed."""
        is_targeted = self._targeted[rows]
        labelled = self._members[self.review.classes[rows[is_targeted]]].sum(axis=0)
        if len(rows) and is_targeted.all():
            return Totals._make([*[labelled] * 7, 0 * labelled])
        if (rest := self._untargeted(rows[~is_targeted])) is None:
            return None
        return Totals._make([*(count + labelled for count in rest[:-1]), rest.standard_error])

    def _untargeted(self, rows: Indices) -> Totals | None:
        review = self.review
        framed = rows[review.in_frame[rows]]
        sampled, decided = rows[self._sampled[rows]], rows[self._decided[rows]]
        if not len(rows) or len(decided) < min(FEWEST_CHARTS, len(rows)):
            return None
        truth = self._members[review.classes[decided]].T
        # Decided charts also stand for the undecided ones that have like scores, and for newcomers.
        weights, odds = review.weights[decided], self._undecided_odds[decided]
        undecided = max(review.weights[sampled].sum() - weights.sum(), 0)
        stretch = (1 + odds * undecided / max(weights @ odds, 1e-12)) * len(rows) / len(framed)
        value, below, above, variance = self._correct(rows, decided, truth, stretch)

        known, unknown = truth.sum(axis=1), len(rows) - len(decided)
        classes = len(self._members)
        unseen = np.maximum(value - known, 0)[:classes]
        corrected = known + unknown * (unseen / max(unseen.sum(), 1e-12)) @ self._members
        # Where logic has moved the estimate, the interval follows it and also stays where it was.
        low = np.clip(np.minimum(value, corrected) - below, known, corrected)
        high = np.clip(np.maximum(value, corrected) + above, corrected, known + unknown)
        if len(decided) == len(sampled) and len(framed) == len(rows):
            return Totals(corrected, low, high, low, high, low, high, np.sqrt(variance))

        truth = self._members[review.classes[sampled]].T
        fewest, below, *_ = self._correct(framed, sampled, truth * self._decided[sampled])
        most, _, above, _ = self._correct(
            framed, sampled, np.maximum(truth, ~self._decided[sampled])
        )
        outside = len(rows) - len(framed)
        bound_low = np.clip(fewest - below, known, low)
        bound_high = np.clip(most + above + outside, high, known + unknown)
        margin = allowance(len(framed) * undecided / review.weights[sampled].sum(), outside)
        error, middle = np.sqrt(variance + (margin / Z) ** 2), (low + high) / 2
        quoted = (
            np.clip(middle - Z * error, bound_low, low),
            np.clip(middle + Z * error, high, bound_high),
        )
        return Totals(corrected, *quoted, low, high, bound_low, bound_high, error)

    def _correct(
        self, rows: Indices, sample: Indices, truth: Floats, stretch: Floats | float = 1.0
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Each side's total over `rows`, the distances to its two limits, and its variance."""
        weights = stretch * self.review.weights[sample]
        variance_weights = stretch**2 * self.review.variance_weights[sample]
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
        # With half an error more than was seen, so that a sample without any keeps a variance.
        variance = (errors - mean[:, None] / len(rows)) ** 2 @ variance_weights
        variance += variance_weights @ weights / weights.sum() / 2
        variance *= (len(rows) / weights.sum()) ** 2
        return expected.sum(axis=1) + mean, mean - low, high - mean, variance
