"""Finding the persons behind a rate in the `denominators` table."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from math import inf
from typing import NamedTuple

import pyarrow as pa

from cohortml.estimation.observed import Observed
from cohortml.estimation.strata import ALL, groups
from cohortml.phenotypes.definition import Candidates
from cohortml.records.stratifiers import Stratifiers

# A site with this share of the candidates, unseen for this share of a year, moves a rate.
NOTICEABLE = 0.1
TOO_LOW = "The rate may be too low"
SITE_UNSEEN = (
    f"{TOO_LOW}: a site sent no records for some of this time, and `denominators` is not by site"
)
OTHER_AGES = (
    f"{TOO_LOW}: the definition has age limits, and `denominators` has no age groups to match"
)
Cell = dict[str, str | None]
Stratum = tuple[str, str | None]


class Persons(NamedTuple):
    number: float
    # Why they may include people who could not have become candidates.
    caveat: str | None = None


class Denominators:
    """One kind's rows. Totals and their parts may both be given: nothing is counted twice."""

    def __init__(
        self,
        table: pa.Table,
        kind: str,
        cohort: pa.Table,
        observed: Observed,
        limits: Candidates,
        by: Stratifiers,
    ) -> None:
        self._observed = observed
        self._is_age_limited = limits.has_age_limit and kind == "population"
        self._age_groups, self._groups_fit = _age_groups(
            limits if self._is_age_limited else None, by
        )
        columns = by.of_population
        distinct = cohort.select(columns).group_by(columns).aggregate([])
        # For each stratum, the combinations in which it has a candidate.
        self._occupied: dict[Stratum, list[Cell]] = defaultdict(list)
        for cell in (_cell(row, columns) for row in distinct.to_pylist()):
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
            if row["kind"] == kind and row["age_group"] in (None, *self._age_groups):
                filled = tuple(column for column in columns if row.get(column))
                by_columns = self._rows.setdefault(row["year"], defaultdict(list))
                by_columns[filled].append((_cell(row, columns), row["persons"]))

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
        caveat = next((each.caveat for each in found if each.caveat), None)
        return Persons(sum(each.number for each in found), caveat)

    def _in_year(self, year: int, wanted: Stratum) -> Persons | None:
        @cache
        def share(site: str | None) -> float:
            return self._observed.at(site).share_of(year)

        if not (tables := self._rows.get(year)):
            return None
        listed = {cell["site"] for rows in tables.values() for cell, _ in rows}
        partly_seen = any(share(site) < share(None) - NOTICEABLE for site in self._large_sites)
        partly_seen |= any(not share(site) for site in listed)
        needed = [c for c in self._occupied[wanted] if share(c["site"])]

        def caveat(filled: tuple[str, ...]) -> str | None:
            if self._is_age_limited and not (self._groups_fit and "age_group" in filled):
                return OTHER_AGES
            return SITE_UNSEEN if partly_seen and "site" not in filled else None

        def preference(filled: tuple[str, ...]) -> tuple[int, ...]:
            all_ages = self._is_age_limited and "age_group" not in filled
            return all_ages, partly_seen and "site" not in filled, len(filled)

        for filled in sorted(tables, key=preference):
            rows = [
                (cell, n) for cell, n in tables[filled] if wanted in ((ALL, ALL), *cell.items())
            ]
            # Parts make a total only if every candidate is in one, or one site would pass for all.
            given = {tuple(cell[column] for column in filled) for cell, _ in rows}
            keys = {tuple(cell[column] for column in filled) for cell in needed}
            if rows and all(key in given or "unknown" in key or None in key for key in keys):
                count = sum(persons * share(cell["site"]) for cell, persons in rows)
                return Persons(count, caveat(filled))
        return None


def _age_groups(limits: Candidates | None, by: Stratifiers) -> tuple[list[str], bool]:
    """The groups that hold an age within the limits, and whether they hold no other."""
    least = (limits and limits.min_age) or 0
    beyond = inf if limits is None or limits.max_age is None else limits.max_age + 1
    edges, spans = [*by.age_bands, inf], by.age_spans.items()
    kept = [group for group, (low, high) in spans if low < beyond and high > least]
    return kept, {least, beyond} <= set(edges)


def _cell(row: dict, columns: tuple[str, ...]) -> Cell:
    return {column: row.get(column) and row[column].casefold() for column in columns}
