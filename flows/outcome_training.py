"""Training and comparing outcome models."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from cohortml.flows.job import Job
from cohortml.flows.stays import Sample
from cohortml.flows.tracking import run_step
from cohortml.outcomes.data.encounters import Encounters, hold_out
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
from cohortml.registry.state import State
from cohortml.registry.versions import Version
from cohortml.runtime.progress import say

TEST_FOLD = 0


class OutcomeTrial:
    """Some outcomes' samples, read together so that one pre-training serves them all."""

    def __init__(self, job: Job, samples: Sequence[Sample]) -> None:
        self.job, self.settings = job, job.project.settings.outcome_training
        sizes = [len(sample.rows) for sample in samples]
        most = np.repeat([sample.outcome.notes.word_limit for sample in samples], sizes)
        every = Encounters.read(pa.concat_tables(sample.rows for sample in samples), most)
        owners = np.repeat(np.arange(len(samples)), sizes)
        self._encounters = {s.outcome.name: every.where(owners == n) for n, s in enumerate(samples)}
        self._shared, _ = hold_out(every.distinct(), TEST_FOLD)
        self._pretrainings: dict[OutcomeTraining, Pretraining] = {}

    def fit(self, sample: Sample, settings: OutcomeTraining) -> tuple[OutcomeModel, State]:
        """The model, and its figures on the test fold."""
        name, results = sample.outcome.name, Results()
        split, test = hold_out(self._encounters[name], TEST_FOLD)
        if settings not in self._pretrainings:
            self._pretrainings[settings] = Pretraining(self._shared, settings)
        learner = Learner(split, self._pretrainings[settings], settings)
        model = run_step(
            f"{name}: fitting {settings.model} on {len(split.training):,} encounters",
            partial(learner.fit, settings.model),
        )
        results.add("standard", settings.model, model, learner, test)
        return model, _figures(sample, results)

    def register(self, sample: Sample, model_name: str | None) -> tuple[Version, State]:
        outcome = sample.outcome
        settings = self.settings.model_copy(update={"model": model_name or self.settings.model})
        model, figures = self.fit(sample, settings)
        areas = [f"{row['view_name']} {row['auroc']:.3f}" for row in figures["report"] if row["n"]]
        figure = f"AUROC {', '.join(areas) or 'unknown'}"
        version = self.job.registry.register(
            outcome.name,
            settings.model,
            {"model": model.to_state(), "settings": settings.model_dump(), "figures": figures},
            outcome,
            model_card(outcome, settings.model, model, figures["report"]),
            {"labels": len(model.labelled), "figure": figure},
        )
        self.job.note(
            f"{outcome.name}: trained {version.version} ({settings.model}), "
            f"{figure} on held-out patients."
        )
        return version, figures

    def compare(self, sample: Sample, models: Sequence[str], grid: bool) -> State:
        name, settings, results = sample.outcome.name, self.settings, Results()
        encounters, plan = self._encounters[name], self.settings.experiments
        if not models:
            models = ["default", "dcca", "plain", "linear"]
            if not Pretraining(self._shared, settings).possible:
                models.remove("dcca")
                self.job.note(f"{name}: too few encounters have both notes and codes for dcca.")
        for fold in range(plan.folds):
            work = partial(compare_on_fold, results, encounters, fold, models, settings, grid)
            run_step(f"{name}: fold {fold + 1} of {plan.folds}", work)
        for fold, codes in enumerate(islice(code_splits(encounters, settings), plan.unseen_folds)):
            work = partial(compare_on_unseen_codes, results, codes, models, settings, grid)
            run_step(f"{name}: unseen codes, fold {fold + 1}", work)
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
