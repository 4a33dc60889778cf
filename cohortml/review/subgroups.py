"""The candidates that `review draw --where COLUMN=VALUE` names."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.config.strict import suggestion
from cohortml.estimation.intervals import Mask
from cohortml.runtime.errors import SettingsError

YEARS = ("year", "birth_year")
_SPAN = re.compile(r"(\d{4})(?:\s*[-–]\s*(\d{4}))?")


class Subgroup:
    """A patient must match every column named, and any of the values given for it."""

    def __init__(self, conditions: Sequence[str], columns: Sequence[str]) -> None:
        self._values: dict[str, list[str]] = defaultdict(list)
        known = [*YEARS, *columns]
        for condition in conditions:
            column, _, value = (part.strip() for part in condition.partition("="))
            if not value:
                raise SettingsError("--where takes COLUMN=VALUE, as in --where year=2020.")
            if (column := column.lower()) not in known:
                raise SettingsError(f"--where: no column '{column}': {suggestion(column, known)}")
            if column in YEARS and not _SPAN.fullmatch(value):
                raise SettingsError(f"--where {column} takes a year, or a span such as 2015-2019.")
            self._values[column].append(value)

    def __str__(self) -> str:
        return ", ".join(f"{name}={' or '.join(values)}" for name, values in self._values.items())

    def members(self, candidates: pa.Table) -> Mask:
        within = np.ones(len(candidates), bool)
        for column, values in self._values.items():
            cells = pc.year(candidates["index_date"]) if column == "year" else candidates[column]
            cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast(pa.string())))
            matches = [
                np.asarray(pc.is_in(cells, pa.array(_spellings(column, v), pa.string())))
                for v in values
            ]
            for value, match in zip(values, matches, strict=True):
                if not match.any():
                    raise SettingsError(
                        f"--where: no candidate has {column}={value}. Write a value as the "
                        "warehouse's `cohort` has it."
                    )
            within &= np.any(matches, axis=0)
        if not within.any():
            raise SettingsError(f"--where: no candidate has all of {self}.")
        return within


def _spellings(column: str, value: str) -> list[str]:
    if column in YEARS and (span := _SPAN.fullmatch(value)):
        return [str(year) for year in range(int(span[1]), int(span[2] or span[1]) + 1)]
    return [value.lower()]
