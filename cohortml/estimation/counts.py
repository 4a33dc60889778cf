"""`case_counts`: candidates, classified and corrected counts, and rates."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.accuracy import NO_SAMPLE
from cohortml.estimation.cells import count_cells
from cohortml.estimation.classes import UNDECIDED_CLASS, class_indices, side_members
from cohortml.estimation.observed import ALWAYS, Observed
from cohortml.estimation.totals import Corrector, Review, Totals
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.stratifiers import STANDARD, Stratifiers

PER = 10_000
# With a larger share outside the frame, an estimate leans on a guess about them.
MOST_OUTSIDE = 0.1
TOO_FEW = "Too few sampled charts here have a decided label"
OUTSIDE = "No reviewed sample could have drawn these patients: draw another"
PARTLY_OUTSIDE = (
    "Doubtful: no reviewed sample could have drawn many of these patients. Trust only the "
    "interval, and draw another sample"
)
MISMATCH = (
    "Doubtful: the inclusion probabilities belong to a cohort of another size. If it has grown, "
    "give each label's reviewed_at, and draw another sample"
)


def count_rows(
    phenotype: Phenotype,
    cohort: pa.Table,
    reviewed: pa.Table,
    denominators: pa.Table,
    shifted_dates: bool,
    observed: Observed = ALWAYS,
    by: Stratifiers = STANDARD,
) -> pa.Table:
    members = side_members(phenotype)
    review = _align_review(phenotype, cohort, reviewed)
    corrector = Corrector(probability_matrix(phenotype, cohort), members, review)
    calls = {
        "coded": members[class_indices(phenotype, cohort["rule_label"])],
        "classified": members[class_indices(phenotype, cohort["model_label"])],
        "confirmed": members[review.classes] & (review.classes != UNDECIDED_CLASS)[:, None],
    }
    has_sample = review.weights.any()
    # The weights estimate the size of the frame, which is known.
    gap = abs(review.weights.sum() - review.in_frame.sum())
    mismatch = gap > 4 * np.sqrt(review.variance_weights.sum()) + 0.02 * cohort.num_rows
    result = []
    cells = count_cells(cohort, denominators, shifted_dates, observed, phenotype.candidates, by)
    nobody = Totals(*np.zeros((len(Totals._fields), len(phenotype.sides))))
    for cell, rows, about_rate in cells:
        tally = corrector.tally(rows)
        totals = nobody if has_sample and not len(rows) else corrector.totals(rows)
        reason = None
        if totals is None:
            reason = OUTSIDE if tally["outside_frame"] > len(rows) / 2 else TOO_FEW
            reason = reason if has_sample else NO_SAMPLE
        elif mismatch:
            reason = MISMATCH
        elif tally["outside_frame"] > MOST_OUTSIDE * len(rows):
            reason = PARTLY_OUTSIDE
        elif denominators.num_rows:
            reason = about_rate
        for column, side in enumerate(phenotype.sides):
            result.append(
                {"label": side, "is_class": side in phenotype.classes, "candidates": len(rows)}
                | cell
                | {name: int(called[rows, column].sum()) for name, called in calls.items()}
                | tally
                | _figures(totals, column, cell["denominator"])
                | {"reason": reason}
            )
    return pa.Table.from_pylist(result)


def _align_review(phenotype: Phenotype, cohort: pa.Table, reviewed: pa.Table) -> Review:
    """Spread `reference_labels`' rows over the cohort's."""
    labels = reviewed.take(pc.index_in(cohort["patient_id"], reviewed["patient_id"]))
    weights, variance_weights = (
        np.asarray(labels[name].fill_null(0), np.float64) for name in ("weight", "variance_weight")
    )
    classes = np.where(weights > 0, class_indices(phenotype, labels["label"]), UNDECIDED_CLASS)
    return Review(classes, weights, variance_weights, np.asarray(cohort["in_frame"], bool))


def _figures(totals: Totals | None, column: int, persons: float | None) -> dict[str, float | None]:
    figures = {
        name: float(getattr(totals, name)[column]) if totals else None for name in Totals._fields
    }
    for limit in ("", "_low", "_high"):
        count = figures[f"corrected{limit}"]
        figures[f"rate{limit}"] = PER * count / persons if persons and count is not None else None
    return figures
