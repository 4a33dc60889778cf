"""Columns from the laboratory results of the sets that a definition names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.criteria import plain_unit
from cohortml.phenotypes.definition import Phenotype

# With fewer, a set's quartiles would be noise, and close to one patient's own result.
FEWEST_PATIENTS = 20


class Span(NamedTuple):
    """Results of one set, in one unit or in the only one, between inclusive limits."""

    code_set: str
    unit: str | None
    low: float | None
    high: float | None

    def __str__(self) -> str:
        limits = (("from", self.low), ("up to", self.high))
        words = [f"{word} {limit:g}" for word, limit in limits if limit is not None]
        return " ".join([self.code_set, *words, self.unit or ""]).strip()


def select_spans(phenotype: Phenotype, charts: Charts) -> list[Span]:
    """The definition's own limits, and each set's quartiles over patients in its commonest unit."""
    spans = [
        Span(one.codes, one.unit and plain_unit(one.unit), one.min_value, one.max_value)
        for _, one in phenotype.criteria()
        if one.codes and one.compares_values
    ]
    for name, results in _results(phenotype, charts).items():
        unit = min(results["unit"].mode(), default="")
        medians = results[results["unit"] == unit].groupby("chart")["value"].median()
        if len(medians) >= FEWEST_PATIENTS:
            quartiles = medians.quantile([0.25, 0.5, 0.75])
            spans += [Span(name, unit, float(f"{low:.2g}"), None) for low in quartiles]
    return list(dict.fromkeys(spans))


def span_columns(
    phenotype: Phenotype, spans: Sequence[Span], charts: Charts
) -> tuple[list[str], np.ndarray]:
    """For each span, whether any of a chart's results is in it, and the share that are."""
    results, shares = _results(phenotype, charts), np.zeros((len(charts), len(spans)))
    for column, span in enumerate(spans):
        own = results[span.code_set]
        own = own if span.unit is None else own[own["unit"] == span.unit]
        low = -np.inf if span.low is None else span.low
        is_in = own["value"].between(low, np.inf if span.high is None else span.high)
        share = is_in.groupby(own["chart"]).mean()
        shares[share.index, column] = share
    names = [f"{what} of {span}" for what in ("any result", "share of results") for span in spans]
    return names, np.hstack([shares > 0, shares])


def _results(phenotype: Phenotype, charts: Charts) -> dict[str, pd.DataFrame]:
    """Each laboratory or drug set's `chart`, `value` and plain `unit`."""

    def read() -> dict[str, pd.DataFrame]:
        lists = charts.patients["codes"].combine_chunks()
        measured = lists.flatten().field("value").is_valid()
        rows = pd.DataFrame({
            name: lists.flatten().field(name).filter(measured).to_pandas()
            for name in ("system", "code", "value", "unit")
        })  # fmt: skip
        rows["chart"] = np.asarray(pc.list_parent_indices(lists).filter(measured))
        rows["unit"] = rows["unit"].fillna("").map(plain_unit)
        codes = pd.MultiIndex.from_frame(rows[["system", "code"]])
        sets = {name: phenotype.code_sets[name] for name in phenotype.lab_and_drug_sets}
        return {
            name: rows[codes.isin([c for c in codes.unique() if any(p.holds(*c) for p in parts)])]
            for name, parts in sets.items()
        }

    return (
        charts.memo((read.__qualname__, phenotype.digest), read)
        if phenotype.lab_and_drug_sets
        else {}
    )
