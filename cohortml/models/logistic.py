"""Logistic regression on what scikit-learn's does not take: probabilities as targets, a penalty
centred on a prior, and weights kept from going negative."""

from typing import TypeAlias

import numpy as np
from scipy import optimize, sparse, special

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
    # Solving in units of each column's curvature takes several times fewer iterations.
    curvature = np.append(weights @ (features * features), weights.sum()) * rate * (1 - rate)
    units = 1 / np.sqrt(curvature + penalty)

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = scaled * units
        logits, departure = apply(coefficients, features), coefficients[:-1] - prior
        errors = weights * (special.expit(logits) - targets)
        loss = weights.sum() * log_loss(logits, targets, weights)
        gradient = np.append(errors @ features + penalty * departure, errors.sum())
        return loss + penalty / 2 * departure @ departure, gradient * units

    if start is None:
        start = np.append(np.zeros(features.shape[1]), special.logit(rate))
    bounds = optimize.Bounds(np.append(least / units[:-1], -np.inf), np.inf)
    found = optimize.minimize(
        loss_and_gradient,
        start / units,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds if np.isfinite(least) else None,
        options={"ftol": 1e-6, "maxiter": 300},
    )
    return found.x * units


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
