"""Multinomial logistic regression in which every weight has its own normal prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, sparse, special

from cohortml.phenotypes.model import Floats


@dataclass(frozen=True)
class Features:
    """Named columns, with what is believed of their weights before any label is seen."""

    names: list[str]
    values: sparse.csr_array
    # A row for each column and a column for each class.
    expected: Floats
    # One standard deviation for each column.
    spread: Floats
    # The factor by which each spread widens, each time that held-out patients ask for it.
    stretch: Floats

    @classmethod
    def of(
        cls,
        names: list[str],
        values: object,
        spread: float,
        classes: int | Floats,
        stretch: float = 1.0,
    ) -> Self:
        """`classes` is the expected weights, or just the number of classes when all are 0."""
        expected = np.zeros((len(names), classes)) if isinstance(classes, int) else classes
        matrix = sparse.csr_array(values, dtype=np.float64)
        return cls(
            names, matrix, expected, np.full(len(names), spread), np.full(len(names), stretch)
        )

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> Self:
        return cls(
            [name for part in parts for name in part.names],
            sparse.hstack([part.values for part in parts], format="csr"),
            np.vstack([part.expected for part in parts]),
            np.concatenate([part.spread for part in parts]),
            np.concatenate([part.stretch for part in parts]),
        )


def fit_multinomial(
    values: sparse.csr_array | Floats,
    classes: np.ndarray,
    expected: Floats,
    spread: Floats,
    bias_spread: float,
    weights: Floats | float = 1.0,
) -> tuple[Floats, Floats]:
    """The likeliest weights and biases. Both are finite even for a class with no example."""
    rows, shape = np.arange(len(classes)), (len(spread) + 1, expected.shape[1])
    weights = np.broadcast_to(weights, rows.shape)
    if not len(rows):
        return expected, np.zeros(shape[1])
    prior_scores, transposed = values @ expected, values.T
    # Centred, and scaled by the curvature, so that the optimiser needs few steps.
    centre = transposed @ weights / weights.sum()
    variation = ((values * values).T @ weights - weights.sum() * centre**2).clip(0)
    spreads = np.append(spread, bias_spread)[:, None]
    scale = 1 / np.sqrt(1 + 0.05 * np.append(variation, weights.sum())[:, None] * spreads**2)

    def loss(flat: Floats) -> tuple[float, Floats]:
        deviations = flat.reshape(shape) * scale
        change = deviations * spreads
        scores = prior_scores + values @ change[:-1] + (change[-1] - centre @ change[:-1])
        logs = special.log_softmax(scores, axis=1)
        errors = np.exp(logs)
        errors[rows, classes] -= 1
        errors *= weights[:, None]
        total = errors.sum(axis=0)
        slope = np.vstack([transposed @ errors - np.outer(centre, total), total])
        value = (deviations**2).sum() / 2 - weights @ logs[rows, classes]
        return value, ((slope * spreads + deviations) * scale).ravel()

    start = np.zeros(shape).ravel()
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
    change = best.x.reshape(shape) * scale * spreads
    return expected + change[:-1], change[-1] - centre @ change[:-1]
