"""Gradient-boosted trees over the linear model's features, for the interactions that it misses."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import xgboost
from scipy import sparse, special

from cohortml.outcomes.data.downsampling import NegativeDownsampling
from cohortml.outcomes.data.encounters import Encounters, View
from cohortml.outcomes.data.features import Features
from cohortml.outcomes.data.folds import InnerFolds
from cohortml.registry.state import State

NON_EVENTS_PER_EVENT = 15
LEAST_OCCURRENCES = 10
MOST_COLUMNS = 4000
# Columns offered to each tree.
TRIED = 160
# Rounds between looks at the held-out loss, looks without a gain before stopping, and all rounds.
STRIDE, PATIENCE, MOST_ROUNDS = 10, 2, 500
TREES = {
    "objective": "binary:logistic",
    "learning_rate": 0.1,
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
    # One from each inner fold. Their logits are averaged.
    boosters: list[xgboost.Booster]
    start: float

    @classmethod
    def cross_fit(cls, folds: InnerFolds, view: View, seed: int) -> tuple[Self, np.ndarray]:
        """The folds' trees, and each fold's logits as [fold, encounter]."""
        encounters, known = folds.encounters, folds.known
        features, random = Features.fit(folds.training, view), np.random.default_rng(seed)
        counts = features.joined(features.counts(encounters), encounters)
        start = float(
            special.logit(np.average(folds.targets[0, known], weights=encounters.weights[known]))
        )
        draws = []
        for held, targets in zip(folds.held, folds.targets, strict=True):
            rows = known & ~held
            part = replace(encounters, labels=targets).where(rows)
            downsampling = NegativeDownsampling.of(part, NON_EVENTS_PER_EVENT)
            drawn = downsampling.draw(random)
            draws.append((np.flatnonzero(rows)[drawn], drawn, downsampling))
        columns = _common_columns(counts[draws[0][0]])
        counts = counts[:, columns]
        training = [
            xgboost.DMatrix(
                counts[rows],
                downsampling.targets[drawn],
                weight=downsampling.weights[drawn],
                base_margin=np.full(len(rows), start + downsampling.shift),
            )
            for rows, drawn, downsampling in draws
        ]
        settings = TREES | {"seed": seed, "colsample_bytree": min(TRIED / len(columns), 1)}
        boosters = _boost_together(settings, training, folds, counts, start)
        return cls(features, columns, boosters, start), _logits(boosters, counts, start)

    def logits(self, encounters: Encounters) -> np.ndarray:
        counts = self.features.joined(self.features.counts(encounters), encounters)
        return _logits(self.boosters, counts[:, self.columns], self.start).mean(axis=0)

    def to_state(self) -> State:
        boosters = [booster.save_raw() for booster in self.boosters]
        return vars(self) | {"features": self.features.to_state(), "boosters": boosters}

    @classmethod
    def from_state(cls, state: State) -> Self:
        boosters = [xgboost.Booster(model_file=bytearray(raw)) for raw in state["boosters"]]
        features = Features.from_state(state["features"])
        return cls(features, state["columns"], boosters, state["start"])


def _common_columns(counts: sparse.csr_array) -> np.ndarray:
    occurrences = np.bincount(counts.indices)
    commonest = np.sort(np.argsort(-occurrences, kind="stable")[:MOST_COLUMNS])
    return commonest[occurrences[commonest] >= min(LEAST_OCCURRENCES, occurrences.max())]


def _boost_together(
    settings: dict[str, object],
    training: list[xgboost.DMatrix],
    folds: InnerFolds,
    counts: sparse.csr_array,
    start: float,
) -> list[xgboost.Booster]:
    """All folds stop at one round. Each stopping at its own best would flatter its logits."""
    checked = folds.held & folds.known
    held_out = [_matrix(counts[rows], start) for rows in checked]
    boosters = [xgboost.Booster(settings, pair) for pair in zip(training, held_out, strict=True)]
    logits, least, best = np.zeros(checked.shape), np.inf, 0
    for rounds in range(STRIDE, MOST_ROUNDS + 1, STRIDE):
        for fold, booster in enumerate(boosters):
            for round_ in range(rounds - STRIDE, rounds):
                booster.update(training[fold], round_)
            logits[fold, checked[fold]] = booster.predict(held_out[fold], output_margin=True)
        if (loss := folds.loss(logits)) < least:
            least, best = loss, rounds
        elif rounds - best >= PATIENCE * STRIDE:
            break
    return [booster[:best] for booster in boosters]


def _matrix(counts: sparse.csr_array, start: float) -> xgboost.DMatrix:
    return xgboost.DMatrix(counts, base_margin=np.full(counts.shape[0], start))


def _logits(boosters: list[xgboost.Booster], counts: sparse.csr_array, start: float) -> np.ndarray:
    matrix = _matrix(counts, start)
    return np.array([booster.predict(matrix, output_margin=True) for booster in boosters])
