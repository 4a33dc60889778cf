"""Gradient-boosted trees over the linear model's features, for the interactions that it misses."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import xgboost
from scipy import special

from cohortml.outcomes.data.downsampling import NegativeDownsampling
from cohortml.outcomes.data.encounters import Encounters, Split, View
from cohortml.outcomes.data.features import Features
from cohortml.registry.state import State

NON_EVENTS_PER_EVENT = 15
LEAST_OCCURRENCES = 10
# Columns offered to each tree.
TRIED = 160
TREES = {
    "objective": "binary:logistic",
    "learning_rate": 0.05,
    "max_depth": 10,
    "max_bin": 16,
    "min_child_weight": 0.2,
    "reg_lambda": 10,
    "subsample": 0.8,
}


@dataclass(frozen=True)
class BoostedTrees:
    kind: ClassVar[str] = "boosted"
    features: Features
    columns: np.ndarray
    trees: xgboost.Booster
    start: float

    @classmethod
    def fit(cls, split: Split, view: View, seed: int) -> Self:
        training, validation = split.training, split.validation
        features = Features.fit(training, view)
        downsampling = NegativeDownsampling.of(training, NON_EVENTS_PER_EVENT)
        rows = downsampling.draw(np.random.default_rng(seed))
        counts = features.joined(training)[rows]
        occurrences = np.bincount(counts.indices)
        columns = np.flatnonzero(occurrences >= min(LEAST_OCCURRENCES, occurrences.max()))
        start = float(special.logit(np.average(training.labels, weights=training.weights)))
        drawn = xgboost.DMatrix(
            counts[:, columns],
            downsampling.targets[rows],
            weight=downsampling.weights[rows],
            base_margin=np.full(len(rows), start + downsampling.shift),
        )
        checked = _matrix(features, columns, start, validation)
        checked.set_info(label=validation.labels, weight=validation.weights)
        trees = xgboost.train(
            TREES | {"seed": seed, "colsample_bytree": np.clip(TRIED / len(columns), 0.05, 1)},
            drawn,
            num_boost_round=1000,
            evals=[(checked, "validation")],
            early_stopping_rounds=50,
            verbose_eval=False,
        )
        return cls(features, columns, trees[: trees.best_iteration + 1], start)

    def logits(self, encounters: Encounters) -> np.ndarray:
        matrix = _matrix(self.features, self.columns, self.start, encounters)
        return self.trees.predict(matrix, output_margin=True)

    def to_state(self) -> State:
        return vars(self) | {"features": self.features.to_state(), "trees": self.trees.save_raw()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        trees = xgboost.Booster(model_file=bytearray(state["trees"]))
        return cls(Features.from_state(state["features"]), state["columns"], trees, state["start"])


def _matrix(
    features: Features, columns: np.ndarray, start: float, encounters: Encounters
) -> xgboost.DMatrix:
    counts = features.joined(encounters)[:, columns]
    return xgboost.DMatrix(counts, base_margin=np.full(len(encounters), start))
