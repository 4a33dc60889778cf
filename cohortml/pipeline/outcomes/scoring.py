"""Scoring an outcome's eligible encounters, in Spark's executors."""

from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame

from cohortml.engine.queries import materialise, run_sql
from cohortml.engine.scoring import Scoring, remember, score_changed
from cohortml.outcomes.definition import Outcome
from cohortml.outcomes.models.model import migrated
from cohortml.outcomes.models.scorer import SCORE, EncounterScorer
from cohortml.pipeline.outcomes.stays import Stays
from cohortml.pipeline.outcomes.training import figure_tables
from cohortml.pipeline.stage import stage
from cohortml.registry.versions import Version
from cohortml.runtime.cache import Cache
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import warn
from cohortml.warehouse.connect import Result


@stage("{version.name}: scoring encounters")
def score_encounters(
    stays: Stays, version: Version, cache: Path, update_cache: bool
) -> tuple[list[Result], DataFrame]:
    """The results, and the risks for monitoring.

    `cache` holds the last run's scores, which unchanged encounters keep.
    """
    name, state = version.name, version.state()
    trained_under = _checked_definition(stays.outcome, version)
    # Here, since an executor's refusal of the format would lose its message.
    scorer = partial(EncounterScorer, migrated(state["model"]), trained_under.notes.word_limit)
    recipe = f"{version.version} {version.created_at} {stays.outcome.notes.word_limit}"
    scoring = Scoring("encounter_id", scorer, SCORE, recipe)
    scores = score_changed(
        stays.contents,
        lambda changed: stays.with_text(stays.contents.join(changed, "encounter_id", "semi")),
        scoring,
        stays.folder / "scores",
        Cache(cache),
        name,
    )
    hindsight = stays.outcome.prediction.in_hindsight
    values = {"outcome": name, "version": version.version, "hindsight": hindsight}
    rows = run_sql("outcomes/predictions", values, scores=scores, contents=stays.contents)
    risks = materialise(rows, stays.folder / "predictions")
    if update_cache:
        remember(scoring, stays.folder / "scores", Cache(cache), name)
    figures = figure_tables(name, state["figures"], version.version, is_current=True)
    return [Result("outcome_predictions", name, stays.folder / "predictions"), *figures], risks


def _checked_definition(outcome: Outcome, version: Version) -> Outcome:
    trained_under = Outcome.model_validate(version.definition())
    fix = f"Run `cohortml train {outcome.name} --promote`."
    if (trained_under.label, trained_under.prediction) != (outcome.label, outcome.prediction):
        raise SettingsError(
            f"The label or prediction time of {outcome.name} has changed since {version.version} "
            f"was trained, so its risks would be of something else. {fix}"
        )
    if trained_under != outcome:
        warn(f"{outcome.name}: {version.version} was trained under another definition. {fix}")
    return trained_under
