"""From the source to validated records: where every flow that reads patients begins."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pyspark.sql import DataFrame

from cohortml.config.project import Project
from cohortml.engine.queries import materialise
from cohortml.flows.connections import password
from cohortml.flows.job import Job
from cohortml.flows.tracking import run_step
from cohortml.phenotypes.definition import UNDECIDED, phenotype_files
from cohortml.quality.checking import check_tables
from cohortml.quality.expectations import judge
from cohortml.quality.findings import Finding, describe
from cohortml.quality.quarantine import first_places, rejected_rows
from cohortml.quality.validated import Records
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.runtime.progress import say
from cohortml.sources.landing import Landed, land
from cohortml.sources.layouts import native_tables, skipped_rows


def extract(job: Job) -> Records:
    """Raises DataError when the source fails validation."""
    job.start_spark()
    landed = run_step(
        "Reading the source", lambda: land_source(job, _codes_of_interest(job.project))
    )
    if landed.shifted_dates and job.as_of is not None:
        raise SettingsError("--as-of needs real dates, and this source's are shifted.")
    return run_step("Validating", lambda: _validate(job, landed))


def land_source(job: Job, note_codes: list[str] | None = None) -> Landed:
    source = job.project.settings.source
    return land(
        source,
        job.project.folder,
        job.scratch / "landed",
        password=password(source.password_secret),
        spark=lambda: job.spark,
        note_codes=note_codes,
    )


def inspect(job: Job, landed: Landed) -> tuple[dict[str, DataFrame], list[Finding]]:
    """Each native table with its rows marked, and a finding for each rule."""
    project, settings = job.project, job.project.settings
    answers = {}
    for name in phenotype_files(project.folder):
        # Listed ones were checked when the job began. A draft of another must not stop it.
        with suppress(SettingsError):
            answers[name] = project.phenotype(name).classes + UNDECIDED
    checked = check_tables(
        native_tables(job.spark, landed),
        settings.validation,
        answers,
        landed.shifted_dates,
        job.scratch / "checked",
    )
    needed = ["patients", "encounters", *(["codes"] if settings.phenotypes else [])]
    findings = judge(checked, settings.validation.max_bad_share, needed)
    why = "the layout leaves the row out, such as a chart string among codes"
    for skipped in skipped_rows(job.spark, landed):
        counts = skipped.rows_checked, skipped.rows_skipped, skipped.rows_skipped == 0
        findings.append(Finding(skipped.table, "skipped_by_layout", why, "warning", *counts))
    return checked, findings


def _validate(job: Job, landed: Landed) -> Records:
    checked, findings = inspect(job, landed)
    failed = any(finding.stops_run for finding in findings)
    rejected = {f.table_name: f.rows_failed for f in findings if f.rule == "bad_row_share"}
    # Other flows keep these only when they fail: the main job's would otherwise stand twice.
    recorded = failed or job.flow == "surveillance"
    job.stage("data_quality", [asdict(finding) for finding in findings if recorded])
    quarantine: Path | list = []
    if recorded and any(rejected.values()):
        materialise(rejected_rows(checked), quarantine := job.scratch / "quarantine")
    job.stage("quarantine", quarantine)
    if failed:
        serious = [finding for finding in findings if finding.severity != "warning"]
        lines = describe(serious, first_places(checked))
        mend = "Mend the source, or raise max_bad_share under [validation]."
        raise DataError(
            "\n".join(["The data failed validation; the last results stay.", *lines, mend])
        )
    if total := sum(rejected.values()):
        job.note(f"Rows quarantined: {total:,}. See data_quality, or run `cohortml check`.")
    if warnings := sum(f.severity == "warning" and not f.passed for f in findings):
        say(f"Data-quality warnings: {warnings}. `cohortml check` lists them.")

    notes = native_tables(job.spark, landed)["notes"]
    records = Records.of(checked, notes, landed.shifted_dates, findings, job.as_of)
    job.data_through = records.data_through()
    return records


def _codes_of_interest(project: Project) -> list[str] | None:
    """Starts of the codes that make a candidate; None when outcomes need everyone's notes."""
    if project.settings.outcomes:
        return None
    phenotypes = map(project.phenotype, project.settings.phenotypes)
    ranges = [one for each in phenotypes for one in each.code_sets[each.candidates.codes]]
    return [code.removesuffix("*") for one in ranges for code in one.included]
