"""The released tables on portability and drift. `tables` has the rows about one phenotype."""

from collections.abc import Iterator

from cohortml.disclosure.rounding import Rounding, p_level
from cohortml.drift.scores import ALL_SITES
from cohortml.report.results import Row, Tables, where

_FIGURES = ("baseline", "f1_train", "f1_train_sd", "f1_test", "f1_test_sd", "f1_home")


def portability_report(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Pooled rows only: one test site's F1 and its SD give that site's errors away."""
    for row in where(tables["portability_report"], is_average=True):
        if _large_enough(row, rounding):
            rounded = {name: row[name] and round(row[name], 2) for name in _FIGURES}
            yield row | rounded | {"p_value": p_level(row["p_value"])}


def _large_enough(row: Row, rounding: Rounding) -> bool:
    return all(rounding.show(row[size]) for size in ("train_per_class", "test_per_class"))


def portability_verdict(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    yield from tables["portability_verdict"]


def portability_ngrams(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Only what all sites write: what marks one site is often a clinician's name."""
    for row in where(tables["portability_ngrams"], kind="shared"):
        if patients := rounding.show(row["patients"]):
            yield row | {"patients": patients}


def drift(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Naming a site says that it has candidates, so only those with a shown count are named."""
    sites = where(tables["case_counts"], stratifier="site", year=None)
    named = {row["stratum"] for row in sites if rounding.show(row["candidates"])} | {ALL_SITES}
    # Without its value, a signal that could not be judged would read as "no alarm".
    yield from (row for row in tables["drift"] if row["site"] in named and row["value"] is not None)
