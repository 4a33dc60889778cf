"""XGBoost on selected counts of codes and code groups.

XGBoost is imported where it is used: a text model needs it only for patients without notes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_selection import chi2

from cohortml.phenotypes.cascade.binary import (
    Flags,
    NothingToLearnError,
    Predictions,
    TrainingSet,
    balanced_weights,
    inner_splits,
)
from cohortml.phenotypes.cascade.code_counts import CodeCounts, CodeSets, code_sets
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State

TREES = 100
PARAMETERS = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.1, "max_bin": 32}
# The trees are so small that threads would mostly wait for each other, and long on a busy machine.
ONE_THREAD = {"nthread": 1}


@dataclass(frozen=True, repr=False)
class Boosting:
    sets: CodeSets
    names: list[str]
    # In XGBoost's own format.
    trees: bytes

    @classmethod
    def fit(cls, training: TrainingSet) -> tuple[Self, Floats]:
        sets, y = code_sets(training.phenotype), training.y
        counts, most = CodeCounts.of(training.charts, sets), training.options.code_counts
        held_out = np.empty(len(y))
        for train, test in inner_splits(y):
            columns, booster = _select_and_boost(counts.matrix[train], y[train], most)
            held_out[test] = _margins(booster, counts.matrix[test][:, columns])
        columns, booster = _select_and_boost(counts.matrix, y, most)
        names = [counts.names[column] for column in columns]
        return cls(sets, names, bytes(booster.save_raw("ubj"))), held_out

    def predict(self, charts: Charts) -> Predictions:
        scores = _margins(self._booster, CodeCounts.of(charts, self.sets).select(self.names))
        return Predictions(scores, scores > 0)

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster(ONE_THREAD, model_file=bytearray(self.trees))

    def to_state(self) -> State:
        return {"sets": dict(self.sets), "names": self.names, "trees": self.trees}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(tuple(state["sets"].items()), state["names"], state["trees"])


def _select_and_boost(X: sparse.csr_array, y: Flags, most: int) -> tuple[np.ndarray, Any]:
    """Keep the columns whose presence says most about the answer, and grow trees on them."""
    import xgboost

    shared = np.flatnonzero((X > 0).sum(axis=0) > 1)  # one patient's code cannot generalise
    if not len(shared):
        raise NothingToLearnError
    strengths, _ = chi2(X[:, shared] > 0, y)
    columns = np.sort(shared[np.argsort(-strengths, kind="stable")[:most]])
    data = xgboost.DMatrix(
        sparse.csr_matrix(X[:, columns]), y, weight=balanced_weights(y), nthread=1
    )
    return columns, xgboost.train(PARAMETERS | ONE_THREAD, data, TREES)


def _margins(booster: Any, X: sparse.csr_array) -> Floats:
    return booster.inplace_predict(sparse.csr_matrix(X), predict_type="margin").astype(np.float64)
