"""The SVM's grid search. One Gram matrix for each kernel serves every cost and inner fold."""

import numpy as np
from sklearn import config_context
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from cohortml.phenotypes.cascade.binary import FEWEST, Flags, inner_splits
from cohortml.phenotypes.cascade.decision_function import DecisionFunction, rbf
from cohortml.phenotypes.cascade.settings import PaperSettings
from cohortml.phenotypes.charts import Rows
from cohortml.phenotypes.model import Floats

# A Gram matrix grows as the square of its patients: this many take 128 MB.
MOST_SEARCHED = 4000


@config_context(assume_finite=True)
def search(X: np.ndarray, y: Flags, options: PaperSettings) -> tuple[DecisionFunction, Floats]:
    """The SVM with the best inner macro F1, refitted on all rows, and its held-out scores."""
    gamma = 1 / (X.shape[1] * (float(X.var(dtype=np.float64)) or 1))  # scikit-learn's "scale"
    rows = _sample(y)
    sample, sampled = X[rows].astype(np.float64), y[rows]
    grams = {
        kernel: rbf(sample, sample, gamma) if kernel == "rbf" else sample @ sample.T
        for kernel in options.kernels
    }
    trials = {
        (kernel, cost): scores
        for kernel, gram in grams.items()
        for cost, scores in zip(options.costs, _held_out(gram, sampled, options.costs), strict=True)
    }
    kernel, cost = max(trials, key=lambda key: f1_score(sampled, trials[key] > 0, average="macro"))
    if len(rows) == len(X):
        svm = _svm("precomputed", cost).fit(grams[kernel], y)
    else:
        svm = _svm(kernel, cost).set_params(gamma=gamma).fit(X, y)
    held_out = np.full(len(X), np.nan)
    held_out[rows] = trials[kernel, cost]
    weights, bias, centres = svm.dual_coef_[0], float(svm.intercept_[0]), X[svm.support_]
    if kernel == "linear":
        return DecisionFunction(weights @ centres, bias), held_out
    return DecisionFunction(weights, bias, centres, gamma), held_out


def _svm(kernel: str, cost: float) -> SVC:
    return SVC(kernel=kernel, C=cost, class_weight="balanced")


def _held_out(gram: np.ndarray, y: Flags, costs: tuple[float, ...]) -> Floats:
    scores = np.empty((len(costs), len(y)))
    for train, test in inner_splits(y):
        within, across = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
        for row, cost in zip(scores, costs, strict=True):
            svm = _svm("precomputed", cost).fit(within, y[train])
            row[test] = across[:, svm.support_] @ svm.dual_coef_[0] + svm.intercept_
    return scores


def _sample(y: Flags) -> Rows:
    """All rows or, when they are too many, the same share of each side."""
    share, rng = min(1, MOST_SEARCHED / len(y)), np.random.default_rng(0)
    sides = [rng.permutation(np.flatnonzero(y == side)) for side in (False, True)]
    return np.sort(np.concatenate([own[: max(FEWEST, int(share * len(own)))] for own in sides]))
