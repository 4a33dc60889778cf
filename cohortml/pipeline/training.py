"""Training, registering and comparing a phenotype's models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from cohortml.drift.baseline import Baseline
from cohortml.estimation.comparison import Scored, comparison_rows
from cohortml.models.names import CODE_RULE
from cohortml.phenotypes.card import model_card
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.trained import TrainedModel
from cohortml.pipeline.accuracy import beside_rule
from cohortml.pipeline.cross_validation import (
    CrossValidation,
    Fitted,
    fit_model,
    gather_training_charts,
)
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.scoring import reads_notes_untrained
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import promote_if_asked
from cohortml.registry.versions import Registry, Version
from cohortml.runtime.errors import SettingsError, TooFewLabelsError
from cohortml.runtime.progress import note, say, warn
from cohortml.warehouse.connect import Result


@stage("{data.phenotype.name}: registering the model")
def register_model(data: CrossValidation, fitted: Fitted, registry: Registry) -> Version:
    phenotype, folds, model, settings = data.phenotype, data.folds, fitted.model, fitted.settings
    baseline = Baseline.fit(folds.charts)
    trained = TrainedModel(model, phenotype, settings, fitted.crossfit, data.hides_codes, baseline)
    make = partial(make_model, model, phenotype, settings)
    card = model_card(phenotype, model, folds.charts, folds.labels, fitted.crossfit, make)
    figure = f"macro F1 {fitted.macro_f1:.3f}"
    summary = {"labels": len(data.training), "figure": figure}
    version = registry.register(phenotype.name, model, trained.to_state(), phenotype, card, summary)
    note(f"{phenotype.name}: trained {version.version} ({model}), {figure} out of fold.")
    for warning in version.warnings():
        warn(f"{phenotype.name}: {warning}")
    return version


def current_model(cohort: CandidateCohort, registry: Registry, may_train: bool) -> Version | None:
    """The model that classifies. The first one is trained here, given enough labels."""
    phenotype, name = cohort.phenotype, cohort.phenotype.name
    if cohort.settings.model == CODE_RULE:
        _warn_untrained(cohort, f'The settings say model = "{CODE_RULE}".')
        return None
    version = registry.current(name)
    if version is None:
        return _first_model(cohort, registry, may_train)
    trained_under = Phenotype.model_validate(version.definition())
    if trained_under.classes != phenotype.classes:
        raise SettingsError(
            f"The classes of {name} have changed since {version.version} was trained. "
            f"Run `cohortml train {name} --promote`."
        )
    if trained_under.digest != phenotype.digest:
        warn(
            f"{name}: {version.version} was trained under an earlier definition, and reads notes "
            f"by it. `cohortml train {name} --promote` brings it up to date."
        )
    return version


def _first_model(cohort: CandidateCohort, registry: Registry, may_train: bool) -> Version | None:
    settings = cohort.settings
    try:
        cohort.training_labels.check_enough(settings.min_labels)
        cohort.training_labels.check_representative()
    except TooFewLabelsError as error:
        _warn_untrained(cohort, str(error))
        return None
    if not may_train:
        _warn_untrained(cohort, "There is no model yet, and an --as-of run trains none.")
        return None
    data = gather_training_charts(cohort)
    return register_model(data, fit_model(data, settings.model, settings), registry)


def _warn_untrained(cohort: CandidateCohort, reason: str) -> None:
    by_notes = reads_notes_untrained(cohort)
    basis = "what the notes say of its concepts" if by_notes else "the code-only rule"
    validated = pc.sum(cohort.reference.labels["weight"]).as_py()
    caveat = "" if validated else ", and is unvalidated"
    warn(f"{cohort.phenotype.name}: the cohort follows {basis}{caveat}. {reason}")


def train_phenotype(
    cohort: CandidateCohort, registry: Registry, model: str | None, promote: bool
) -> list[Result]:
    name, settings, model = cohort.phenotype.name, cohort.settings, model or cohort.settings.model
    cohort.training_labels.check_enough(settings.min_labels)
    current, data = registry.current(name), gather_training_charts(cohort)
    fitted = fit_model(data, model, settings)
    version = register_model(data, fitted, registry)
    compared = [fitted.scored(data, version.version)]
    if current is not None:
        compared += _beside_current(data, fitted, version, current)
        promote_if_asked(registry, current, version, promote)
    return beside_rule(cohort.phenotype, data.standard, compared)


def _beside_current(
    data: CrossValidation, fitted: Fitted, version: Version, current: Version
) -> list[Scored]:
    """The current version's model, settings and definition, refitted on the same folds."""
    phenotype = data.phenotype
    settings = PhenotypeSettings.model_validate(current.state()["settings"])
    earlier = Phenotype.model_validate(current.definition())
    if earlier.classes != phenotype.classes:
        note(f"{phenotype.name}: {current.version} has other classes, so it is not compared.")
        return []
    # The same recipe on the same folds would be the new model over again.
    if (current.model, settings, earlier.digest) == (
        fitted.model,
        fitted.settings,
        phenotype.digest,
    ):
        return []
    refitted = fit_model(replace(data, phenotype=earlier), current.model, settings)
    labels = data.folds.labels
    used = data.training[labels.weights > 0]
    pair = [
        Scored(
            own.model,
            None,
            False,
            own.prediction.classes[used],
            own.prediction.probabilities[used],
            np.full(len(used), -1),
        )
        for own in (refitted, fitted)
    ]
    labels = labels.take(np.flatnonzero(labels.weights))
    rows = comparison_rows(phenotype, labels.classes, labels.weights, pair)
    gain = [row for row in rows if (row["label"], row["metric"]) == ("macro", "f1")][-1]
    note(
        f"{phenotype.name}: {current.version}'s recipe, refitted, has macro F1 "
        f"{refitted.macro_f1:.3f}. On the same charts, {version.version} differs by "
        f"{gain['difference']:+.3f} "
        f"(95% interval {gain['difference_low']:+.3f} to {gain['difference_high']:+.3f})."
    )
    return [refitted.scored(data, current.version)]


def evaluate_phenotype(cohort: CandidateCohort, models: Sequence[str]) -> list[Result]:
    cohort.training_labels.check_enough(cohort.settings.min_labels)
    data, compared = gather_training_charts(cohort), []
    for model in models:
        fitted = fit_model(data, model, cohort.settings)
        compared.append(fitted.scored(data, None))
        say(f"  macro F1 {fitted.macro_f1:.3f} out of fold")
    return beside_rule(cohort.phenotype, data.standard, compared)
