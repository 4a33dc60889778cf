"""Which patients each released count is of, and so which counts add up to which.

A count that appears in several tables is one cell, and is rounded once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, product
from typing import NamedTuple

from cohortml.phenotypes.definition import Phenotype
from cohortml.report.results import Row

COHORT = "cohort"
# The charts of the probability samples, who are part of the cohort.
SAMPLE = "sample"
_OTHER_LABELS = "other labels"


class Cell(NamedTuple):
    """The patients of a population who have, for each attribute, one of its values."""

    population: str
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def having(self, attribute: str, *values: str) -> "Cell":
        if attribute == "all":
            return self
        where = dict(self.where) | {attribute: tuple(sorted(values))}
        return Cell(self.population, tuple(sorted(where.items())))


def cells_of(table: str, row: Row, phenotype: Phenotype, reference: str) -> dict[str, Cell]:
    """The cell of each of the row's columns that takes part in a sum.

    The row may be from the release before, and so of a class that has since been renamed.
    """
    if "label" in row and row["label"] not in phenotype.sides:
        return {}
    sample = SAMPLE if reference == "review" else "labelled by codes"
    if table == "case_counts":
        cell = Cell(COHORT).having(_stratifier(row), row["stratum"])
        if row["year"] is not None:
            cell = cell.having(f"{row['year_basis']}_year", str(row["year"]))
        side = phenotype.sides[row["label"]]
        return {
            "candidates": cell,
            "coded": cell.having("coded", *side),
            "classified": cell.having("classified", *side),
            "reviewed": cell._replace(population=SAMPLE),
            "confirmed": cell._replace(population=SAMPLE).having("label", *side),
        }
    if table == "cohort_characteristics" and row["compared_by"] != "origin":
        cell = Cell(COHORT).having(row["compared_by"], row["group_name"])
        if row["variable"] == "age":
            return {}
        return {"n": cell if row["level"] == "all" else cell.having(row["variable"], row["level"])}
    if table == "ppv_report":
        cell = Cell(_OTHER_LABELS if row["stratifier"] == "origin" else sample)
        cell = cell.having(row["stratifier"], row["stratum"])
        yes = phenotype.sides[row["label"]]
        no = [name for name in phenotype.classes if name not in yes]
        pairs = {"tp": (yes, yes), "fp": (no, yes), "fn": (yes, no), "tn": (no, no)}
        return {"n": cell} | {
            column: cell.having("label", *truth).having(_caller(row), *call)
            for column, (truth, call) in pairs.items()
        }
    if table == "confusion_matrix":
        cell = Cell(sample if row["basis"] == "sample" else _OTHER_LABELS)
        cell = cell.having("label", row["true_label"])
        return {"n": cell.having(_caller(row), row["predicted_label"])}
    return {}


def _stratifier(row: Row) -> str:
    return row["stratifier"].removeprefix("births").removeprefix("_") or "all"


def _caller(row: Row) -> str:
    return "coded" if row["model"] == "codes" else "classified"


def sums(cells: Collection[Cell], phenotype: Phenotype) -> Iterator[tuple[Cell, list[Cell]]]:
    """Each total with its parts, through the cells that lie between but are not released."""
    values: dict[str, set[str]] = defaultdict(set)
    values |= {name: set(phenotype.classes) for name in ("label", "coded", "classified")}
    crossings = set()
    for cell in sorted(cells):
        attributes = [attribute for attribute, _ in cell.where]
        for attribute, some in cell.where:
            values[attribute].update(some)
        for size in range(len(attributes) + 1):
            crossings |= {(cell.population, kept) for kept in combinations(attributes, size)}
        if len(parts := _single_valued(cell)) > 1:
            yield cell, parts
    for population, crossing in sorted(crossings):
        for summed in crossing:
            rest = tuple((name, tuple(sorted(values[name]))) for name in crossing if name != summed)
            for total in _single_valued(Cell(population, rest)):
                yield total, [total.having(summed, value) for value in sorted(values[summed])]


def _single_valued(cell: Cell) -> list[Cell]:
    choices = [[(attribute, (value,)) for value in values] for attribute, values in cell.where]
    return [Cell(cell.population, where) for where in product(*choices)]
