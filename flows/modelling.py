"""The `train` and `evaluate` flows, for phenotypes and outcomes alike."""

from collections.abc import Sequence
from pathlib import Path

from cohortml.config.project import Project
from cohortml.config.strict import suggestion
from cohortml.flows.job import start_job
from cohortml.models.names import (
    CODE_RULE,
    OUTCOME_MODELS,
    check_model_name,
    models_without_download,
)
from cohortml.runtime.errors import SettingsError, TooFewLabelsError


def train(
    project: Path, name: str | None = None, model: str | None = None, promote: bool = False
) -> None:
    """Train, evaluate and register a model for one phenotype or outcome, or for all listed."""
    opened = Project.open(project)
    settings = opened.settings
    names = [opened.listed(name)] if name else [*settings.phenotypes, *settings.outcomes]
    phenotypes = [each for each in names if each in settings.phenotypes]
    for each in names if model else phenotypes:
        _check_model(opened, each, model or opened.phenotype_settings(each).model)
    with start_job(opened, "train") as job:
        job.start_spark()
        from cohortml.flows.extract import extract
        from cohortml.flows.outcomes import train_outcomes
        from cohortml.flows.study import Study
        from cohortml.flows.training import train_phenotype

        records, short = extract(job), []
        for each in phenotypes:
            try:
                train_phenotype(Study.find(job, records, each), model, promote)
            except TooFewLabelsError as error:
                short.append(str(error))
        outcomes = [each for each in names if each not in phenotypes]
        short += train_outcomes(job, records, outcomes, model, promote)
        # One that is short of labels does not hold up the others.
        if short and len(short) == len(names):
            raise TooFewLabelsError("\n".join(short))
        for message in short:
            job.note(message)


def evaluate(
    project: Path, name: str, model: Sequence[str] | str | None = None, grid: bool = False
) -> None:
    """Compare models on the same folds. Nothing is registered."""
    opened = Project.open(project)
    is_outcome = opened.listed(name) in opened.settings.outcomes
    if grid and not is_outcome:
        raise SettingsError("--grid is for outcomes: a phenotype's models search their own grids.")
    named = [model] if isinstance(model, str) else list(dict.fromkeys(model or ()))
    # The rule is in every comparison.
    models = [each for each in named if is_outcome or each != CODE_RULE]
    for each in models:
        _check_model(opened, name, each)
    with start_job(opened, "evaluate") as job:
        job.start_spark()
        from cohortml.flows.extract import extract
        from cohortml.flows.outcomes import evaluate_outcome
        from cohortml.flows.study import Study
        from cohortml.flows.training import evaluate_phenotype

        records = extract(job)
        if is_outcome:
            evaluate_outcome(job, records, name, models, grid)
        else:
            study = Study.find(job, records, name)
            evaluate_phenotype(study, models if named else models_without_download(study.phenotype))


def _check_model(project: Project, name: str, model: str) -> None:
    if name in project.settings.phenotypes:
        check_model_name(model, project.phenotype(name))
    elif model not in OUTCOME_MODELS:
        raise SettingsError(f"{name} has no model '{model}': {suggestion(model, OUTCOME_MODELS)}")
