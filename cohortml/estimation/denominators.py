"""Finding the person-time behind a rate in the `denominators` table."""

from collections import defaultdict
from functools import cache
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa

from cohortml.estimation.cases import Cases
from cohortml.estimation.measures import LEAST_OBSERVED, UNOBSERVED, Measure
from cohortml.estimation.strata import groups

NO_DENOMINATOR = "No rate: `denominators` does not cover these years and this stratum"
SITE_UNSEEN = (
    "No rate: a site's records do not cover all of this time, and `denominators` is not by site"
)
OTHER_AGES = (
    "No rate: the definition has age limits, and `denominators` has no age bands that match them"
)
OTHER_PEOPLE = "No rate: the definition has `where`, and `denominators` lacks one of its columns"
# A total serves for sites that were observed unevenly while it is wrong by less than this.
MOST_UNEVEN = 0.05

Columns = tuple[str, ...]
Cell = dict[str, str]


class Denominators:
    """One measure's rows. Totals and their parts may both be given: nothing is counted twice."""

    def __init__(self, table: pa.Table, measure: Measure, cases: Cases) -> None:
        limits, by, cohort = cases.phenotype.candidates, cases.by, cases.cohort
        self._years, self._shares = measure.observed.years, cache(measure.observed.shares)
        self._parts, self._occupied = cache(self._group_rows), cache(self._group_candidates)
        # The values that a row may have, in the columns by which the definition limits people.
        allowed = {column: set(map(_key, values)) for column, values in limits.where.items()}
        self.age_groups, self._ages_fit = list(by.age_spans), True
        if limits.has_age_limit and measure.denominator_kind == "population":
            least, past = limits.min_age or 0, inf if limits.max_age is None else limits.max_age + 1
            spans = by.age_spans.items()
            self.age_groups = [band for band, (low, high) in spans if low < past and high > least]
            self._ages_fit = {least, past} <= {*by.age_bands, inf}
            allowed["age_group"] = set(self.age_groups)
        self._required = set(allowed)

        # By year, then by the columns that are filled in.
        self._rows: dict[int, dict[Columns, list[tuple[Cell, float]]]] = defaultdict(dict)
        rows = [row for row in table.to_pylist() if row["kind"] == measure.denominator_kind]
        self.are_given, listed = bool(rows), set()
        for row in rows:
            cell = {column: _key(row[column]) for column in by.of_population if row.get(column)}
            if all(cell[column] in allowed[column] for column in allowed.keys() & cell.keys()):
                self._rows[row["year"]].setdefault(tuple(cell), []).append((cell, row["persons"]))
                listed.add(cell.get("age_group"))
        # Without a row for all ages, the population is that of the bands that are listed.
        self.has_all_ages = None in listed or not listed
        self.age_groups = [band for band in self.age_groups if band in listed]
        distinct = cohort.group_by(list(by.of_population)).aggregate([]).to_pylist()
        self._candidates = [{column: _key(row[column]) for column in row} for row in distinct]

        # Without rows by site, each site's part of the population is judged by its candidates.
        sites = groups(cohort["site"].take(measure.patients))
        shares = np.array([self._shares(site) for site in sites or [None]])
        sizes = np.array([*map(len, sites.values())] or [1]) / shares.sum(axis=1).clip(1e-9)
        self._mean_share = np.average(shares, axis=0, weights=sizes)
        self._uneven = self._mean_share < (1 - MOST_UNEVEN) * self._shares(None)

    def is_observed(self, year: int, site: str | None) -> bool:
        return bool(self._shares(site)[year - self._years.start] >= LEAST_OBSERVED)

    def persons(self, year: int, wanted: Cell) -> float | str:
        """Persons with these values, in proportion to the days observed; or why there are none."""
        if not self.is_observed(year, wanted.get("site")):
            return UNOBSERVED
        at, tables = year - self._years.start, self._rows.get(year, {})
        by, values = tuple(wanted), tuple(map(_key, wanted.values()))
        silent = any(
            not self._shares(site)[at]
            for filled in tables
            if "site" in filled
            for (site,) in self._parts(year, filled, ("site",))
        )
        reason = NO_DENOMINATOR
        uneven = self._uneven[at] or silent
        for filled in sorted(tables, key=len):
            rows = self._parts(year, filled, by).get(values) if set(by) <= set(filled) else None
            if not rows:
                continue
            # Parts make a total only if every candidate is in one, or one site would pass for all.
            lacking = self._occupied(filled, by)[values] - {tuple(c.values()) for c, _ in rows}
            if "site" in filled:
                lacking = {key for key in lacking if self._shares(key[filled.index("site")])[at]}
            if lacking:
                continue
            if unkeyed := self._required - set(filled) or not self._ages_fit:
                reason = OTHER_AGES if unkeyed in (True, {"age_group"}) else OTHER_PEOPLE
            elif "site" in filled:
                total = sum(persons * self._shares(cell["site"])[at] for cell, persons in rows)
                return float(total) or NO_DENOMINATOR
            elif uneven:
                reason = SITE_UNSEEN
            else:
                return float(sum(n for _, n in rows) * self._mean_share[at]) or NO_DENOMINATOR
        return reason

    def _group_rows(
        self, year: int, filled: Columns, by: Columns
    ) -> dict[Columns, list[tuple[Cell, float]]]:
        parts = defaultdict(list)
        for cell, persons in self._rows[year][filled]:
            parts[tuple(cell[column] for column in by)].append((cell, persons))
        return dict(parts)

    def _group_candidates(self, filled: Columns, by: Columns) -> dict[Columns, set[Columns]]:
        """The combinations of `filled` that have a candidate, for each combination of `by`."""
        parts = defaultdict(set)
        for cell in self._candidates:
            if "unknown" not in (key := tuple(cell[column] for column in filled)):
                parts[tuple(cell[column] for column in by)].add(key)
        return parts


def _key(value: Any) -> str:
    return "unknown" if value is None else str(value).strip().casefold()
