"""Finding the persons behind a rate in the `denominators` table."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from cohortml.estimation.strata import ALL, DEMOGRAPHICS
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.extent import last_day

# A first year that would start so late less often than this was not recorded from its start.
LATE_START = 1e-3


class Period(NamedTuple):
    """The days on which a patient could become a candidate."""

    first: date
    last: date

    def share_of(self, year: int) -> float:
        start, end = date(year, 1, 1), date(year, 12, 31)
        days = (min(end, self.last) - max(start, self.first)).days + 1
        return max(days, 0) / ((end - start).days + 1)


ALWAYS = Period(date.min, date.max)


def observed_period(phenotype: Phenotype, cohort: pa.Table, data_through: date | None) -> Period:
    """The definition's period, as far as the records cover it."""
    limits = phenotype.candidates
    first, last = limits.period_start or date.min, limits.period_end or date.max
    days = Counter(cohort["index_date"].drop_null().to_pylist())
    if data_through:
        # Codes with dates of their own may go on after the last encounter.
        last = min(last, max(data_through, last_day(days) or data_through))
    if days:
        earliest = min(days)
        patients = sum(count for day, count in days.items() if day.year == earliest.year)
        seen, whole = (Period(start, last).share_of(earliest.year) for start in (earliest, first))
        if whole and (seen / whole) ** patients < LATE_START:
            first = earliest
    return Period(first, last)


class Denominators:
    """One kind's rows. Totals and their parts may both be given: nothing is counted twice."""

    def __init__(
        self, table: pa.Table, kind: str, needed: Mapping[str, Collection[str]], period: Period
    ) -> None:
        """`needed` has the values that the cohort takes in each column. Parts add up to a total
        only if they include all of these, so that one site's births never pass for everyone's.
        """
        self._period = period
        self._needed = {column: set(values) - {"unknown"} for column, values in needed.items()}
        # By year, then by the columns that are filled in.
        self._rows: dict[int, dict[tuple[str, ...], list[dict]]] = {}
        for row in table.to_pylist():
            if row["kind"] == kind:
                filled = tuple(column for column in DEMOGRAPHICS if row[column])
                self._rows.setdefault(row["year"], defaultdict(list))[filled].append(row)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def persons(self, years: Collection[int], stratifier: str, stratum: str) -> float | None:
        """The sum over `years`, each by its share in the period; None if any is lacking."""
        yearly = [self._in_year(year, stratifier, stratum) for year in years]
        shares = map(self._period.share_of, years)
        total = sum(persons * share for persons, share in zip(yearly, shares, strict=True))
        return total if total and all(yearly) else None

    def _in_year(self, year: int, stratifier: str, stratum: str) -> float:
        tables = self._rows.get(year, {})
        for filled in sorted(tables, key=len):
            rows = [
                row for row in tables[filled] if stratifier == ALL or row[stratifier] == stratum
            ]
            summed_over = set(filled) - {stratifier}
            if rows and all(self._needed[c] <= {row[c] for row in rows} for c in summed_over):
                return sum(row["persons"] for row in rows)
        return 0.0
