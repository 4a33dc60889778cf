"""What the binary classifiers of a cascade's levels have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cohortml.phenotypes.cascade.settings import PaperSettings
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.definition import Level, Phenotype
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State

Flags = NDArray[np.bool_]

# Patients needed on each side, so that every inner training set has both.
FEWEST = 2


@dataclass(frozen=True)
class TrainingSet:
    """Training charts, and for each whether its class is on the level's positive side."""

    phenotype: Phenotype
    level: Level
    options: PaperSettings
    charts: Charts
    y: Flags


class Predictions(NamedTuple):
    # Higher for yes, on the model's own scale.
    scores: Floats
    yes: Flags


class NothingToLearnError(Exception):
    """The training charts give this kind of model no features."""


class BinaryClassifier(Protocol):
    @classmethod
    def fit(cls, training: TrainingSet) -> tuple[Self, Floats]:
        """The model, and each chart's score from a fit that left it out (NaN if none did)."""

    def predict(self, charts: Charts) -> Predictions: ...

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...


def inner_splits(y: Flags, folds: int = 3) -> Iterator[tuple[Rows, Rows]]:
    """Stratified (training, held-out) rows. Unlike scikit-learn's, fine with a very rare side."""
    shuffled = np.random.default_rng(0).permutation(len(y))
    dealt = shuffled[np.argsort(y[shuffled], kind="stable")]
    for fold in range(min(folds, len(y))):
        yield np.setdiff1d(dealt, dealt[fold::folds]), np.sort(dealt[fold::folds])


def balanced_weights(y: Flags) -> Floats:
    """Weights that average 1 and give each side half of the total."""
    return 0.5 / np.where(y, y.mean(), 1 - y.mean())
