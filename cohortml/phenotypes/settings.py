"""A `[phenotype.NAME]` table of cohortml.toml."""

from typing import Literal

from pydantic import Field

from cohortml.config.strict import Section
from cohortml.phenotypes.cascade.settings import PaperSettings
from cohortml.phenotypes.default.settings import OperatingPoint


class PhenotypeSettings(Section):
    # What `train` fits when the call names no model, and what `run` fits first.
    model: str = "default"
    # Overrules the definition's source of labels.
    labels: Literal["review", "codes", "both"] | None = None
    # Codes can label every candidate, far more than a model needs or the driver should hold.
    max_code_labels: int = Field(2000, ge=100)
    min_labels: int = Field(30, ge=10)
    # Whether charts on which the reviewer and the model differ are read again.
    second_reading: bool = True
    seed: int = Field(0, ge=0)
    operating_point: OperatingPoint = OperatingPoint()
    paper: PaperSettings = PaperSettings()
