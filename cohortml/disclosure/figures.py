"""One phenotype's counts as a release shows them."""

from collections.abc import Iterator

from cohortml.disclosure.audit import choose_shown
from cohortml.disclosure.cells import Cell, cells_of
from cohortml.disclosure.rounding import Count, Rounding
from cohortml.phenotypes.definition import Phenotype
from cohortml.report.results import Row, Tables, first


class Figures:
    """`tables` and `before`, the release before, hold the rows about `phenotype` alone."""

    def __init__(
        self,
        phenotype: Phenotype,
        tables: Tables,
        rounding: Rounding,
        before: Tables,
        rounding_before: Rounding,
    ) -> None:
        self.phenotype, self.tables, self.rounding = phenotype, tables, rounding
        self._true = dict(self._cells(tables))
        self._shown = choose_shown(
            phenotype, self._true, rounding, dict(self._cells(before)), rounding_before
        )

    def count(self, true: int, cell: Cell | None = None) -> Count:
        """A count that is `cell`'s is shown as that is everywhere else."""
        if cell is not None and self._true.get(cell) == true:
            return Count(true, self._shown[cell])
        return Count(true, self.rounding.show(true))

    def counts(self, table: str, row: Row) -> dict[str, Count]:
        """By column, the row's counts that take part in sums."""
        cells = cells_of(table, row, self.phenotype, _reference(self.tables))
        return {column: self.count(row[column], cell) for column, cell in cells.items()}

    def _cells(self, tables: Tables) -> Iterator[tuple[Cell, int]]:
        reference = _reference(tables)
        for table, rows in tables.items():
            for row in rows:
                for column, cell in cells_of(table, row, self.phenotype, reference).items():
                    yield cell, row[column]


def _reference(tables: Tables) -> str:
    return first(tables.get("ppv_report", [])).get("reference", "review")


def shown(counts: dict[str, Count]) -> Row:
    return {column: count.shown for column, count in counts.items()}
