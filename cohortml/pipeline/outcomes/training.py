"""Training and comparing outcomes' models."""

from collections.abc import Sequence

from cohortml.outcomes.settings import OutcomeTraining
from cohortml.pipeline.outcomes.stays import Sample, Stays
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import promote_if_asked
from cohortml.registry.state import State
from cohortml.registry.versions import Registry
from cohortml.runtime.errors import TooFewLabelsError
from cohortml.warehouse.connect import Result


@stage("{stays.outcome.name}: labelling encounters")
def label_encounters(stays: Stays, share: float) -> Sample | TooFewLabelsError:
    """Too few labels are returned, not raised: they need not stop the other outcomes."""
    try:
        return stays.sample(share)
    except TooFewLabelsError as error:
        return error


def train_outcomes(
    listed: Sequence[Stays], settings: OutcomeTraining, registry: Registry, promote: bool = False
) -> tuple[list[Result], list[str]]:
    """Register a model for each. Gives their figures, and why any had too few labels."""
    drawn = [label_encounters(stays, 1 / len(listed)) for stays in listed]
    samples = [each for each in drawn if isinstance(each, Sample)]
    short = [str(each) for each in drawn if not isinstance(each, Sample)]
    if not samples:
        return [], short
    from cohortml.pipeline.outcomes import fitting

    data, results = fitting.TrainingData(samples), []
    for sample in samples:
        name = sample.outcome.name
        current = registry.current(name)
        try:
            model, figures = fitting.fit_outcome_model(data, sample, settings)
        except TooFewLabelsError as error:
            short.append(f"{name}: {error}")
            continue
        version = fitting.register_outcome_model(sample.outcome, settings, model, figures, registry)
        results += figure_tables(name, figures, version.version)
        if current is not None:
            recipe = OutcomeTraining(**current.state()["settings"])
            # The same recipe on the same split would be the new model over again.
            if recipe != settings:
                refitted = fitting.fit_outcome_model(data, sample, recipe)[1]
                results += figure_tables(name, refitted, current.version)
            promote_if_asked(registry, current, version, promote)
    return results, short


def evaluate_outcome(
    stays: Stays, settings: OutcomeTraining, models: Sequence[str], grid: bool
) -> list[Result]:
    if not isinstance(sample := label_encounters(stays, 1), Sample):
        raise sample
    from cohortml.pipeline.outcomes.fitting import compare_outcome_models

    figures = compare_outcome_models(sample, settings, models, grid)
    return figure_tables(stays.outcome.name, figures, None)


def figure_tables(
    name: str, figures: State, version: str | None, is_current: bool = False
) -> list[Result]:
    model = {"model_version": version, "is_current": is_current}
    return [
        Result.of("outcome_report", [row | model for row in figures["report"]], name, outcome=name),
        Result.of("model_curves", [row | model for row in figures["curves"]], name, name=name),
    ]
