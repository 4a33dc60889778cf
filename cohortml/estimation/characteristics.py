"""`cohort_characteristics`: the Table 1 of a surveillance paper, unweighted, with its tests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from cohortml.estimation.classes import Indices
from cohortml.estimation.strata import ALL, filled, groups
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.stratifiers import STANDARD, Stratifiers

Row = dict[str, Any]
BLANK: Row = dict.fromkeys(("percent", "mean", "sd", "test", "p_value"))


def characteristic_rows(
    phenotype: Phenotype, cohort: pa.Table, reviewed: pa.Table, by: Stratifiers = STANDARD
) -> pa.Table:
    """The cohort as a whole, by class and by site; and labelled patients by origin."""
    rows = _compare(ALL, {ALL: np.arange(cohort.num_rows)}, _variables(cohort, by), cohort["age"])
    for column in ("label", "site"):
        variables = {
            name: value for name, value in _variables(cohort, by).items() if name != column
        }
        rows += _compare(column, groups(cohort[column]), variables, cohort["age"])

    decided = reviewed.filter(reviewed["label"].is_valid())
    labelled = cohort.take(pc.index_in(decided["patient_id"], cohort["patient_id"]))
    variables = _variables(labelled, by) | {"label": decided["label"]}
    for level in phenotype.levels:
        if level.name not in phenotype.classes:
            variables[level.name] = pc.is_in(decided["label"], pa.array(level.positive))
    right = pc.equal(decided["label"], labelled["rule_label"])
    variables["isolated_code_correct"] = pc.if_else(labelled["isolated"], right, None)
    rows += _compare("origin", groups(decided["origin"]), variables, labelled["age"])
    return pa.Table.from_pylist(rows)


def _variables(patients: pa.Table, by: Stratifiers) -> dict[str, pa.ChunkedArray]:
    names = (*by.of_population, *filled(patients, ["found_by"]), "label")
    variables = {name: patients[name].fill_null("unknown") for name in names}
    return variables | {
        "isolated": patients["isolated"],
        "has_notes": pc.greater(patients["note_count"], 0),
    }


def _compare(
    compared_by: str,
    members: dict[str, Indices],
    variables: dict[str, pa.ChunkedArray],
    age: pa.ChunkedArray,
) -> list[Row]:
    rows: list[Row] = [
        {"group_name": name, "variable": "patients", "n": len(group), "total": len(group)}
        for name, group in members.items()
    ]
    rows += _ages(members, age)
    for variable, values in variables.items():
        rows += _levels(members, variable, values)
    return [{"compared_by": compared_by, "level": ALL} | BLANK | row for row in rows]


def _ages(members: dict[str, Indices], age: pa.ChunkedArray) -> Iterator[Row]:
    ages = {name: np.asarray(age.take(rows).drop_null(), float) for name, rows in members.items()}
    ages = {name: values for name, values in ages.items() if len(values)}
    test: Row = {}
    if len(ages) > 1 and np.ptp(np.concatenate(list(ages.values()))) > 0:
        # For two groups this is Wilcoxon's rank-sum test, corrected for ties.
        test["test"] = "wilcoxon" if len(ages) == 2 else "kruskal-wallis"
        test["p_value"] = stats.kruskal(*ages.values()).pvalue
    for name, values in ages.items():
        yield test | {
            "group_name": name,
            "variable": "age",
            "n": len(values),
            "total": len(values),
            "mean": values.mean(),
            "sd": values.std(ddof=1) if len(values) > 1 else None,
        }


def _levels(members: dict[str, Indices], variable: str, values: pa.ChunkedArray) -> Iterator[Row]:
    found = {name: groups(values.take(rows).drop_null()) for name, rows in members.items()}
    found = {name: group for name, group in found.items() if group}
    levels = sorted({level for group in found.values() for level in group})
    counts = [[len(group.get(level, ())) for level in levels] for group in found.values()]
    test: Row = {}
    if len(found) > 1 and len(levels) > 1:
        test["test"] = "chi-square"
        test["p_value"] = stats.chi2_contingency(counts, correction=False).pvalue
    for name, group_counts in zip(found, counts, strict=True):
        total = sum(group_counts)
        for level, n in zip(levels, group_counts, strict=True):
            yield test | {
                "group_name": name,
                "variable": variable,
                "level": level,
                "n": n,
                "total": total,
                "percent": 100 * n / total,
            }
