"""All that a phenotype's model version holds."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from cohortml.drift.baseline import Baseline
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import CrossFit
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.masking import hide_label_codes
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.registry.state import State


def without_label_codes(phenotype: Phenotype, charts: Charts) -> Charts:
    return charts.rewritten(partial(hide_label_codes, phenotype))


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
