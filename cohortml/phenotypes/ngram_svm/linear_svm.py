"""One setting of the grid, fitted: a linear score for each class."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cohortml.phenotypes.charts import Rows
from cohortml.phenotypes.model import Floats
from cohortml.phenotypes.ngram_svm.features import Weighting, rank, scales, weigh
from cohortml.phenotypes.ngram_svm.grid import Setting, fit_svms


class LinearSvm(NamedTuple):
    weighting: Weighting
    scale: Floats
    # N-grams by SVMs.
    coefficients: Floats
    intercepts: Floats

    @classmethod
    def fit(
        cls, counts: sparse.csr_array, classes: Rows, setting: Setting, min_count: int
    ) -> tuple[Rows, Self]:
        """The columns of `counts` that it chose, and the SVM that reads just those."""
        common = np.flatnonzero(counts.sum(axis=0) >= min_count)
        members = np.bincount(classes)
        having = holders(counts, classes, len(members))[:, common]
        columns = common[rank(having, members, setting.ranking)[: setting.size]]
        top = counts[:, columns].toarray()
        scale = scales(top.max(axis=0))
        features = weigh(top, setting.weighting, scale)
        everyone = np.arange(len(classes))
        fitted = fit_svms(features @ features.T, everyone, classes, (setting.cost,))
        duals, intercepts = (np.concatenate(part) for part in zip(*fitted, strict=True))
        return columns, cls(setting.weighting, scale, features.T @ duals.T, intercepts)

    def margins(self, counts: sparse.csr_array) -> Floats:
        features = weigh(counts.toarray(), self.weighting, self.scale)
        return features @ self.coefficients + self.intercepts


def holders(counts: sparse.csr_array, groups: Rows, count: int) -> np.ndarray:
    """Groups by n-grams: how many of the group's documents hold the n-gram."""
    parts = (counts[np.flatnonzero(groups == group)].indices for group in range(count))
    return np.array([np.bincount(part, minlength=counts.shape[1]) for part in parts])
