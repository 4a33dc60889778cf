"""All that a phenotype's model version holds."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cohortml.drift.baseline import Baseline
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import CrossFit
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.masking import hide_label_codes
from cohortml.phenotypes.model import Prediction
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.registry.state import State


def without_label_codes(phenotype: Phenotype, charts: Charts) -> Charts:
    return charts.rewritten(partial(hide_label_codes, phenotype))


def left_to_rule(hides_codes: bool, note_counts: ArrayLike) -> NDArray[np.bool_]:
    """Without notes, a model that may not see the codes has nothing to go by."""
    return np.asarray(np.equal(note_counts, 0) & hides_codes)


def or_rule(
    prediction: Prediction, by_rule: NDArray[np.bool_], rule: NDArray[np.intp]
) -> Prediction:
    certain = np.eye(prediction.votes.shape[1])[rule]
    return Prediction(
        np.where(by_rule[:, None], certain, prediction.probabilities),
        np.where(by_rule[:, None], certain, prediction.votes),
    )


@dataclass(frozen=True)
class TrainedModel:
    name: str
    # As they were at training: the features depend on both.
    phenotype: Phenotype
    settings: PhenotypeSettings
    crossfit: CrossFit
    # Whether some labels came from codes, which the model must then never see.
    hides_codes: bool
    baseline: Baseline

    def visible(self, charts: Charts) -> Charts:
        return without_label_codes(self.phenotype, charts) if self.hides_codes else charts

    def to_state(self) -> State:
        return {
            "name": self.name,
            "phenotype": self.phenotype.model_dump(mode="json"),
            "settings": self.settings.model_dump(mode="json"),
            "crossfit": self.crossfit.to_state(),
            "hides_codes": self.hides_codes,
            "baseline": self.baseline.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        phenotype = Phenotype.model_validate(state["phenotype"])
        settings = PhenotypeSettings.model_validate(state["settings"])
        make = partial(make_model, state["name"], phenotype, settings)
        crossfit = CrossFit.from_state(make, state["crossfit"])
        baseline = Baseline.from_state(state["baseline"])
        return cls(state["name"], phenotype, settings, crossfit, state["hides_codes"], baseline)
