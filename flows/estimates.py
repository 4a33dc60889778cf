"""Stages a phenotype's accuracy, counts and Table 1."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cohortml.estimation.accuracy import ppv_rows
from cohortml.estimation.characteristics import characteristic_rows
from cohortml.estimation.classes import UNDECIDED_CLASS, class_indices, side_members
from cohortml.estimation.comparison import Scored, comparison_rows
from cohortml.estimation.counts import MISMATCH, count_rows
from cohortml.estimation.curves import confusion_rows, curve_rows
from cohortml.estimation.observed import ALWAYS, Observed
from cohortml.flows.job import Job
from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import DISPUTED, PENDING
from cohortml.review.labels import ReferenceLabels, sample_rows

Rows = list[dict[str, Any]]


def stage_accuracy(
    job: Job, phenotype: Phenotype, reviewed: pa.Table, models: Sequence[Scored], reference: str
) -> None:
    """Each of `models` has an entry for every row of `reviewed`, the undecided ones too."""
    report: Rows = []
    for model in models:
        rows = ppv_rows(phenotype, reviewed, np.array(phenotype.classes)[model.predicted])
        report += [model.identity | row for row in rows.to_pylist()]
    _stage(job, phenotype, "ppv_report", report, reference=reference)

    truth = class_indices(phenotype, reviewed["label"])
    weights = np.asarray(reviewed["weight"]) * (truth != UNDECIDED_CLASS)
    # Without a probability sample, models can still be compared on whatever labels there are.
    basis = "sample" if reference == "review" and weights.any() else "labels"
    if basis == "labels":
        weights = (truth != UNDECIDED_CLASS) * 1.0
    used = np.flatnonzero(weights)
    truth, weights = truth[used], weights[used]
    models = [model.take(used) for model in models if len(used)]

    curves: Rows = []
    confusion: Rows = []
    for model in models:
        for side, members in zip(phenotype.sides, side_members(phenotype).T, strict=True):
            points = curve_rows(members[truth], model.probabilities @ members, weights)
            curves += [model.identity | {"label": side} | point for point in points]
        cells = confusion_rows(phenotype.classes, truth, model.predicted, weights)
        confusion += [model.identity | cell for cell in cells]
    comparison = comparison_rows(phenotype, truth, weights, models) if models else []
    _stage(job, phenotype, "model_curves", curves, "name", reference=reference, basis=basis)
    _stage(job, phenotype, "confusion_matrix", confusion, "name", reference=reference, basis=basis)
    _stage(job, phenotype, "model_comparison", comparison, reference=reference, basis=basis)


def stage_counts(
    job: Job,
    phenotype: Phenotype,
    cohort: pa.Table,
    gathered: ReferenceLabels,
    denominators: pa.Table,
    shifted_dates: bool,
    observed: Observed = ALWAYS,
) -> None:
    """`cohort` has the column `in_frame` from `gathered`."""
    counts = count_rows(phenotype, cohort, gathered.labels, denominators, shifted_dates, observed)
    _stage(job, phenotype, "case_counts", counts.to_pylist())
    characteristics = characteristic_rows(phenotype, cohort, gathered.labels)
    _stage(job, phenotype, "cohort_characteristics", characteristics.to_pylist())
    _stage(job, phenotype, "review_samples", sample_rows(gathered.labels))
    agreement = [gathered.agreement._asdict()] if gathered.agreement else []
    _stage(job, phenotype, "review_agreement", agreement)
    for caveat in _caveats(counts.slice(0, 1).to_pylist()[0], gathered.labels):
        job.note(f"{phenotype.name}: {caveat}")


def _caveats(whole_cohort: dict[str, Any], labels: pa.Table) -> Iterator[str]:
    statuses = labels["status"].to_pylist()
    if waiting := statuses.count(PENDING) + statuses.count(DISPUTED):
        yield f"{waiting:,} drawn charts are unread or disputed. See `cohortml review status`."
    if whole_cohort["corrected"] is not None and whole_cohort["outside_frame"]:
        yield (
            f"no reviewed sample could have drawn {whole_cohort['outside_frame']:,} of the "
            "candidates, which widens the counts' intervals. `cohortml review draw` covers them."
        )
    if whole_cohort["reason"] == MISMATCH:
        yield f"{MISMATCH}."


def _stage(
    job: Job, phenotype: Phenotype, table: str, rows: Rows, key: str = "phenotype", **shared: str
) -> None:
    rows = [{key: phenotype.name} | shared | row for row in rows]
    job.stage(table, rows, subject=phenotype.name)
