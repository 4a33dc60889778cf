"""Checking the source, and publishing nothing."""

from dataclasses import dataclass

from cohortml.config.project import Project
from cohortml.pipeline.publishing import definition_hash
from cohortml.pipeline.workspace import open_workspace
from cohortml.quality.findings import Finding, describe


@dataclass(frozen=True)
class CheckResult:
    """What `check` found. It names files, lines and columns, and quotes no cell."""

    # False if a run would stop.
    passed: bool
    # A line for each thing worth knowing about what was read, and for each problem.
    read: tuple[str, ...]
    problems: tuple[str, ...]
    # The rows that a run would publish as `data_quality`.
    findings: tuple[Finding, ...]


def check(project: Project) -> CheckResult:
    project.check_models()
    definition_hash(project)
    with open_workspace(project, "check") as workspace:
        workspace.start_spark()
        from cohortml.pipeline.candidates import check_definition
        from cohortml.pipeline.extraction import land_source, validate
        from cohortml.quality.quarantine import first_places
        from cohortml.quality.spellings import unknown_spellings

        definitions = map(project.phenotype_and_tests, project.settings.phenotypes)
        tested = [line for one in definitions for line in check_definition(*one, workspace)]
        landed = land_source(project, workspace)
        validation = validate(project, landed, workspace)
        findings = validation.findings
        clean = all(finding.passed for finding in findings)
        problems = [] if clean else describe(findings, first_places(validation.checked))
        if any(
            not f.passed and f.rule.startswith(("unmapped_", "unknown_system")) for f in findings
        ):
            problems += unknown_spellings(validation.native, project.settings.validation.values)
        problems += validation.advice
    read = [
        f"{each.table_name}: {each.rows_checked:,} rows, {each.rows_failed:,} to quarantine"
        for each in findings
        if each.rule == "bad_row_share"
    ]
    for name, table in landed.tables.items():
        if not table.rows:
            read.append(f"{name}: not given")
        elif table.absent:
            read.append(f"{name}: no column for {', '.join(table.absent)}")
    read += [*landed.unread(), *tested]
    return CheckResult(not validation.failed, tuple(read), tuple(problems), tuple(findings))
