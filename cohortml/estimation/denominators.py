"""Finding the persons behind a rate in the `denominators` table."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from cohortml.estimation.observed import Observed
from cohortml.estimation.strata import ALL, DEMOGRAPHICS, groups

# A site with this share of the candidates, unseen for this share of a year, moves a rate.
NOTICEABLE = 0.1
Cell = dict[str, str | None]
Stratum = tuple[str, str | None]


class Persons(NamedTuple):
    number: float
    # Whether they include the people of a large site for a time in which it sent no records.
    overstated: bool = False


class Denominators:
    """One kind's rows. Totals and their parts may both be given: nothing is counted twice."""

    def __init__(self, table: pa.Table, kind: str, cohort: pa.Table, observed: Observed) -> None:
        self._observed = observed
        distinct = cohort.select(DEMOGRAPHICS).group_by(DEMOGRAPHICS).aggregate([])
        # For each stratum, the combinations in which it has a candidate.
        self._occupied: dict[Stratum, list[Cell]] = defaultdict(list)
        for cell in map(_cell, distinct.to_pylist()):
            for stratum in [(ALL, ALL), *cell.items()]:
                self._occupied[stratum].append(cell)
        self._large_sites = [
            site
            for site, rows in groups(cohort["site"]).items()
            if len(rows) >= NOTICEABLE * len(cohort)
        ]
        # By year, then by the columns that are filled in.
        self._rows: dict[int, dict[tuple[str, ...], list[tuple[Cell, float]]]] = {}
        for row in table.to_pylist():
            if row["kind"] == kind:
                filled = tuple(column for column in DEMOGRAPHICS if row[column])
                by_columns = self._rows.setdefault(row["year"], defaultdict(list))
                by_columns[filled].append((_cell(row), row["persons"]))

    def __bool__(self) -> bool:
        return bool(self._rows)

    def mentions(self, year: int | None, stratifier: str) -> bool:
        """Whether the user gave rows from which they could expect this rate."""
        return any(stratifier in (ALL, *filled) for filled in self._rows.get(year or 0, ()))

    def persons(self, years: Collection[int], stratifier: str, stratum: str) -> Persons | None:
        """The sum over `years`, each by its share that was observed; None if any is lacking."""
        period = self._observed.at(stratum if stratifier == "site" else None)
        wanted = stratifier, stratum.casefold()
        yearly = [self._in_year(year, wanted) for year in years if period.share_of(year)]
        found = [persons for persons in yearly if persons and persons.number]
        if not found or len(found) < len(yearly):
            return None
        return Persons(sum(each.number for each in found), any(each.overstated for each in found))

    def _in_year(self, year: int, wanted: Stratum) -> Persons | None:
        @cache
        def share(site: str | None) -> float:
            return self._observed.at(site).share_of(year)

        if not (tables := self._rows.get(year)):
            return None
        partly_seen = any(share(site) < share(None) - NOTICEABLE for site in self._large_sites)
        needed = [c for c in self._occupied[wanted] if share(c["site"])]
        # Only rows by site can leave out the time in which one was not seen.
        for filled in sorted(tables, key=lambda by: (partly_seen and "site" not in by, len(by))):
            rows = [
                (cell, n) for cell, n in tables[filled] if wanted in ((ALL, ALL), *cell.items())
            ]
            # Parts make a total only if every candidate is in one, or one site would pass for all.
            given = {tuple(cell[column] for column in filled) for cell, _ in rows}
            keys = {tuple(cell[column] for column in filled) for cell in needed}
            if rows and all(key in given or "unknown" in key or None in key for key in keys):
                count = sum(persons * share(cell["site"]) for cell, persons in rows)
                return Persons(count, partly_seen and "site" not in filled)
        return None


def _cell(row: dict) -> Cell:
    return {column: row[column] and row[column].casefold() for column in DEMOGRAPHICS}
