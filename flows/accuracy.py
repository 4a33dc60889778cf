"""Judging models, and the code-only rule beside them, against the best reference at hand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.classes import class_indices
from cohortml.estimation.comparison import Scored
from cohortml.flows.estimates import stage_accuracy
from cohortml.flows.study import Study, with_columns
from cohortml.models.names import CODE_RULE
from cohortml.review.labels import LABELS


@dataclass(frozen=True)
class Reference:
    # `review` or `codes`.
    kind: str
    # The labels, with the candidates' columns.
    rows: pa.Table


def choose_reference(study: Study, hides_codes: bool) -> Reference:
    """Reviews, unless there are too few and the model cannot see the codes that give labels."""
    reviewed = study.gathered.labels
    coded = study.teaching.from_codes
    if (
        not hides_codes
        or not coded
        or pc.count(reviewed["label"]).as_py() >= study.settings.min_labels
    ):
        return Reference("review", with_columns(reviewed, study.candidates))
    alike = {"status": "decided", "origin": "random", "weight": 1.0, "variance_weight": 1.0}
    rows = [alike | row for row in coded.select(["patient_id", "label"]).to_pylist()]
    return Reference("codes", with_columns(pa.Table.from_pylist(rows, LABELS), study.candidates))


def stage_beside_rule(
    study: Study, reference: Reference, models: Sequence[Scored], rule_is_current: bool = False
) -> None:
    # Against labels from codes, the code-only rule would only agree with itself.
    if reference.kind == "review":
        classes = class_indices(study.phenotype, reference.rows["rule_label"])
        certain = np.eye(len(study.phenotype.classes))[classes]
        folds = models[0].folds if models else np.full(len(classes), -1)
        models = [*models, Scored(CODE_RULE, None, rule_is_current, classes, certain, folds)]
    stage_accuracy(study.job, study.phenotype, reference.rows, models, reference.kind)
