"""Training and comparing models, for phenotypes and outcomes alike."""

from collections.abc import Sequence

from cohortml.config.project import Project
from cohortml.models.names import CODE_RULE, check_model_name, models_without_download
from cohortml.pipeline.publishing import RunResult, start_run
from cohortml.pipeline.stores import registry_of
from cohortml.portability.settings import MODELS as PORTABILITY_MODELS
from cohortml.portability.settings import Design
from cohortml.runtime.errors import SettingsError, TooFewLabelsError
from cohortml.runtime.progress import warn


def train(
    project: Project, name: str | None, model: str | None, promote: bool, refresh: bool
) -> RunResult:
    settings, registry = project.settings, registry_of(project)
    names = [project.listed(name)] if name else [*settings.phenotypes, *settings.outcomes]
    phenotypes = [each for each in names if each in settings.phenotypes]
    by_rule = [each for each in phenotypes if project.phenotype_settings(each).model == CODE_RULE]
    if not model and by_rule != names:
        names, phenotypes = ([n for n in own if n not in by_rule] for own in (names, phenotypes))
    for each in names if model else phenotypes:
        check_model_name(model or project.phenotype_settings(each).model, project.definition(each))
    with start_run(project, "train") as run:
        from cohortml.pipeline.intake import take_in
        from cohortml.pipeline.labels import candidate_cohort
        from cohortml.pipeline.outcomes.stays import stays_of
        from cohortml.pipeline.outcomes.training import train_outcomes
        from cohortml.pipeline.training import train_phenotype

        extract, scratch, short = (
            take_in(project, run, "new" if refresh else "recent"),
            run.workspace.scratch,
            [],
        )
        for each in phenotypes:
            cohort = candidate_cohort(project, each, extract)
            try:
                run.add(train_phenotype(cohort, registry, model, promote))
            except TooFewLabelsError as error:
                short.append(str(error))
        outcomes = stays_of(project, [n for n in names if n not in phenotypes], extract, scratch)
        recipe = settings.outcome_training.model_copy(update={"model": model} if model else {})
        results, unlabelled = train_outcomes(outcomes, recipe, registry, promote)
        run.add(results)
        # One that is short of labels does not hold up the others.
        if (short := short + unlabelled) and len(short) == len(names):
            raise TooFewLabelsError("\n".join(short))
        for message in short:
            warn(message)
    return run.result()


def evaluate(
    project: Project, name: str, named: Sequence[str], grid: bool, refresh: bool
) -> RunResult:
    is_outcome = project.listed(name) in project.settings.outcomes
    if grid and not is_outcome:
        raise SettingsError("--grid is for outcomes: a phenotype's models search their own grids.")
    # The rule is in every comparison.
    models = [each for each in named if is_outcome or each != CODE_RULE]
    for each in models:
        check_model_name(each, project.definition(name))
    with start_run(project, "evaluate") as run:
        from cohortml.pipeline.intake import take_in
        from cohortml.pipeline.labels import candidate_cohort
        from cohortml.pipeline.outcomes.stays import stays_of
        from cohortml.pipeline.outcomes.training import evaluate_outcome
        from cohortml.pipeline.training import evaluate_phenotype

        extract, scratch = (
            take_in(project, run, "new" if refresh else "recent"),
            run.workspace.scratch,
        )
        if is_outcome:
            (stays,) = stays_of(project, [name], extract, scratch)
            run.add(evaluate_outcome(stays, project.settings.outcome_training, models, grid))
        else:
            cohort = candidate_cohort(project, name, extract)
            models = models if named else models_without_download(cohort.phenotype)
            run.add(evaluate_phenotype(cohort, models))
    return run.result()


def assess_portability(
    project: Project, name: str, named: Sequence[str], design: Design, refresh: bool
) -> RunResult:
    phenotype, models = project.listed_phenotype(name), named or PORTABILITY_MODELS
    for each in models:
        check_model_name(each, phenotype)
    with start_run(project, "portability") as run:
        from cohortml.pipeline.intake import take_in
        from cohortml.pipeline.labels import candidate_cohort
        from cohortml.pipeline.portability import sample_sites, validate_across_sites

        extract = take_in(project, run, "new" if refresh else "recent")
        cohort = candidate_cohort(project, name, extract)
        results, verdicts = validate_across_sites(cohort, sample_sites(cohort, design), models)
        run.add(results)
    where = "The tables are in portability_report and portability_ngrams."
    return run.result("\n\n".join([*verdicts, where]))
