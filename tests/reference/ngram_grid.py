"""The paper's grid as one would write it with scikit-learn, from a table of n-gram counts."""

from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.special import entr
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC


def entropy(counts):
    return entr(counts / np.maximum(counts.sum(axis=0), 1)).sum(axis=0)


def merits(present, y, ranking):
    if ranking == "pearson":
        x = present - present.mean(axis=0)
        targets = [(y == label) - np.mean(y == label) for label in np.unique(y)]
        norms = np.sqrt(np.einsum("ij,ij->j", x, x)).clip(min=1e-300)
        return np.max([abs(t @ x) / np.linalg.norm(t) / norms for t in targets], axis=0)
    having = np.array([present[y == label].sum(axis=0) for label in np.unique(y)])
    lacking = np.bincount(y)[:, None] - having
    share = having.sum(axis=0) / len(y)
    gain = entropy(np.bincount(y)) - share * entropy(having) - (1 - share) * entropy(lacking)
    split = entr(share) + entr(1 - share)
    return gain if ranking == "information_gain" else gain / np.where(split > 0, split, np.inf)


class TopNgrams(TransformerMixin, BaseEstimator):
    def __init__(self, ranking="pearson", weighting="presence", size=32, min_count=9):
        self.ranking, self.weighting, self.size = ranking, weighting, size
        self.min_count = min_count

    def fit(self, X, y):
        common = np.flatnonzero(X.sum(axis=0) >= self.min_count)
        merit = merits((X > 0)[:, common], y, self.ranking).round(10)
        self.columns_ = common[np.argsort(-merit, kind="stable")[: self.size]]
        self.divisors_ = 2.0 ** np.ceil(np.log2(X[:, self.columns_].max(axis=0)))
        return self

    def transform(self, X):
        X = X[:, self.columns_]
        return (X > 0) * 1.0 if self.weighting == "presence" else X / self.divisors_


def plain_pipeline(classes, **options):
    svm = SVC(kernel="linear", shrinking=False)
    svm = svm if classes == 2 else OneVsRestClassifier(svm)
    return Pipeline([("ngrams", TopNgrams(**options)), ("svm", svm)])


def plain_scores(counts, classes, grid):
    """Macro F1 by ranking, weighting, size, cost and fold.

    A search for each row of costs: one search over the whole grid is several times slower.
    """
    count, rows = classes.max() + 1, []
    costs = {"svm__C" if count == 2 else "svm__estimator__C": grid.costs}
    for ranking, weighting, size in product(grid.rankings, grid.weightings, grid.sizes):
        options = {"ranking": ranking, "weighting": weighting, "size": size}
        pipeline = plain_pipeline(count, min_count=grid.min_count, **options)
        search = GridSearchCV(pipeline, costs, scoring="f1_macro", cv=grid.folds, refit=False)
        results = search.fit(counts, classes).cv_results_
        rows.append(
            np.transpose([results[f"split{fold}_test_score"] for fold in range(grid.folds)])
        )
    return np.reshape(rows, (*grid.shape, grid.folds))


def precomputed_scores(counts, classes, grid, jobs=1):
    """The same for two classes, as a careful user would write it: one ranking for each fold, one
    growing Gram matrix for all costs, no refit once the n-grams run out, and no input checks."""

    def fold(training, held):
        scores, y, truth = np.empty(grid.shape), classes[training], classes[held]
        for r, ranking in enumerate(grid.rankings):
            top = TopNgrams(ranking, size=grid.sizes[-1], min_count=grid.min_count)
            top.fit(counts[training], y)
            for w, weighting in enumerate(grid.weightings):
                X, gram, used = top.set_params(weighting=weighting).transform(counts), 0, 0
                for n, size in enumerate(grid.sizes):
                    added, used = X[:, used:size], size
                    if added.size:
                        gram = gram + added @ added[training].T
                        row = [
                            f1(cost, gram[training], y, gram[held], truth) for cost in grid.costs
                        ]
                    scores[r, w, n] = row
        return scores

    def f1(cost, within, y, across, truth):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            said = SVC(kernel="precomputed", C=cost, shrinking=False).fit(within, y).predict(across)
        right = np.bincount(truth[said == truth], minlength=2)
        return np.mean(2 * right / np.bincount(np.r_[truth, said]))

    splits = StratifiedKFold(grid.folds).split(counts, classes)
    return np.stack(Parallel(jobs)(delayed(fold)(*split) for split in splits), axis=-1)
