"""Small-area estimation: each candidate's risk of being a case, and any weighted sum of the risks.

A year or a subgroup has too few reviewed charts to be corrected by its own alone. Here all charts
recalibrate the classifier, and the risks are benchmarked to the whole cohort's design-based count.
A count, a rate, a ratio and a trend are all sums of the same risks, so they agree with each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from cohortml.estimation.classes import Indices
from cohortml.estimation.intervals import Floats, Mask, Z
from cohortml.estimation.precision import allowance
from cohortml.estimation.recalibration import Covariates, Recalibration, clipped_logit, scale_rows
from cohortml.estimation.totals import Review, Totals, score_bands

# Sums whose variances are worked out at once. Each takes a number for every coefficient.
BATCH = 2000


class Sums(NamedTuple):
    """Each has a row per sum and a column per side."""

    value: Floats
    # About the true count among these very candidates, without the allowance.
    variance: Floats
    # About the rate at which cases arise, so with Poisson variation and with the allowance.
    rate_variance: Floats
    # The part of both that guards each single year against a model that fits it badly.
    year_caution: Floats


def indicator(groups: Sequence[Indices], size: int) -> sparse.csr_array:
    """A row for each group, with a 1 for each of its patients."""
    rows = np.concatenate([np.zeros(0, np.intp), *groups])
    starts = np.cumsum([0, *map(len, groups)])
    return sparse.csr_array((np.ones(len(rows)), rows, starts), shape=(len(groups), size))


class KnownCases:
    """Cases that are taken at their word, as by the code rule. They vary by chance alone."""

    def __init__(self, cases: Mask) -> None:
        self.risks = cases.astype(np.float64)

    def sums(self, weights: sparse.csr_array) -> Sums:
        value = weights @ self.risks
        return Sums(value, 0 * value, weights.power(2) @ self.risks, 0 * value)


class CaseRisks:
    """`whole` is the direct estimate for all candidates, and `review` the one that it used."""

    def __init__(
        self, probabilities: Floats, members: Mask, review: Review, whole: Totals, by: Covariates
    ) -> None:
        self._review, self._whole, classes = review, whole, len(members)
        sampled = np.flatnonzero(review.weights > 0)
        self._decided = decided = sampled[review.known[sampled]]
        truth, logits = members[review.classes[decided]], clipped_logit(probabilities @ members)
        by = by._replace(others=[*by.others, score_bands(probabilities)])
        model = Recalibration(by, logits[:, :classes], decided, truth[:, :classes])
        fits = [
            model.fit(logit, decided, cases) for logit, cases in zip(logits.T, truth.T, strict=True)
        ]

        fitted = special.expit(np.column_stack([fit.logits for fit in fits[:classes]]))
        self._errors = truth - (fitted / fitted.sum(axis=1, keepdims=True))[decided] @ members
        self._known = known = review.known
        risks = np.eye(classes)[review.classes] * known[:, None]
        self._labelled = risks @ members
        risks[~known] = _rake(fitted[~known], whole.corrected[:classes] - risks.sum(axis=0))
        self.risks: Floats = (risks @ members).clip(0, 1)
        self._doubt = self.risks * (1 - self.risks)
        # For each side: how the risks and their total move with each coefficient, and its error.
        slopes = [scale_rows(f.design, d) for d, f in zip(self._doubt.T, fits, strict=True)]
        self._moves = [(s, s.sum(axis=0), f) for s, f in zip(slopes, fits, strict=True)]

        # Each patient's chance of being one whom a reviewer cannot decide.
        self._undecided = np.zeros(len(known))
        if len(decided) < len(sampled):
            chance = model.fit(np.zeros(len(known)), sampled, ~known[sampled]).logits
            self._undecided = special.expit(chance) * (review.in_frame & ~known)
            self._undecided[sampled] = ~known[sampled]
        self._outside = 1.0 * (~review.in_frame & ~known)
        self.unspoken: Floats = self._undecided + self._outside

    def sums(self, weights: sparse.csr_array) -> Sums:
        """`weights` has a row for each sum, and a column for each candidate."""
        squares, doubt = weights.power(2), self._doubt
        own, all_doubt = weights @ doubt, doubt.sum(axis=0)
        # Benchmarking moves a sum by this share of whatever it moves the whole cohort by.
        share = own / np.maximum(all_doubt, 1e-12)
        whole = self._whole
        variance = (share * (whole.sampling_high - whole.sampling_low) / (2 * Z)) ** 2
        caution = np.zeros_like(variance)
        for start in range(0, len(own), BATCH):
            batch = weights[part := slice(start, start + BATCH)]
            for side, (slopes, of_total, fit) in enumerate(self._moves):
                gradient = (batch @ slopes).toarray() - np.outer(share[part, side], of_total)
                variance[part, side] += np.vecdot(gradient @ fit.covariance, gradient)
                caution[part, side] = ((gradient @ fit.year_bias) ** 2).sum(axis=1)
        variance += caution + self._contradiction(weights)
        bernoulli = np.maximum(squares @ doubt - share * own, 0)
        # The risks' own Poisson variation, and what the sample's cases add to it.
        poisson = squares @ self.risks**2 + share * own
        allowed = (self.allowance(weights) / Z) ** 2
        return Sums(
            weights @ self.risks, variance + bernoulli, variance + poisson + allowed, caution
        )

    def counts(self, groups: sparse.csr_array, sums: Sums | None = None) -> Totals:
        """A row for each row of `groups`, which is from `indicator`, and whose `sums` these are."""
        value, variance, *_ = sums or self.sums(groups)
        fewest = groups @ self._labelled
        most = fewest + (groups @ (1.0 * ~self._known))[:, None]
        # Half a patient more, since a small count is a whole number.
        margin = Z * np.sqrt(variance) + 0.5
        allowed = self.allowance(groups)
        unspoken = self.unspoken[:, None]
        wide = np.hypot(margin, allowed)
        below = np.maximum(margin + groups @ (unspoken * self.risks), wide)
        above = np.maximum(margin + groups @ (unspoken * (1 - self.risks)), wide)
        shifts = (0, -wide, wide, -margin, margin, -below, above)
        error = np.sqrt(variance + (allowed / Z) ** 2)
        return Totals._make([*(np.clip(value + shift, fewest, most) for shift in shifts), error])

    def allowance(self, weights: sparse.csr_array) -> Floats:
        return allowance(weights @ self._undecided, weights @ self._outside)[:, None]

    def _contradiction(self, weights: sparse.csr_array) -> Floats:
        """The squared gap to the direct estimate of a sum, where chance cannot explain it."""
        rows, seen = self._decided, weights[:, self._decided]
        gap = seen @ ((self._review.weights[rows, None] - 1) * self._errors)
        chance = seen.power(2) @ (self._review.variance_weights[rows, None] * self._errors**2)
        return np.where(gap**2 > Z**2 * chance, gap**2, 0)


def _rake(risks: Floats, totals: Floats) -> Floats:
    """Iterative proportional fitting: rows that add up to 1, and columns to `totals`."""
    totals = totals.clip(0)
    risks = risks.clip(1e-9)
    scale = 1.0 * (totals > 1e-9)
    for _ in range(2000 if len(risks) else 0):
        reached = scale * ((1 / (risks @ scale)) @ risks)
        if np.abs(reached - totals).max() < 1e-8:
            break
        scale *= totals / reached.clip(1e-300)
    return np.asarray(risks * scale / (risks @ scale)[:, None])
