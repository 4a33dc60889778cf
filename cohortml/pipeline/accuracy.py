"""Judging models, and the code-only rule beside them, against the best reference at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.accuracy import ppv_rows
from cohortml.estimation.classes import UNDECIDED_CLASS, class_indices, side_members
from cohortml.estimation.comparison import Scored, comparison_rows
from cohortml.estimation.curves import confusion_rows, curve_rows
from cohortml.models.names import CODE_RULE, LABEL_FREE
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.candidates import look_up, with_candidates
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.scoring import Classification
from cohortml.pipeline.stage import stage
from cohortml.records.stratifiers import STANDARD, Stratifiers
from cohortml.review.labels import LABELS
from cohortml.warehouse.connect import Result

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class ReferenceStandard:
    # `review` or `codes`.
    kind: str
    # The columns of LABELS, then the candidates' own.
    rows: pa.Table
    by: Stratifiers


def reference_standard(cohort: CandidateCohort, hides_codes: bool) -> ReferenceStandard:
    """Reviews, unless there are too few and the model cannot see the codes that give labels."""
    kind, labels, coded = "review", cohort.reference.labels, cohort.training_labels.from_codes
    if hides_codes and coded and pc.count(labels["label"]).as_py() < cohort.settings.min_labels:
        alike = {"status": "decided", "origin": "random", "weight": 1.0, "variance_weight": 1.0}
        rows = [alike | row for row in coded.select(["patient_id", "label"]).to_pylist()]
        kind, labels = "codes", pa.Table.from_pylist(rows, LABELS)
    by = Stratifiers(cohort.candidates.extract.summary.attributes)
    return ReferenceStandard(kind, with_candidates(labels, cohort.candidates.rows), by)


@stage("{cohort.phenotype.name}: estimating accuracy")
def estimate_accuracy(cohort: CandidateCohort, classified: Classification) -> list[Result]:
    phenotype, version = cohort.phenotype, classified.version
    standard, models = reference_standard(cohort, classified.hides_codes), []
    if version or pc.any(classified.rows["modelled"]).as_py():
        rows = look_up(standard.rows["patient_id"], classified.rows)
        classes = class_indices(phenotype, rows["model_label"])
        probabilities = probability_matrix(phenotype, rows)
        folds = np.asarray(rows["fold"], np.intp)
        model, number = (version.model, version.version) if version else (LABEL_FREE, None)
        models.append(Scored(model, number, True, classes, probabilities, folds))
    return beside_rule(phenotype, standard, models, rule_is_current=not models)


def beside_rule(
    phenotype: Phenotype,
    standard: ReferenceStandard,
    models: Sequence[Scored],
    rule_is_current: bool = False,
) -> list[Result]:
    # Against labels from codes, the code-only rule would only agree with itself.
    if standard.kind == "review":
        classes = class_indices(phenotype, standard.rows["rule_label"])
        certain = np.eye(len(phenotype.classes))[classes]
        folds = models[0].folds if models else np.full(len(classes), -1)
        models = [*models, Scored(CODE_RULE, None, rule_is_current, classes, certain, folds)]
    return accuracy_tables(phenotype, standard.rows, models, standard.kind, standard.by)


def accuracy_tables(
    phenotype: Phenotype,
    reviewed: pa.Table,
    models: Sequence[Scored],
    reference: str,
    by: Stratifiers = STANDARD,
) -> list[Result]:
    """Each of `models` has an entry for every row of `reviewed`, the undecided ones too."""
    report: Rows = []
    for model in models:
        rows = ppv_rows(phenotype, reviewed, np.array(phenotype.classes)[model.predicted], by)
        report += [model.identity | row for row in rows.to_pylist()]

    truth = class_indices(phenotype, reviewed["label"])
    weights = np.asarray(reviewed["weight"]) * (truth != UNDECIDED_CLASS)
    # Without a probability sample, models can still be compared on whatever labels there are.
    basis = "sample" if reference == "review" and weights.any() else "labels"
    if basis == "labels":
        weights = (truth != UNDECIDED_CLASS) * 1.0
    patients = pc.sum(reviewed["weight"]).as_py() if basis == "sample" else None
    used = np.flatnonzero(weights)
    truth, weights = truth[used], weights[used]
    models = [model.take(used) for model in models if len(used)]

    curves: Rows = []
    confusion: Rows = []
    for model in models:
        for side, members in zip(phenotype.sides, side_members(phenotype).T, strict=True):
            points = curve_rows(members[truth], model.probabilities @ members, weights)
            curves += [model.identity | {"label": side} | point for point in points]
        cells = confusion_rows(phenotype.classes, truth, model.predicted, weights, patients)
        confusion += [model.identity | cell for cell in cells]
    comparison = comparison_rows(phenotype, truth, weights, models) if models else []
    name, shared = phenotype.name, {"reference": reference, "basis": basis}
    return [
        Result.of("ppv_report", report, name, phenotype=name, reference=reference),
        Result.of("model_curves", curves, name, name=name, **shared),
        Result.of("confusion_matrix", confusion, name, name=name, **shared),
        Result.of("model_comparison", comparison, name, phenotype=name, **shared),
    ]
