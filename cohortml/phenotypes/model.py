"""What every phenotype model takes and gives."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cohortml.phenotypes.charts import Charts, Rows
from cohortml.registry.state import State

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Labels:
    # Indices into the phenotype's classes.
    classes: NDArray[np.intp]
    # How many of the target population each patient stands for. All patients train; those with
    # weight 0, such as a registry's, take no part in calibration or in choosing a threshold.
    weights: Floats

    def take(self, rows: Rows) -> "Labels":
        return Labels(self.classes[rows], self.weights[rows])


@dataclass(frozen=True)
class Prediction:
    """Both arrays have a row per chart and a column per class, and average across fold models."""

    probabilities: Floats
    # The class with the most votes is the label. An operating point, or levels applied in turn,
    # can make that another class than the likeliest.
    votes: Floats

    @property
    def classes(self) -> NDArray[np.intp]:
        classes: NDArray[np.intp] = self.votes.argmax(axis=1)
        return classes


class Classifier(Protocol):
    """Built from a phenotype and its options by `catalogue`, then fitted or loaded."""

    def fit(self, charts: Charts, labels: Labels) -> Self: ...

    def predict(self, charts: Charts) -> Prediction: ...

    def to_state(self) -> State: ...

    def load_state(self, state: State) -> Self: ...
