"""The main job: extract, validate, classify, score outcomes, estimate, publish, report."""

import shutil
from datetime import date
from typing import TYPE_CHECKING

from cohortml.config.project import Project
from cohortml.pipeline.publishing import Run, RunResult, start_run
from cohortml.pipeline.report import headline, write_report
from cohortml.pipeline.stores import check_stored_models, registry_of
from cohortml.runtime.progress import warn

if TYPE_CHECKING:
    from cohortml.pipeline.extract import Extract


def surveil(project: Project, as_of: date | None = None, accept_changes: bool = False) -> RunResult:
    """Classify every listed phenotype, score every listed outcome, and publish the results."""
    project.check_models()
    with start_run(project, "surveillance", as_of) as run:
        run.add([check_stored_models(project, run.warehouse, accept_changes)])
        from cohortml.pipeline.intake import take_in

        extract = take_in(project, run, "current", accept_changes)
        _classify_phenotypes(project, run, extract, accept_changes)
        if project.settings.outcomes:
            _score_outcomes(project, run, extract)
    if as_of is not None:
        return run.result(f"The results are in the _history tables, under run_id '{run.run_id}'.")
    for scores in (project.state / "scores").glob("*"):
        if scores.name not in project.settings.phenotypes + project.settings.outcomes:
            shutil.rmtree(scores, ignore_errors=True)
    report = write_report(project)
    return run.result(headline(project), report)


def _classify_phenotypes(
    project: Project, run: Run, extract: "Extract", accept_changes: bool
) -> None:
    from cohortml.pipeline.accuracy import estimate_accuracy
    from cohortml.pipeline.candidates import find_candidates
    from cohortml.pipeline.cohort import build_cohort
    from cohortml.pipeline.continuity import accepted_alarms, compare_candidates
    from cohortml.pipeline.drift import count_daily_records, drift_alarms, monitor_drift
    from cohortml.pipeline.estimates import estimate_counts, keep_denominators
    from cohortml.pipeline.labels import with_labels
    from cohortml.pipeline.reviews import follow_reviews
    from cohortml.pipeline.scoring import classify
    from cohortml.pipeline.training import current_model

    is_current = run.as_of is None
    daily = count_daily_records(extract) if project.settings.phenotypes else None
    for name in project.settings.phenotypes:
        candidates = find_candidates(project.phenotype(name), extract, project.settings.stratifiers)
        if is_current:
            keep, losses = compare_candidates(
                candidates, project.state, run.warehouse, accept_changes
            )
            run.add([accepted_alarms(losses)])
            run.once_published.append(keep)
        cohort = with_labels(project, candidates, accept_changes, is_current)
        version = current_model(cohort, registry_of(project), may_train=is_current)
        classified = classify(cohort, version, project.state / "scores", is_current)
        run.add(build_cohort(cohort.candidates, classified, run.warehouse if is_current else None))
        run.add(follow_reviews(project, cohort, classified.rows, is_current))
        run.add(estimate_accuracy(cohort, classified))
        run.add(estimate_counts(cohort, classified, extract, daily, project.settings))
        run.add([monitor_drift(cohort.phenotype, daily, classified.baseline, classified.rows)])
    run.add([drift_alarms(run.results), keep_denominators(extract)])


def _score_outcomes(project: Project, run: Run, extract: "Extract") -> None:
    """Those that have no model are trained first."""
    from cohortml.pipeline.outcomes.monitoring import monitor_outcome
    from cohortml.pipeline.outcomes.scoring import score_encounters
    from cohortml.pipeline.outcomes.stays import stays_of
    from cohortml.pipeline.outcomes.training import train_outcomes

    registry, settings, is_current = registry_of(project), project.settings, run.as_of is None
    listed = stays_of(project, settings.outcomes, extract, run.workspace.scratch)
    untrained = [stays for stays in listed if not registry.current(stays.outcome.name)]
    short = [f"{s.outcome.name} has no model, and an --as-of run trains none." for s in untrained]
    if is_current:
        _, short = train_outcomes(untrained, settings.outcome_training, registry)
    for reason in short:
        warn(f"Not scored: {reason}")
    for stays in listed:
        if version := registry.current(stays.outcome.name):
            results, risks = score_encounters(stays, version, project.state / "scores", is_current)
            run.add([*results, *monitor_outcome(stays, version, risks)])
