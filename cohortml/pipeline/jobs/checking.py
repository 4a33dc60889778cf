"""Checking the source, and publishing nothing."""

from dataclasses import dataclass

from cohortml.config.project import Project
from cohortml.phenotypes.needs import event_filter
from cohortml.pipeline.publishing import definition_hash
from cohortml.pipeline.workspace import open_workspace
from cohortml.quality.findings import Finding, describe
from cohortml.sources.landing import require_source


@dataclass(frozen=True)
class CheckResult:
    """What `check` found. It quotes no cell, but for spellings that many patients share."""

    # False if a run would stop: on validation, or because the source has shrunk.
    passed: bool
    # A line for each thing worth knowing about what was read, and for each problem.
    read: tuple[str, ...]
    problems: tuple[str, ...]
    # The rows that a run would publish as `data_quality`.
    findings: tuple[Finding, ...]


def check(project: Project) -> CheckResult:
    project.check_models()
    definition_hash(project)
    require_source(project.settings.source, project.folder)
    with open_workspace(project, "check") as workspace:
        workspace.start_spark()
        from cohortml.pipeline.candidates import check_definition
        from cohortml.pipeline.continuity import foreseen_losses
        from cohortml.pipeline.extraction import land_source, row_filters
        from cohortml.pipeline.validation import validate
        from cohortml.quality.quarantine import first_places
        from cohortml.quality.spellings import unknown_spellings
        from cohortml.quality.validated import Records

        definitions = map(project.phenotype_and_tests, project.settings.phenotypes)
        tested = [line for one in definitions for line in check_definition(*one, workspace)]
        wanted = event_filter([project.phenotype(name) for name in project.settings.phenotypes])
        landed = land_source(project, workspace, wanted=wanted)
        validation = validate(project, landed, workspace, wanted)
        findings = validation.findings
        clean = all(finding.passed for finding in findings)
        problems = [] if clean else describe(findings, first_places(validation.checked))
        if any(
            not f.passed and f.rule.startswith(("unmapped_", "unknown_system")) for f in findings
        ):
            problems += unknown_spellings(validation.native, project.settings.validation.values)
        problems += validation.advice
        if passed := not validation.failed:
            notes, shifted = validation.native["notes"], landed.shifted_dates
            records = Records.of(validation.checked, notes, shifted, findings, None)
            losses = foreseen_losses(records, row_filters(wanted, None), project.state)
            passed, problems = not losses, problems + losses
    read = [
        f"{each.table_name}: {each.rows_checked:,} rows, {each.rows_failed:,} to quarantine"
        for each in findings
        if each.rule == "bad_row_share"
    ]
    unopened = [
        n for n, table in landed.layout.tables.items() if table.only_named and wanted.is_empty
    ]
    for name, table in landed.tables.items():
        if table.unnamed:
            read.append(f"{name}: {table.unnamed:,} rows that no definition names are not read")
        if table.rows and table.absent:
            read.append(f"{name}: no column for {', '.join(table.absent)}")
    empty = [n for n, table in landed.tables.items() if not table.rows + table.unnamed]
    if absent := [name for name in empty if name not in unopened]:
        read.append(f"Not given: {', '.join(absent)}")
    if unopened:
        read.append(f"Not opened, as no definition names a drug or a test: {', '.join(unopened)}")
    read += [*landed.unread(), *tested]
    return CheckResult(passed, tuple(read), tuple(problems), tuple(findings))
