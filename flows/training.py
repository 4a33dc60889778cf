"""Training and comparing a phenotype's models."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import f1_score

from cohortml.drift.baseline import Baseline
from cohortml.estimation.classes import class_indices
from cohortml.estimation.comparison import Scored
from cohortml.flows.accuracy import choose_reference, stage_beside_rule
from cohortml.flows.study import Study, with_columns
from cohortml.flows.tracking import run_step
from cohortml.phenotypes.card import model_card
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Rows
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.model import Prediction
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.trained import TrainedModel, left_to_rule, or_rule, without_label_codes
from cohortml.registry.versions import Version
from cohortml.runtime.progress import say


class Trial:
    """A phenotype's labelled charts and their folds, on which any number of models are fitted."""

    def __init__(self, study: Study) -> None:
        self.study, teaching = study, study.teaching
        teaching.check_enough(study.settings.min_labels)
        self.hides_codes = len(teaching.from_codes) > 0
        self.reference = choose_reference(study, self.hides_codes)
        # Undecided charts teach nothing, but their predictions bound the figures.
        wanted = [teaching.rows["patient_id"], self.reference.rows["patient_id"]]
        ids = pa.concat_arrays([column.combine_chunks() for column in wanted]).unique()
        self.charts = study.charts(ids, "training")
        if self.hides_codes:
            self.charts = without_label_codes(study.phenotype, self.charts)
        self.taught = self._rows_of(teaching.rows)
        labels = teaching.labels_of(teaching.rows["patient_id"])
        self.folds = Folds(self.charts.take(self.taught), labels, study.settings.seed)

    def fit(self, model: str, settings: PhenotypeSettings) -> tuple[CrossFit, Prediction]:
        """The fold models, and their held-out prediction for each of `charts`."""

        def work() -> tuple[CrossFit, Prediction]:
            make = partial(make_model, model, self.study.phenotype, settings)
            crossfit = CrossFit.fit(make, self.folds)
            patients = with_columns(self.charts.patients, self.study.candidates)
            by_rule = left_to_rule(self.hides_codes, patients["note_count"])
            rule = class_indices(self.study.phenotype, patients["rule_label"])
            return crossfit, or_rule(crossfit.predict(self.charts), by_rule, rule)

        name, size = self.study.phenotype.name, len(self.taught)
        return run_step(f"{name}: fitting {model} on {size:,} labels", work)

    def scored(
        self, model: str, version: str | None, crossfit: CrossFit, prediction: Prediction
    ) -> Scored:
        rows = self._rows_of(self.reference.rows)
        folds = crossfit.folds_of(self.reference.rows["patient_id"].to_pylist())
        classes, probabilities = prediction.classes[rows], prediction.probabilities[rows]
        return Scored(model, version, False, classes, probabilities, folds)

    def macro_f1(self, prediction: Prediction) -> float:
        labels, predicted = self.folds.labels, prediction.classes[self.taught]
        weights = labels.weights
        return float(
            f1_score(
                labels.classes, predicted, average="macro", sample_weight=weights, zero_division=0
            )
        )

    def register(self, model: str) -> tuple[Version, Scored]:
        phenotype, settings, folds = self.study.phenotype, self.study.settings, self.folds
        crossfit, prediction = self.fit(model, settings)
        baseline = Baseline.fit(
            folds.charts, prediction.probabilities[self.taught], folds.labels.weights
        )
        trained = TrainedModel(model, phenotype, settings, crossfit, self.hides_codes, baseline)
        make = partial(make_model, model, phenotype, settings)
        card = run_step(
            f"{phenotype.name}: writing the model card",
            lambda: model_card(phenotype, model, folds.charts, folds.labels, crossfit, make),
        )
        f1 = self.macro_f1(prediction)
        version = self.study.job.registry.register(
            phenotype.name,
            model,
            trained.to_state(),
            phenotype,
            card,
            {"labels": len(self.taught), "figure": f"macro F1 {f1:.3f}"},
        )
        self.study.job.note(
            f"{phenotype.name}: trained {version.version} ({model}), macro F1 {f1:.3f} out of fold."
        )
        return version, self.scored(model, version.version, crossfit, prediction)

    def _rows_of(self, patients: pa.Table) -> Rows:
        places = pc.index_in(patients["patient_id"], self.charts.patients["patient_id"])
        return np.asarray(places, np.intp)


def train_phenotype(study: Study, model: str | None, promote: bool) -> None:
    job, name = study.job, study.phenotype.name
    current, trial = job.registry.current(name), Trial(study)
    model = model or study.settings.model
    version, scored = trial.register(model)
    compared = [scored]
    if current is not None:
        recipe = PhenotypeSettings.model_validate(current.state()["settings"])
        # The same recipe on the same folds would be the new model over again.
        if (current.model, recipe) != (model, study.settings):
            crossfit, prediction = trial.fit(current.model, recipe)
            compared.append(trial.scored(current.model, current.version, crossfit, prediction))
            f1 = trial.macro_f1(prediction)
            job.note(f"{name}: {current.version}'s recipe, refitted, has macro F1 {f1:.3f}.")
        if promote:
            job.registry.promote(name, version.version)
            job.note(f"{name}: {version.version} is now current.")
        else:
            job.note(
                f"{name}: {current.version} stays current. "
                f"To change that: cohortml models promote {name} {version.version}"
            )
    stage_beside_rule(study, trial.reference, compared)


def evaluate_phenotype(study: Study, models: Sequence[str]) -> None:
    trial, compared = Trial(study), []
    for model in models:
        crossfit, prediction = trial.fit(model, study.settings)
        compared.append(trial.scored(model, None, crossfit, prediction))
        say(f"  macro F1 {trial.macro_f1(prediction):.3f} out of fold")
    stage_beside_rule(study, trial.reference, compared)
