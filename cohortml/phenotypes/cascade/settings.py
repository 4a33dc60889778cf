"""Settings of the paper's models."""

from typing import Literal

from pydantic import Field, PositiveFloat

from cohortml.config.strict import Section
from cohortml.text.settings import TransformerSettings

Kernel = Literal["linear", "rbf"]


class PaperSettings(Section):
    # How many of the commonest 1-4-grams `svm` and `nb` see.
    ngrams: int = Field(1000, ge=1)
    # The SVM's grid.
    costs: tuple[PositiveFloat, ...] = Field((2.0, 4.0, 6.0, 8.0, 10.0), min_length=1)
    kernels: tuple[Kernel, ...] = Field(("linear", "rbf"), min_length=1)
    # How many counts of codes and code groups `xgboost` keeps.
    code_counts: int = Field(2105, ge=1)
    transformer: TransformerSettings = TransformerSettings()
