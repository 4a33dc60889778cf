"""Finding the persons behind a rate in the `denominators` table."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import pyarrow as pa

from cohortml.estimation.strata import ALL, DEMOGRAPHICS


class Denominators:
    """One kind's rows. Totals and their parts may both be given: nothing is counted twice."""

    def __init__(self, table: pa.Table, kind: str, needed: Mapping[str, Collection[str]]) -> None:
        """`needed` has the values that the cohort takes in each column. Parts add up to a total
        only if they include all of these, so that one site's births never pass for everyone's.
        """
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
        """The sum over `years`; None if any is lacking."""
        yearly = [self._in_year(year, stratifier, stratum) for year in years]
        return sum(yearly) if yearly and all(yearly) else None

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
