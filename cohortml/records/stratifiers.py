"""The one list of columns by which counts, rates and accuracy are broken down."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

DEMOGRAPHICS = ("site", "sex", "race", "ethnicity", "age_group")


@dataclass(frozen=True)
class Stratifiers:
    # A project's further columns of patients or encounters.
    attributes: tuple[str, ...] = ()
    # The lowest age of each band, in whole years.
    age_bands: tuple[int, ...] = (0, 1, 11, 18, 45, 65)

    @property
    def of_population(self) -> tuple[str, ...]:
        """Those that everyone has, so that they can key a denominator."""
        return (*DEMOGRAPHICS, *self.attributes)

    @property
    def of_counts(self) -> tuple[str, ...]:
        return (*self.of_population, "found_by")

    @property
    def of_accuracy(self) -> tuple[str, ...]:
        return (*self.of_counts, "isolated")

    @property
    def age_groups(self) -> dict[str, int]:
        """Each band's name, such as `<1`, `1-10` or `65+`, and its lowest age."""
        return {_band_name(*ages): ages[0] for ages in self._spans}

    @property
    def age_spans(self) -> dict[str, tuple[int, float]]:
        """Each band's lowest age, and the lowest age that is past it."""
        return {_band_name(*ages): ages for ages in self._spans}

    @property
    def _spans(self) -> Iterable[tuple[int, float]]:
        return [*pairwise(self.age_bands), (self.age_bands[-1], math.inf)]


STANDARD = Stratifiers()


def _band_name(lowest: int, past: float) -> str:
    if past == math.inf:
        return f"{lowest}+"
    if past == lowest + 1:
        return str(lowest) if lowest else "<1"
    return f"{lowest}-{past - 1}"
