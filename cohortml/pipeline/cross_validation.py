"""Fitting a phenotype's models on the same folds of its labelled charts."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import f1_score

from cohortml.estimation.classes import class_indices
from cohortml.estimation.comparison import Scored
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Prediction
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.trained import left_to_rule, or_rule, without_label_codes
from cohortml.pipeline.accuracy import ReferenceStandard, reference_standard
from cohortml.pipeline.candidates import look_up
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage


@dataclass(frozen=True)
class CrossValidation:
    phenotype: Phenotype
    standard: ReferenceStandard
    # Every chart that is trained on or judged, and the code-only rule's class for each.
    charts: Charts
    rule: Rows
    # The charts with a training label.
    training: Rows
    folds: Folds
    # Whether some labels came from codes, which models must then never see.
    hides_codes: bool


@dataclass(frozen=True)
class Fitted:
    model: str
    settings: PhenotypeSettings
    crossfit: CrossFit
    # Out of fold, for each of the cross-validation's charts.
    prediction: Prediction
    macro_f1: float

    def scored(self, data: CrossValidation, version: str | None) -> Scored:
        rows = _places(data.standard.rows, data.charts)
        folds = self.crossfit.folds_of(data.standard.rows["patient_id"].to_pylist())
        classes, probabilities = self.prediction.classes[rows], self.prediction.probabilities[rows]
        return Scored(self.model, version, False, classes, probabilities, folds)


@stage("{cohort.phenotype.name}: gathering labelled charts")
def gather_training_charts(cohort: CandidateCohort) -> CrossValidation:
    phenotype, labels = cohort.phenotype, cohort.training_labels
    hides_codes = len(labels.from_codes) > 0
    standard = reference_standard(cohort, hides_codes)
    # Undecided charts are not trained on, but their predictions bound the figures.
    wanted = [labels.rows["patient_id"], standard.rows["patient_id"]]
    ids = pa.concat_arrays([column.combine_chunks() for column in wanted]).unique()
    charts = cohort.candidates.charts(ids, "training")
    if hides_codes:
        charts = without_label_codes(phenotype, charts)
    patients = look_up(charts.patients["patient_id"], cohort.candidates.rows)
    rule, training = class_indices(phenotype, patients["rule_label"]), _places(labels.rows, charts)
    targets = labels.labels_of(labels.rows["patient_id"])
    folds = Folds(charts.take(training), targets, cohort.settings.seed)
    return CrossValidation(phenotype, standard, charts, rule, training, folds, hides_codes)


@stage("{data.phenotype.name}: fitting {model} on {data.training.size:,} labels")
def fit_model(data: CrossValidation, model: str, settings: PhenotypeSettings) -> Fitted:
    crossfit = CrossFit.fit(partial(make_model, model, data.phenotype, settings), data.folds)
    by_rule = left_to_rule(data.hides_codes, data.charts.patients["note_count"])
    prediction = or_rule(crossfit.predict(data.charts), by_rule, data.rule)
    labels, predicted = data.folds.labels, prediction.classes[data.training]
    f1 = f1_score(
        labels.classes, predicted, average="macro", sample_weight=labels.weights, zero_division=0
    )
    return Fitted(model, settings, crossfit, prediction, float(f1))


def _places(patients: pa.Table, charts: Charts) -> Rows:
    return np.asarray(pc.index_in(patients["patient_id"], charts.patients["patient_id"]), np.intp)
