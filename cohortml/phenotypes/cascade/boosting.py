"""XGBoost on selected counts of codes and code groups.

XGBoost and scikit-learn are imported where they are used: they are slow to load, and a text model
needs this one only for patients without notes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from cohortml.phenotypes.cascade.code_counts import CodeCounts, CodeSets, code_sets
from cohortml.phenotypes.cascade.question import (
    Flags,
    NothingToLearnError,
    Question,
    Verdicts,
    balanced_weights,
    inner_splits,
)
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State

TREES = 100
PARAMETERS = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.1, "max_bin": 32}


@dataclass(frozen=True, repr=False)
class Boosting:
    sets: CodeSets
    names: list[str]
    # In XGBoost's own format.
    trees: bytes

    @classmethod
    def fit(cls, question: Question) -> tuple[Self, Floats]:
        sets, answers = code_sets(question.phenotype), question.answers
        counts, most = CodeCounts.of(question.charts, sets), question.options.code_counts
        held_out = np.empty(len(answers))
        for train, test in inner_splits(answers):
            columns, booster = _select_and_boost(counts.matrix[train], answers[train], most)
            held_out[test] = _margins(booster, counts.matrix[test][:, columns])
        columns, booster = _select_and_boost(counts.matrix, answers, most)
        names = [counts.names[column] for column in columns]
        return cls(sets, names, bytes(booster.save_raw("ubj"))), held_out

    def judge(self, charts: Charts) -> Verdicts:
        scores = _margins(self._booster, CodeCounts.of(charts, self.sets).select(self.names))
        return Verdicts(scores, scores > 0)

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.trees))

    def to_state(self) -> State:
        return {"sets": dict(self.sets), "names": self.names, "trees": self.trees}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(tuple(state["sets"].items()), state["names"], state["trees"])


def _select_and_boost(X: sparse.csr_array, answers: Flags, most: int) -> tuple[np.ndarray, Any]:
    """Keep the columns whose presence says most about the answer, and grow trees on them."""
    import xgboost
    from sklearn.feature_selection import chi2

    shared = np.flatnonzero((X > 0).sum(axis=0) > 1)  # one patient's code teaches nothing
    if not len(shared):
        raise NothingToLearnError
    strengths, _ = chi2(X[:, shared] > 0, answers)
    columns = np.sort(shared[np.argsort(-strengths, kind="stable")[:most]])
    data = xgboost.DMatrix(
        sparse.csr_matrix(X[:, columns]), answers, weight=balanced_weights(answers)
    )
    return columns, xgboost.train(PARAMETERS, data, TREES)


def _margins(booster: Any, X: sparse.csr_array) -> Floats:
    return booster.inplace_predict(sparse.csr_matrix(X), predict_type="margin").astype(np.float64)
