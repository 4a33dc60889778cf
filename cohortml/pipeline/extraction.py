"""From the source to validated records: where every job that reads patients begins."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

from pyspark.sql import DataFrame

from cohortml.config.project import Project
from cohortml.config.secrets import password
from cohortml.engine.queries import materialise
from cohortml.phenotypes import needs
from cohortml.phenotypes.definition import UNDECIDED
from cohortml.phenotypes.definition_files import phenotype_files
from cohortml.pipeline.stage import stage
from cohortml.pipeline.workspace import Workspace
from cohortml.quality.checking import check_tables
from cohortml.quality.expectations import judge
from cohortml.quality.findings import Finding, advice, describe
from cohortml.quality.own_checks import expectation_findings
from cohortml.quality.quarantine import first_places, rejected_rows
from cohortml.quality.skipping import skip_findings
from cohortml.quality.validated import Records
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import TABLES
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.runtime.progress import say, warn
from cohortml.sources.landing import Landed, land
from cohortml.sources.layouts import native_tables, skipped_rows
from cohortml.warehouse.connect import Result


@dataclass(frozen=True)
class Validation:
    # Each native table as the layout gives it, and then typed, with its rows marked.
    native: dict[str, DataFrame]
    checked: dict[str, DataFrame]
    # One for each table and rule.
    findings: list[Finding]
    # What to do about those that stop a run.
    advice: list[str]

    @property
    def failed(self) -> bool:
        return any(finding.stops_run for finding in self.findings)

    @property
    def rejected(self) -> int:
        return sum(f.rows_failed for f in self.findings if f.rule == "bad_row_share")


@dataclass(frozen=True)
class Extract:
    records: Records
    # The day at which the records were cut, if they were, and the last one with encounters.
    as_of: date | None
    data_through: date | None
    # The records before any cut, what validation found, and a hash for each table of which only
    # the rows that the definitions need were read.
    whole: Records
    findings: list[Finding]
    filters: dict[str, str]


def read_extract(
    project: Project,
    workspace: Workspace,
    as_of: date | None = None,
    on_validated: Callable[[Validation], None] | None = None,
) -> Extract:
    """Raises DataError when the source fails validation, after `on_validated` has seen why."""
    workspace.start_spark()
    phenotypes = [project.phenotype(name) for name in project.settings.phenotypes]
    # Outcomes need everyone's notes.
    note_codes = None if project.settings.outcomes else needs.note_codes(phenotypes)
    wanted = needs.event_filter(phenotypes)
    landed = land_source(project, workspace, note_codes, wanted)
    if landed.shifted_dates and as_of is not None:
        raise SettingsError("--as-of needs real dates, and this source's are shifted.")
    validation = validate(project, landed, workspace, wanted)
    if on_validated:
        on_validated(validation)
    if note_codes is not None and "labels" in landed.tables and landed.tables["labels"].rows:
        # Labelled patients' notes are read too, and so go when the labels are withdrawn.
        note_codes = [*note_codes, "labels"]
    filters = row_filters(wanted, note_codes if landed.layout.filter_notes else None)
    return keep_valid_records(landed, validation, as_of, filters)


def row_filters(wanted: EventFilter, note_codes: list[str] | None) -> dict[str, str]:
    named = [*wanted.codes, *wanted.names]
    filters = {name: _hash_of(named) for name, table in TABLES.items() if table.only_named}
    return filters | ({} if note_codes is None else {"notes": _hash_of(note_codes + named)})


@stage("Reading the source")
def land_source(
    project: Project,
    workspace: Workspace,
    note_codes: list[str] | None = None,
    wanted: EventFilter | None = None,
) -> Landed:
    source = project.settings.source
    return land(
        source,
        project.folder,
        workspace.empty_folder("landed"),
        password=password(source.password_secret),
        spark=lambda: workspace.spark,
        note_codes=note_codes,
        wanted=wanted,
    )


@stage("Validating")
def validate(
    project: Project, landed: Landed, workspace: Workspace, wanted: EventFilter | None = None
) -> Validation:
    settings, spark = project.settings, workspace.spark
    answers = {}
    for name in phenotype_files(project.folder):
        # Listed ones were checked when the run began. A draft of another must not stop it.
        with suppress(SettingsError):
            answers[name] = project.phenotype(name).classes + UNDECIDED
    native = native_tables(spark, landed)
    checked = check_tables(
        native,
        settings.validation,
        answers,
        landed.shifted_dates,
        workspace.empty_folder("checked"),
        wanted=wanted,
        by=settings.stratifiers,
    )
    needed = ["patients", "encounters", *(["codes"] if settings.phenotypes else [])]
    findings = judge(checked, settings.validation, needed)
    findings += skip_findings(skipped_rows(spark, landed), settings.validation.max_skipped_share)
    findings += expectation_findings(checked, settings.validation.checks)
    own_checks = [check.name for check in settings.validation.checks]
    return Validation(native, checked, findings, advice(findings, own_checks))


def quality_tables(validation: Validation, folder: Path) -> list[Result]:
    quality = Result.of("data_quality", [asdict(finding) for finding in validation.findings])
    if not validation.rejected:
        return [quality, Result.of("quarantine", [])]
    materialise(rejected_rows(validation.checked), folder)
    return [quality, Result("quarantine", "", folder)]


@stage("Keeping the valid records")
def keep_valid_records(
    landed: Landed,
    validation: Validation,
    as_of: date | None,
    filters: dict[str, str],
) -> Extract:
    checked, findings = validation.checked, validation.findings
    if validation.failed:
        serious = [finding for finding in findings if finding.severity in ("fatal", "error")]
        lines = describe(serious, first_places(checked))
        raise DataError(
            "\n".join(
                ["The data failed validation; the last results stay.", *lines, *validation.advice]
            )
        )
    if total := validation.rejected:
        warn(f"Rows quarantined: {total:,}. See data_quality, or run `cohortml check`.")
    if warnings := sum(f.severity in ("warning", "skipped") and not f.passed for f in findings):
        say(f"Data-quality warnings: {warnings}. `cohortml check` lists them.")
    notes = validation.native["notes"]
    whole = Records.of(checked, notes, landed.shifted_dates, findings, None)
    records = Records.of(checked, notes, landed.shifted_dates, findings, as_of) if as_of else whole
    return Extract(records, as_of, records.data_through(), whole, findings, filters)


def _hash_of(names: Iterable[str]) -> str:
    return hashlib.sha256(repr(sorted(set(names))).encode()).hexdigest()[:16]
