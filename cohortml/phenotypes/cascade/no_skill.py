"""The baseline that reads nothing."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from cohortml.phenotypes.cascade.binary import Predictions, TrainingSet
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import patient_keys
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State


@dataclass(frozen=True)
class NoSkill:
    """Says yes at random, as often as its training labels did, and gives all the same score."""

    rate: float
    salt: str

    @classmethod
    def fit(cls, training: TrainingSet) -> tuple[Self, Floats]:
        rate = float(training.y.mean())
        return cls(rate, training.level.name), np.zeros(len(training.y))

    def predict(self, charts: Charts) -> Predictions:
        # Drawn from the id, so that a patient's label does not depend on the batch.
        keys = patient_keys(charts.patients["patient_id"].to_pylist(), self.salt)
        return Predictions(np.zeros(len(keys)), keys / 2.0**64 < self.rate)

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)
