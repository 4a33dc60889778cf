"""Penalised logistic regression, binary or multinomial, with what scikit-learn's does not take:
probabilities as targets, a normal prior for each coefficient, and a lower bound."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import optimize, sparse, special
from threadpoolctl import ThreadpoolController

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def log_loss(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(np.logaddexp(0, logits) - targets * logits, weights=weights))


def apply(coefficients: np.ndarray, features: Matrix) -> np.ndarray:
    return features @ coefficients[:-1] + coefficients[-1]


def fit_logistic(
    features: Matrix,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: float,
    *,
    prior: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
    least: float = -np.inf,
) -> np.ndarray:
    """A coefficient for each column, then the intercept. `penalty` is scikit-learn's 1 / C."""
    rate = np.average(targets, weights=weights)
    curvature = np.append(weights @ (features * features), weights.sum()) * rate * (1 - rate)
    zeros = np.zeros(features.shape[1])
    start = np.append(zeros, special.logit(rate)) if start is None else start
    means, precision = np.append(zeros + prior, 0), np.append(zeros + penalty, 0)
    problem = _Problem(features, targets[:, None], weights, means[:, None], precision, zeros)
    return problem.solve(start[:, None], curvature + penalty, least, ftol=1e-6, maxiter=300)[:, 0]


def fit_multinomial(
    features: Matrix,
    classes: np.ndarray,
    prior_mean: np.ndarray,
    prior_sd: np.ndarray,
    intercept_sd: float,
    weights: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients by column and class, and intercepts: finite even for a class with no example."""
    weights, count = np.broadcast_to(weights, len(classes)), prior_mean.shape[1]
    if not len(classes):
        return prior_mean, np.zeros(count)
    centre = weights @ features / weights.sum()
    variation = (weights @ (features * features) - weights.sum() * centre**2).clip(0)
    means = np.vstack([prior_mean, np.zeros(count)])
    precision = np.append(prior_sd, intercept_sd) ** -2.0
    curvature = precision + 0.05 * np.append(variation, weights.sum())
    problem = _Problem(features, np.eye(count)[classes], weights, means, precision, centre)
    found = problem.solve(means, curvature, ftol=1e-5)
    return found[:-1], found[-1]


class _Problem(NamedTuple):
    features: Matrix
    # A column for each class or, in a binary regression, for the positive class alone.
    targets: np.ndarray
    weights: np.ndarray
    # Of the prior: a row for each feature, then the intercept's, which holds at `centre`.
    means: np.ndarray
    precision: np.ndarray
    centre: np.ndarray

    # L-BFGS's many small products would each wait for other threads, and long on a busy machine.
    @ThreadpoolController().wrap(limits=1, user_api="blas")
    def solve(
        self, start: np.ndarray, curvature: np.ndarray, least: float = -np.inf, **options: float
    ) -> np.ndarray:
        """The posterior mode. In units of `curvature`, L-BFGS takes several times fewer steps."""
        features, targets, weights, means, precision, centre = self
        units, transposed = curvature[:, None] ** -0.5, features.T

        def uncentred(found: np.ndarray) -> np.ndarray:
            return np.vstack([found[:-1], found[-1] - centre @ (found - means)[:-1]])

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            found = scaled.reshape(means.shape) * units
            logits, departure = apply(uncentred(found), features), found - means
            if targets.shape[1] == 1:
                fitted, losses = special.expit(logits), np.logaddexp(0, logits) - targets * logits
            else:
                logs = special.log_softmax(logits, axis=1)
                fitted, losses = np.exp(logs), -targets * logs
            errors, pull = weights[:, None] * (fitted - targets), precision[:, None] * departure
            total = errors.sum(axis=0)
            gradient = np.vstack([transposed @ errors - np.outer(centre, total), total]) + pull
            return (weights @ losses).sum() + (pull * departure).sum() / 2, np.ravel(
                gradient * units
            )

        lowest = np.vstack([np.full_like(means[:-1], least), np.full_like(means[-1], -np.inf)])
        best = optimize.minimize(  # type: ignore[call-overload]
            loss_and_gradient,
            np.ravel(start / units),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(np.ravel(lowest / units), np.inf)
            if np.isfinite(least)
            else None,
            options=options,
        )
        return uncentred(best.x.reshape(means.shape) * units)


def fit_tuned(
    training: tuple[Matrix, np.ndarray, np.ndarray],
    validation: tuple[Matrix, np.ndarray, np.ndarray],
    strongest: float,
) -> tuple[np.ndarray, float]:
    """Halves the penalty while the validation loss falls. Returns the coefficients and penalty."""
    best, least_loss, chosen = None, np.inf, strongest
    for penalty in strongest / 2.0 ** np.arange(12):
        coefficients = fit_logistic(*training, penalty, start=best)
        loss = log_loss(apply(coefficients, validation[0]), *validation[1:])
        if loss >= least_loss:
            break
        best, least_loss, chosen = coefficients, loss, penalty
    assert best is not None
    return best, chosen
