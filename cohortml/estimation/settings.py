from typing import Literal

from pydantic import Field, field_validator

from cohortml.config.strict import Section
from cohortml.records.stratifiers import STANDARD


class EstimateSettings(Section):
    # The lowest age of each band, in whole years. `denominators` must use the same bands.
    age_bands: tuple[int, ...] = STANDARD.age_bands
    # A first code counts as incident only after its site has sent records for this long.
    washout_days: int = Field(365, ge=0, le=36_500)
    # Birth prevalence counts the cases that were found before this birthday.
    diagnosed_by_age: int = Field(1, ge=1, le=100)
    standard_population: Literal["us2000", "who2000", "esp2013"] = "us2000"
    # The first and last year of each pooled period. By default 2015-2019, 2020-2024 and so on.
    periods: tuple[tuple[int, int], ...] | None = None

    @field_validator("age_bands")
    @classmethod
    def _check_bands(cls, bands: tuple[int, ...]) -> tuple[int, ...]:
        if bands[:1] != (0,) or list(bands) != sorted(set(bands)) or bands[-1] > 100:
            raise ValueError("list each band's lowest age, from 0 up to 100 at most: [0, 18, 65]")
        return bands

    @field_validator("periods")
    @classmethod
    def _check_periods(cls, periods: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
        if any(first > last for first, last in periods or ()):
            raise ValueError("give each period's first year, then its last: [[2016, 2020]]")
        return periods
