"""The main job: extract, validate, classify, score outcomes, estimate, publish, report."""

import shutil
from datetime import date
from pathlib import Path

from cohortml.config.project import Project
from cohortml.flows.job import start_job
from cohortml.flows.report import headline, write_report
from cohortml.flows.tracking import post_summary
from cohortml.runtime.progress import say


def surveil(project: Path, as_of: date | None = None) -> None:
    """Classify every listed phenotype, score every listed outcome, and publish the results."""
    opened = Project.open(project)
    opened.check_models()
    with start_job(opened, "surveillance", as_of) as job:
        # Imported here, so that a wrong call fails at once and Spark starts meanwhile.
        job.start_spark()
        from cohortml.flows.extract import extract
        from cohortml.flows.phenotyping import classify
        from cohortml.flows.study import Study

        records = extract(job)
        for name in opened.settings.phenotypes:
            classify(Study.find(job, records, name))
        if opened.settings.outcomes:
            from cohortml.flows.outcomes import score_outcomes

            score_outcomes(job, records)
    if as_of is not None:
        say(f"The results are in the _history tables, under run_id '{job.run_id}'.")
        return
    listed = opened.settings.phenotypes + opened.settings.outcomes
    for scores in (opened.state / "scores").glob("*"):
        if scores.name not in listed:
            shutil.rmtree(scores)
    report = write_report(opened)
    summary = "\n\n".join([headline(opened), *(f"Alarm: {alarm}" for alarm in job.alarms)])
    post_summary(summary)
    print(f"\n{summary}\n\nReport: {report}")
