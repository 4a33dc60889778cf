"""The decision function of a fitted SVM or naive Bayes model."""

from typing import NamedTuple

import numpy as np

from cohortml.phenotypes.model import Floats


class DecisionFunction(NamedTuple):
    """Linear in the features or, given `centres`, in their RBF kernel with each centre."""

    weights: np.ndarray
    bias: float
    centres: np.ndarray | None = None
    gamma: float = 0.0

    def scores(self, X: np.ndarray) -> Floats:
        if self.centres is not None:
            X = rbf(X, self.centres, self.gamma)
        return (X @ self.weights.astype(X.dtype)).astype(np.float64) + self.bias


def rbf(X: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    kernel = X @ centres.T
    kernel *= 2
    kernel -= np.einsum("ij,ij->i", X, X)[:, None]
    kernel -= np.einsum("ij,ij->i", centres, centres)
    kernel *= gamma
    return np.exp(kernel, out=kernel)
