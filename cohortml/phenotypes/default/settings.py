"""Where the `default` model draws its lines."""

from typing import Self

from pydantic import Field, model_validator

from cohortml.config.strict import Section


class OperatingPoint(Section):
    """The best F-beta of `label`, or of all classes alike, moved as far as a target needs."""

    label: str | None = None
    # Above 1 favours sensitivity, below 1 PPV.
    beta: float = Field(1.0, ge=0.1, le=10)
    min_ppv: float | None = Field(None, gt=0, lt=1)
    min_sensitivity: float | None = Field(None, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.min_ppv and self.min_sensitivity:
            raise ValueError("one threshold meets one target: give min_ppv or min_sensitivity")
        if (self.min_ppv or self.min_sensitivity) and self.label is None:
            raise ValueError("a target needs `label`, the class that it is for")
        return self
