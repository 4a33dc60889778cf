"""PPV and its kin, per class and subgroup.

They describe the model on patients like the cohort's, so they take no finite-population correction.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices, class_indices, side_members
from cohortml.estimation.intervals import Estimate, Floats, Mask, proportion, typical_weight
from cohortml.estimation.strata import groups, strata
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.stratifiers import STANDARD, Stratifiers

NO_SAMPLE = "No probability sample has been reviewed: draw one with `cohortml review draw`"
NOTHING_DECIDED = "No chart here has a decided label"
# What is lacking when each metric has no denominator.
METRICS = {
    "ppv": "no chart was classified as this",
    "sensitivity": "no chart is truly this",
    "specificity": "every chart is truly this",
    "npv": "every chart was classified as this",
    "f1": "no chart is this, truly or as classified",
}


def metric(name: str, truth: Mask, called: Mask, weights: Floats, decided: Mask) -> Estimate | None:
    """The value on decided charts. The limits allow for all others being wrong, or all right."""
    seen = _complete(name, truth[decided], called[decided], weights[decided])
    if seen is None or decided.all():
        return seen
    worst = _complete(name, np.where(decided, truth, ~called), called, weights) or seen
    best = _complete(name, np.where(decided, truth, called), called, weights) or seen
    return Estimate(seen.value, min(seen.low, worst.low), max(seen.high, best.high))


def _complete(name: str, truth: Mask, called: Mask, weights: Floats) -> Estimate | None:
    # Each is the share of right calls among some charts. Which charts are truly positive is not
    # known in advance, so one that was not seen could carry any weight.
    anyone = np.ones_like(truth)
    among, could_be = {
        "ppv": (called, called),
        "sensitivity": (truth, anyone),
        "specificity": (~truth, anyone),
        "npv": (~called, ~called),
        "f1": (truth | called, anyone),
    }[name]
    if not among.any():
        return None
    unseen_weight = max(typical_weight(weights[among]), typical_weight(weights[could_be]))
    share = proportion((truth == called)[among], weights[among], unseen_weight)
    # F1 rises with Jaccard's index, which is a proportion.
    return Estimate(*(2 * part / (1 + part) for part in share)) if name == "f1" else share


def ppv_rows(
    phenotype: Phenotype, reviewed: pa.Table, predicted: ArrayLike, by: Stratifiers = STANDARD
) -> pa.Table:
    """`ppv_report` for one model. `predicted` names a class for each row of `reviewed`."""
    truth = class_indices(phenotype, reviewed["label"])
    calls = class_indices(phenotype, predicted)
    members = side_members(phenotype)
    return pa.Table.from_pylist(
        [
            {"label": side, "stratifier": stratifier, "stratum": stratum}
            | _figures(
                members[truth[rows], column],
                members[calls[rows], column],
                weights,
                truth[rows] != UNDECIDED_CLASS,
            )
            for stratifier, stratum, rows, weights in _subgroups(reviewed, truth, by)
            for column, side in enumerate(phenotype.sides)
        ]
    )


def _subgroups(
    reviewed: pa.Table, truth: Indices, by: Stratifiers
) -> Iterator[tuple[str, str, Indices, Floats]]:
    weights = np.asarray(reviewed["weight"], np.float64)
    sampled = np.flatnonzero(weights > 0)
    for stratifier, stratum, rows in strata(reviewed.take(sampled), by.of_accuracy):
        yield stratifier, stratum, sampled[rows], weights[sampled[rows]]
    others = np.flatnonzero((weights == 0) & (truth != UNDECIDED_CLASS))
    for origin, rows in groups(reviewed["origin"].take(others)).items():
        yield "origin", origin, others[rows], np.ones(len(rows))


def _figures(truth: Mask, called: Mask, weights: Floats, decided: Mask) -> dict[str, Any]:
    row: dict[str, Any] = {"n": int(decided.sum()), "undecided": int((~decided).sum())}
    cells = {
        "tp": truth & called,
        "fp": ~truth & called,
        "fn": truth & ~called,
        "tn": ~truth & ~called,
    }
    row |= {name: int((cell & decided).sum()) for name, cell in cells.items()}
    gaps = []
    for name, lacking in METRICS.items():
        estimate = metric(name, truth, called, weights, decided)
        row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate or (None, None, None)
        if estimate is None:
            gaps.append(f"{name}: {lacking}")
    if not decided.any():
        gaps = [NOTHING_DECIDED if len(decided) else NO_SAMPLE]
    return row | {"reason": "; ".join(gaps) or None}
