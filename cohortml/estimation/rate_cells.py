"""The periods and strata of one measure, each with its cases and its person-time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from cohortml.estimation.cases import Cases
from cohortml.estimation.classes import Indices
from cohortml.estimation.denominators import Denominators
from cohortml.estimation.intervals import Floats
from cohortml.estimation.measures import UNOBSERVED, Measure, counted_years
from cohortml.estimation.settings import EstimateSettings
from cohortml.estimation.standard_populations import standard_persons

PER = 10_000
POOLED_YEARS = 5
# Those who are `unknown` are missing from every other stratum. A count under 20 is no pattern.
MOST_UNASSIGNED, FEWEST_UNASSIGNED = 0.05, 20
UNASSIGNED = "No rate: too many candidates are in this stratifier's `unknown`"


@dataclass
class Cell:
    """One stratum over some years."""

    stratum: int
    years: list[int]
    # The years that it stands for, whether or not each has a rate. None for all of them.
    period: tuple[int, int] | None
    persons: float | None = None
    reason: str | None = None
    # Persons in each age band, if the rate can be standardised.
    by_age: dict[str, float] = field(default_factory=dict)


class RateCells:
    """One measure by one stratifier."""

    def __init__(
        self,
        cases: Cases,
        measure: Measure,
        persons: Denominators,
        settings: EstimateSettings,
        stratifier: str,
        members: dict[str, Indices],
    ) -> None:
        self.cases, self.measure, self._persons = cases, measure, persons
        self.settings, self.stratifier = settings, stratifier
        self._standard = standard_persons(settings.standard_population, cases.by)
        self._bands = [*self._standard, "unknown"]
        bands = (np.digitize(measure.ages, cases.by.age_bands) - 1) % len(self._bands)
        self.names, of_patient = list(members), np.zeros(len(cases.cohort), np.intp)
        for number, rows in enumerate(members.values()):
            of_patient[rows] = number
        stratum = of_patient[measure.patients]
        if stratifier == "age_group":
            self.names, stratum = self._bands, bands
        listed = np.isin(self._bands, [*persons.age_groups, "unknown"]) | persons.has_all_ages
        # A row for each stratum, year and age band. Every figure is a sum of these.
        self._shape = len(self.names), len(measure.observed.years), len(self._bands)
        places = stratum, measure.years - measure.observed.years.start, bands
        self._base = sparse.csr_array(
            (1.0 * listed[bands], (np.ravel_multi_index(places, self._shape), measure.patients)),
            shape=(np.prod(self._shape), len(cases.cohort)),
        )
        many = max(FEWEST_UNASSIGNED, MOST_UNASSIGNED * len(stratum))
        self._unassigned = np.isin(self.names, "unknown")[stratum].sum() >= many
        self._ages_known = (measure.ages < 0).sum() <= MOST_UNASSIGNED * len(stratum)
        present = {*stratum.tolist()} | {
            number
            for number, name in enumerate(self.names)
            if name in members or name in persons.age_groups
        }
        self.cells = [cell for number in sorted(present) for cell in self._periods(number)]

    def _periods(self, stratum: int) -> Iterator[Cell]:
        """Each year, each pooled period, and all years. A pool leaves out years without a rate."""
        counted = counted_years(self.cases.phenotype.candidates, self.measure.observed)
        yearly = [self._year(stratum, year) for year in counted]
        yield from yearly
        usable = [c for c in yearly if c.persons] or [c for c in yearly if c.years]
        starts = sorted({cell.years[0] // POOLED_YEARS * POOLED_YEARS for cell in usable})
        blocks = [(start, start + POOLED_YEARS - 1) for start in starts]
        seen = set()
        for period in (None, *(blocks if self.settings.periods is None else self.settings.periods)):
            parts = [c for c in usable if not period or period[0] <= c.years[0] <= period[1]]
            years = [cell.years[0] for cell in parts]
            if len(years) > 1 and (years[0], years[-1]) not in seen:
                seen.add((years[0], years[-1]))
                bands = parts[0].by_age if all(cell.by_age for cell in parts) else {}
                by_age = {band: sum(cell.by_age[band] for cell in parts) for band in bands}
                persons = sum(cell.persons or 0 for cell in parts) or None
                yield Cell(stratum, years, period, persons, parts[0].reason, by_age)

    def _year(self, stratum: int, year: int) -> Cell:
        keyed = self.stratifier in self.cases.by.of_population
        wanted = {self.stratifier: self.names[stratum]} if keyed else {}
        gap = self.measure.gap(year, wanted.get("site"))
        persons = gap or self._persons.persons(year, wanted)
        if gap or persons == UNOBSERVED:
            return Cell(stratum, [], (year, year), reason=str(persons))
        if isinstance(persons, str) or self._unassigned:
            reason = persons if isinstance(persons, str) else UNASSIGNED
            return Cell(stratum, [year], (year, year), reason=reason)
        by_age = {}
        if (
            self._ages_known
            and self.stratifier != "age_group"
            and self.measure.name != "birth_prevalence"
        ):
            for band in self._persons.age_groups:
                found = self._persons.persons(year, wanted | {"age_group": band})
                by_age[band] = 0.0 if isinstance(found, str) else found
        # The bands must make up the same population as the crude rate's.
        whole = all(by_age.values()) and sum(by_age.values()) > 0.95 * persons
        return Cell(stratum, [year], (year, year), persons, None, by_age if whole else {})

    def weights(self, cells: list[Cell], standardised: bool) -> sparse.csr_array:
        """For each cell, what each candidate adds to its count, or to its standardised rate."""
        columns, values = [np.zeros(0, np.intp)], [np.zeros(0)]
        for cell in cells:
            weights = self.age_weights(cell) if standardised else np.ones(len(self._bands))
            years = np.array(cell.years, np.intp) - self.measure.observed.years.start
            starts = (cell.stratum * self._shape[1] + years) * len(weights)
            columns.append((starts[:, None] + np.arange(len(weights))).ravel())
            values.append(np.tile(weights, len(years)))
        parts = np.concatenate(values), np.concatenate(columns), np.cumsum([*map(len, values)])
        return sparse.csr_array(parts, shape=(len(cells), self._base.shape[0])) @ self._base

    def age_weights(self, cell: Cell) -> Floats:
        """What a case in each age band adds to the standardised rate."""
        weights, total = np.zeros(len(self._bands)), sum(self._standard[b] for b in cell.by_age)
        for band, persons in cell.by_age.items():
            weights[self._bands.index(band)] = PER * self._standard[band] / total / persons
        return weights
