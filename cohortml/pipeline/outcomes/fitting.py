"""Fitting and comparing outcome models."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from cohortml.models.names import models_without_download
from cohortml.outcomes.data.encounters import TEST_FOLD, Encounters, hold_out
from cohortml.outcomes.definition import Outcome
from cohortml.outcomes.evaluation.card import describe, model_card
from cohortml.outcomes.evaluation.experiments import (
    Results,
    code_splits,
    compare_on_fold,
    compare_on_unseen_codes,
)
from cohortml.outcomes.models.learner import Learner
from cohortml.outcomes.models.model import OutcomeModel
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import OutcomeTraining
from cohortml.pipeline.outcomes.stays import Sample
from cohortml.pipeline.stage import stage
from cohortml.registry.state import State
from cohortml.registry.versions import Registry, Version
from cohortml.runtime.progress import note, say, step, warn


class TrainingData:
    """Some outcomes' samples, read together so that one pretraining serves them all."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        sizes = [len(sample.rows) for sample in samples]
        most = np.repeat([sample.outcome.notes.word_limit for sample in samples], sizes)
        every = Encounters.read(pa.concat_tables(sample.rows for sample in samples), most)
        owners = np.repeat(np.arange(len(samples)), sizes)
        self.encounters = {s.outcome.name: every.where(owners == n) for n, s in enumerate(samples)}
        self._shared, _ = hold_out(every.distinct(), TEST_FOLD)
        self._pretrainings: dict[OutcomeTraining, Pretraining] = {}

    def pretraining(self, settings: OutcomeTraining) -> Pretraining:
        if settings not in self._pretrainings:
            self._pretrainings[settings] = Pretraining(self._shared, settings)
        return self._pretrainings[settings]


@stage("{sample.outcome.name}: fitting {settings.model}")
def fit_outcome_model(
    data: TrainingData, sample: Sample, settings: OutcomeTraining
) -> tuple[OutcomeModel, State]:
    """The model, and its figures on the test fold."""
    split, test = hold_out(data.encounters[sample.outcome.name], TEST_FOLD)
    learner, results = Learner(split, data.pretraining(settings), settings), Results()
    model = learner.fit(settings.model)
    results.add("standard", settings.model, model, learner, test)
    return model, _figures(sample, results)


@stage("{outcome.name}: registering the model")
def register_outcome_model(
    outcome: Outcome,
    settings: OutcomeTraining,
    model: OutcomeModel,
    figures: State,
    registry: Registry,
) -> Version:
    areas = [f"{row['view_name']} {row['auroc']:.3f}" for row in figures["report"] if row["n"]]
    figure = f"AUROC {', '.join(areas) or 'unknown'}"
    version = registry.register(
        outcome.name,
        settings.model,
        {"model": model.to_state(), "settings": settings.model_dump(), "figures": figures},
        outcome,
        model_card(outcome, settings.model, model, figures["report"]),
        {"labels": len(model.labelled), "figure": figure},
    )
    note(
        f"{outcome.name}: trained {version.version} ({settings.model}), "
        f"{figure} on held-out patients."
    )
    return version


@stage("{sample.outcome.name}: comparing models")
def compare_outcome_models(
    sample: Sample, settings: OutcomeTraining, models: Sequence[str], grid: bool
) -> State:
    """With no `models`, all that need no download."""
    name, data, results = sample.outcome.name, TrainingData([sample]), Results()
    encounters, plan = data.encounters[name], settings.experiments
    if not models:
        models = models_without_download(sample.outcome)
        if not data.pretraining(settings).possible:
            models.remove("dcca")
            warn(f"{name}: too few encounters have both notes and codes for dcca.")
    for fold in range(plan.folds):
        with step(f"{name}: fold {fold + 1} of {plan.folds}"):
            compare_on_fold(results, encounters, fold, models, settings, grid)
    for fold, codes in enumerate(islice(code_splits(encounters, settings), plan.unseen_folds)):
        with step(f"{name}: unseen codes, fold {fold + 1}"):
            compare_on_unseen_codes(results, codes, models, settings, grid)
    return _figures(sample, results)


def _figures(sample: Sample, results: Results) -> State:
    report = [
        row | {"retrospective": sample.is_retrospective(row["view_name"])} for row in results.rows()
    ]
    for row in report:
        unseen = row["experiment"] == "unseen_codes"
        scheme = f", unseen{', labelling' if row['labelling'] else ''}" if unseen else ""
        say(f"  {row['model']}, {row['view_name']}{scheme}: {describe(row)}")
    return {"report": report, "curves": results.curves()}
