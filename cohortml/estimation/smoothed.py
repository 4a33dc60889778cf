"""PPV and sensitivity from the small-area model, which rest on no single count of charts."""

from typing import Any

import numpy as np
from scipy import sparse

from cohortml.estimation.cases import Cases
from cohortml.estimation.classes import class_indices
from cohortml.estimation.intervals import Floats, Z
from cohortml.estimation.small_area import CaseRisks, indicator


def smoothed_rows(cases: Cases) -> list[dict[str, Any]]:
    """`smoothed_accuracy`: of the model and of the code-only rule, in this very cohort."""
    risks, size = cases.corrected, len(cases.cohort)
    if risks is None or cases.doubts(indicator([np.arange(size)], size))[0]:
        return []
    rows = []
    for column in ("model_label", "rule_label"):
        calls = cases.members[class_indices(cases.phenotype, cases.cohort[column])]
        for side, label in enumerate(cases.phenotype.sides):
            called, true = 1.0 * calls[:, side], risks.risks[:, side]
            # Each is a sum of its own. A difference of sums can fall below 0, and a share above 1.
            tp, fn = float(called @ true), float((1 - called) @ true)
            fp = float(called @ (1 - true).clip(0))
            positives, total = tp + fp, tp + fn
            row: dict[str, Any] = {"label": label, "classified_by": column}
            row |= {"tp": tp, "fp": fp, "fn": fn}
            if positives:
                row |= _share("ppv", tp / positives, called / positives, risks, side)
            if total:
                row |= _share("sensitivity", tp / total, (called - tp / total) / total, risks, side)
            rows.append(row)
    return rows


def _share(
    name: str, value: float, influence: Floats, risks: CaseRisks, side: int
) -> dict[str, float]:
    """With the longer arm of Wilson's interval on both sides, for charts that give this variance.

    The shorter would not do: the prior keeps expecting errors of a model that makes almost none.
    """
    weights = sparse.csr_array(influence[None])
    margin = np.hypot(Z * risks.sums(weights).variance[0, side] ** 0.5, risks.allowance(weights))
    inner = np.clip(value, 1e-3, 1 - 1e-3)
    # Z squared over that number of charts.
    pull = margin.item() ** 2 / (inner * (1 - inner))
    reach = np.sqrt(pull * inner * (1 - inner) + pull**2 / 4)
    arm = max(abs((inner + pull / 2 + sign * reach) / (1 + pull) - value) for sign in (-1, 1))
    return {name: value, f"{name}_low": max(value - arm, 0), f"{name}_high": min(value + arm, 1)}
