"""Logistic recalibration of a classifier's scores, with shrunk random effects for subgroups.

A classifier seldom fails by degrees: a new template or code set breaks it from one year on, or at
one site. Normal random effects would smooth such a break away. So each era and each site may also
have an intercept and a slope of its own, as far as its Bayes factor supports them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from cohortml.estimation.classes import Indices
from cohortml.estimation.intervals import Floats, Mask

# Prior SDs on the logit scale. The classifier's own calibration, a slope of 1, is the prior mean.
INTERCEPT_SD, SLOPE_SD = 3.0, 0.7
# An effect's SD is estimated, but few charts cannot show that it is smaller than this.
LEAST_EFFECT_SD, LEAST_YEAR_SD = 0.5, 0.2
# Nor can a dozen charts a year rule out years that differ by this much, so intervals allow for it.
POSSIBLE_YEAR_SD = 0.7
# The prior probability of a break: at any site, in any year, again at a change of coding, and
# again where all candidates' scores shift.
BREAK_PRIOR = 0.3
# Intervals take a break's posterior probability to the power of 1 less this.
TEMPERING = 0.15
# A break with less posterior probability changes nothing.
NEGLIGIBLE = 0.002
MOST_LOGIT = 7.0


class Covariates(NamedTuple):
    """Each array has an entry per candidate, and numbers its values from 0."""

    # In order of time.
    years: Indices
    sites: Indices
    others: Sequence[Indices]
    # For each year: whether it is in another coding era than the year before, wholly or in part.
    new_era: Mask


class Fit(NamedTuple):
    # A row per candidate.
    design: sparse.csr_array
    logits: Floats
    # The coefficients' posterior covariance.
    covariance: Floats
    # What shrinkage adds to their error if years differ by POSSIBLE_YEAR_SD: a column per year.
    year_bias: Floats


def clipped_logit(probabilities: Floats) -> Floats:
    return np.asarray(special.logit(probabilities.clip(0, 1)).clip(-MOST_LOGIT, MOST_LOGIT))


def scale_rows(matrix: sparse.csr_array, by: Floats) -> sparse.csr_array:
    values = matrix.data * np.repeat(by, np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


class Recalibration:
    """`logits` has a column per class, and `truth` a row for each of the reviewed `rows`."""

    def __init__(self, by: Covariates, logits: Floats, rows: Indices, truth: Mask) -> None:
        factors = [by.years, by.sites, *by.others]
        levels = [int(factor.max()) + 1 for factor in factors]
        self._factor = np.repeat(np.arange(len(factors)), levels)
        self._least = np.array([LEAST_YEAR_SD, *[LEAST_EFFECT_SD] * (len(factors) - 1)]) ** 2
        columns = np.column_stack(factors) + np.cumsum([0, *levels[:-1]])
        starts = np.arange(len(logits) + 1) * len(factors)
        self._effects = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts))

        # Blocks of patients, as sums of the effects' columns: everyone, each era, each site.
        later = np.arange(levels[0])[:, None] >= np.arange(1, levels[0])
        eras, sites = np.zeros((len(self._factor), 2 * later.shape[1])), np.eye(len(self._factor))
        eras[: levels[0]] = np.hstack([later, ~later])
        sites = sites[:, (self._factor == 1) & (levels[1] > 1)]
        seen = self._effects[rows]
        in_time, at_sites = (_log_bayes(seen @ b, logits[rows], truth) for b in (eras, sites))
        new_era = np.tile(by.new_era[1:], 2)
        prior = BREAK_PRIOR * (1 / max(len(new_era), 1) + new_era / max(new_era.sum(), 1))
        prior += BREAK_PRIOR * np.tile(_score_shifts(by.years, logits), 2) / 2
        in_time = special.softmax(np.append(np.log(1 - prior.sum()), in_time + np.log(prior)))[1:]
        at_sites = special.expit(at_sites + special.logit(BREAK_PRIOR / levels[1]))
        support = np.concatenate([[1], in_time, at_sites])
        blocks = np.column_stack([self._factor == 0, eras, sites])[:, support > NEGLIGIBLE]
        self._support = support[support > NEGLIGIBLE]
        # A candidate is in dozens of blocks, but in one year and one site. So the design has a
        # slope for each of those, and the basis turns the model's coefficients into the design's.
        self._sloped = self._effects[:, : sum(levels[:2])]
        self._basis = linalg.block_diag(
            np.hstack([np.eye(len(blocks)), blocks]), blocks[: sum(levels[:2])]
        )

    def fit(self, logits: Floats, rows: Indices, truth: Mask) -> Fit:
        """One side's scores, recalibrated on the reviewed `rows`."""
        design = sparse.hstack([self._effects, scale_rows(self._sloped, logits)], format="csr")
        basis = self._basis
        seen, count = design[rows] @ basis, len(self._factor)
        of_blocks = np.outer([INTERCEPT_SD**2, SLOPE_SD**2], self._support).ravel()
        variances = self._least
        coefficients: Floats = np.zeros((1, seen.shape[1]))
        for _ in range(5):
            prior = np.append(variances[self._factor], of_blocks)
            coefficients, covariance, _ = _posterior(
                seen[None], logits[rows], truth, prior, coefficients
            )
            # MacKay's update, with one effect's worth of weight on the least variance.
            informed = 1 - covariance[0].diagonal()[:count] / prior[:count]
            spread = np.bincount(self._factor, coefficients[0, :count] ** 2) + self._least
            updated = np.maximum(spread / (np.bincount(self._factor, informed) + 1), self._least)
            if np.allclose(updated, variances, rtol=0.1):
                break
            variances = updated
        # Few charts can hide a break, so the error is judged as if breaks were somewhat likelier.
        doubt = np.append(0 * self._factor, np.tile(self._support**-TEMPERING - 1, 2)) / prior
        widened = covariance[0] + (covariance[0] * doubt) @ covariance[0]
        years = np.flatnonzero(self._factor == 0)
        unseen = np.sqrt(np.maximum(POSSIBLE_YEAR_SD**2 - prior[years], 0))
        year_bias = covariance[0][:, years] / prior[years] * unseen
        fitted = logits + design @ (basis @ coefficients[0])
        return Fit(design, fitted, basis @ widened @ basis.T, basis @ year_bias)


def _score_shifts(years: Indices, logits: Floats) -> Floats:
    """For each year but the first: the probability that the mean scores change there.

    It needs no label, so it sees a break that the few charts of those years happen to hide.
    """
    size, spread = len(years), logits.var(axis=0).clip(1e-9)
    before = np.cumsum(np.bincount(years))[:-1, None]
    sums = np.column_stack([np.bincount(years, column - column.mean()) for column in logits.T])
    chi_square = np.cumsum(sums, axis=0)[:-1] ** 2 * size / (before * (size - before) * spread)
    # Schwarz's approximation to the Bayes factor, against even odds of no change anywhere.
    log_odds = (chi_square.max(axis=1) - np.log(size)) / 2 - np.log(max(len(before), 1))
    return np.asarray(special.softmax(np.append(0, log_odds))[1:])


def _log_bayes(blocks: Floats, logits: Floats, truth: Mask) -> Floats:
    """For each column of `blocks`: the evidence that any class is calibrated otherwise in it."""
    inside = np.vstack([np.zeros(len(blocks)), blocks.T])
    prior = np.array([INTERCEPT_SD, SLOPE_SD] * 2) ** 2
    factors = []
    for logit, cases in zip(logits.T, truth.T, strict=True):
        design = np.stack(np.broadcast_arrays(1.0, logit, inside, inside * logit), axis=2)
        evidence = _posterior(design, logit, cases, prior)[2]
        factors.append(evidence[1:] - evidence[0])
    return np.asarray(np.logaddexp.reduce(factors, axis=0) - np.log(len(factors)))


def _posterior(
    designs: Floats, offset: Floats, truth: Mask, prior: Floats, start: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Laplace's approximation for a stack of regressions: modes, covariances and log evidence."""

    def log_density(coefficients: Floats) -> Floats:
        logits = offset + np.matvec(designs, coefficients)
        fit = (truth * logits - np.logaddexp(0, logits)).sum(axis=1)
        return np.asarray(fit - (coefficients**2 / prior).sum(axis=1) / 2)

    modes = np.zeros((len(designs), len(prior))) if start is None else start
    density = log_density(modes)
    for _ in range(100):
        risks = special.expit(offset + np.matvec(designs, modes))
        gradient = np.vecmat(truth - risks, designs) - modes / prior
        precision = (designs.mT * (risks * (1 - risks))[:, None]) @ designs + np.diag(1 / prior)
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        if np.vecdot(step, gradient).max() < 1e-6:
            break
        # Newton's step overshoots where a confident classifier is wrong.
        while (worse := (reached := log_density(modes + step)) < density - 1e-9).any():
            step[worse] /= 3
        modes, density = modes + step, reached
    return modes, np.linalg.inv(precision), density - np.linalg.slogdet(precision)[1] / 2
