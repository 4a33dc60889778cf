"""Outcomes in the `run`, `train` and `evaluate` flows. torch is imported only to fit a model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from cohortml.engine.queries import materialise, run_sql
from cohortml.engine.scoring import Scoring, remember, score_changed
from cohortml.flows.job import Job
from cohortml.flows.stays import Sample, Stays
from cohortml.flows.tracking import run_step
from cohortml.outcomes.definition import Outcome, load_outcome
from cohortml.outcomes.models.scorer import SCORE, EncounterScorer
from cohortml.outcomes.settings import OutcomeTraining
from cohortml.quality.validated import Records
from cohortml.registry.state import State
from cohortml.registry.versions import Version
from cohortml.runtime.errors import SettingsError, TooFewLabelsError

if TYPE_CHECKING:
    from cohortml.flows.outcome_training import OutcomeTrial


def score_outcomes(job: Job, records: Records) -> None:
    """Score every listed outcome, first training those that have no model."""
    listed = _stays(job, records, job.project.settings.outcomes)
    untrained = [stays for stays in listed if not job.registry.current(stays.outcome.name)]
    if job.as_of is None:
        short = _train_each(job, untrained, lambda trial, sample: trial.register(sample, None))
    else:
        short = [
            f"{s.outcome.name} has no model, and an --as-of run trains none." for s in untrained
        ]
    for reason in short:
        job.note(f"Not scored: {reason}")
    for stays in listed:
        if version := job.registry.current(stays.outcome.name):
            run_step(f"{version.name}: scoring encounters", partial(_score, stays, version))


def train_outcomes(
    job: Job, records: Records, names: Sequence[str], model: str | None, promote: bool
) -> list[str]:
    """Register a model for each. Returns a message for each that had too few labels."""

    def train(trial: "OutcomeTrial", sample: Sample) -> None:
        name = sample.outcome.name
        current = job.registry.current(name)
        version, figures = trial.register(sample, model)
        _stage_figures(job, name, figures, version.version)
        if current is not None:
            recipe = OutcomeTraining(**current.state()["settings"])
            # The same recipe on the same split would be the new model over again.
            if recipe != OutcomeTraining(**version.state()["settings"]):
                _stage_figures(job, name, trial.fit(sample, recipe)[1], current.version)
            if promote:
                job.registry.promote(name, version.version)
            job.note(f"{name}: {version.version if promote else current.version} is current.")

    return _train_each(job, _stays(job, records, names), train)


def evaluate_outcome(
    job: Job, records: Records, name: str, models: Sequence[str], grid: bool
) -> None:
    """With no `models`, all that need no download."""
    (stays,) = _stays(job, records, [name])
    sample = run_step(f"{name}: labelling encounters", stays.sample)
    _stage_figures(job, name, _trial(job, [sample]).compare(sample, models, grid), None)


def _stays(job: Job, records: Records, names: Sequence[str]) -> list[Stays]:
    return [Stays(job, records, load_outcome(name, job.project.folder)) for name in names]


def _trial(job: Job, samples: Sequence[Sample]) -> "OutcomeTrial":
    from cohortml.flows.outcome_training import OutcomeTrial

    return OutcomeTrial(job, samples)


def _train_each(
    job: Job, listed: Sequence[Stays], train: Callable[["OutcomeTrial", Sample], object]
) -> list[str]:
    samples, short, trial = [], [], None
    for stays in listed:
        try:
            draw = partial(stays.sample, share=1 / len(listed))
            samples.append(run_step(f"{stays.outcome.name}: labelling encounters", draw))
        except TooFewLabelsError as error:
            short.append(str(error))
    for sample in samples:
        try:
            train(trial := trial or _trial(job, samples), sample)
        except TooFewLabelsError as error:
            short.append(f"{sample.outcome.name}: {error}")
    return short


def _score(stays: Stays, version: Version) -> None:
    job, name, state = stays.job, version.name, version.state()
    trained_under = _checked_definition(job, stays.outcome, version)
    scorer = partial(EncounterScorer, state["model"], trained_under.notes.word_limit)
    recipe = f"{version.version} {version.created_at} {stays.outcome.notes.word_limit}"
    folder, memory = stays.folder / "scores", job.project.state / "scores" / name
    scores = score_changed(
        stays.contents,
        lambda changed: stays.with_text(stays.contents.join(changed, "encounter_id", "semi")),
        Scoring("encounter_id", scorer, SCORE, recipe),
        folder,
        memory,
    )
    hindsight = stays.outcome.prediction.in_hindsight
    values = {"outcome": name, "version": version.version, "hindsight": hindsight}
    rows = run_sql("outcomes/predictions", values, scores=scores, contents=stays.contents)
    materialise(rows, stays.folder / "predictions")
    job.stage("outcome_predictions", stays.folder / "predictions", name)
    _stage_figures(job, name, state["figures"], version.version, is_current=True)
    if job.as_of is None:
        remember(folder, memory)


def _checked_definition(job: Job, outcome: Outcome, version: Version) -> Outcome:
    trained_under = Outcome.model_validate(version.definition())
    mend = f"Run `cohortml train {outcome.name} --promote`."
    if (trained_under.label, trained_under.prediction) != (outcome.label, outcome.prediction):
        raise SettingsError(
            f"The label or prediction time of {outcome.name} has changed since {version.version} "
            f"was trained, so its risks would be of something else. {mend}"
        )
    if trained_under != outcome:
        job.note(f"{outcome.name}: {version.version} was trained under another definition. {mend}")
    return trained_under


def _stage_figures(
    job: Job, name: str, figures: State, version: str | None, is_current: bool = False
) -> None:
    model = {"model_version": version, "is_current": is_current}
    job.stage(
        "outcome_report", [row | model | {"outcome": name} for row in figures["report"]], name
    )
    job.stage("model_curves", [row | model | {"name": name} for row in figures["curves"]], name)
