"""The `check` command."""

from pathlib import Path

from cohortml.config.project import Project
from cohortml.flows.job import start_job
from cohortml.flows.tracking import run_step
from cohortml.quality.findings import describe
from cohortml.runtime.errors import DataError


def check(project: Path) -> None:
    """Read and validate the source, list every problem, and publish nothing."""
    opened = Project.open(project)
    opened.check_models()
    with start_job(opened, "check", publishes=False) as job:
        job.start_spark()
        from cohortml.flows.extract import inspect, land_source
        from cohortml.quality.quarantine import first_places

        landed = run_step("Reading the source", lambda: land_source(job))
        checked, findings = run_step("Validating", lambda: inspect(job, landed))
        clean = all(finding.passed for finding in findings)
        problems = [] if clean else describe(findings, first_places(checked))
    for finding in findings:
        if finding.rule == "bad_row_share":
            rows, rejected = finding.rows_checked, finding.rows_failed
            print(f"{finding.table_name}: {rows:,} rows, {rejected:,} to quarantine")
    for name, table in landed.tables.items():
        if not table.rows:
            print(f"{name}: not given")
        elif table.absent:
            print(f"{name}: no column for {', '.join(table.absent)}")
    if any(finding.stops_run for finding in findings):
        raise DataError("\n".join(["The data fails validation, so a run would stop:", *problems]))
    print(
        "\n".join(["A run would go ahead, with these problems:", *problems])
        if problems
        else "No problems."
    )
