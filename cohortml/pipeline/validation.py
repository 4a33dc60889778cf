"""From the landed tables to checked ones, and the verdict on them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.config.project import Project
from cohortml.engine.queries import materialise
from cohortml.phenotypes.definition import UNDECIDED
from cohortml.phenotypes.definition_files import phenotype_files
from cohortml.pipeline.stage import stage
from cohortml.pipeline.workspace import Workspace
from cohortml.quality.checking import check_tables
from cohortml.quality.findings import Finding, advice, describe, rejected_count
from cohortml.quality.quarantine import first_places, quarantine_in, rejected_rows
from cohortml.quality.skipping import skip_findings
from cohortml.records.event_filter import EventFilter
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.sources.landing import Landed
from cohortml.sources.layouts import native_tables, skipped_rows
from cohortml.sources.settings import SHIPPED_LAYOUTS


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


@stage("Validating")
def validate(
    project: Project,
    landed: Landed,
    workspace: Workspace,
    wanted: EventFilter | None = None,
    done: Collection[str] = (),
) -> Validation:
    """The checked tables, unless `done`, and the quarantine are written beside the landed ones."""
    # Great Expectations is slow to import, which it does here while Spark starts.
    from cohortml.quality.expectations import judge
    from cohortml.quality.own_checks import expectation_findings

    settings, spark, folder = project.settings, workspace.spark, landed.folder.parent
    native = native_tables(spark, landed)
    checked = check_tables(
        native,
        settings.validation,
        allowed_labels(project),
        landed.shifted_dates,
        folder / "checked",
        wanted=wanted,
        by=settings.stratifiers,
        done=done,
    )
    if "notes" in landed.layout.selects and landed.layout.name not in SHIPPED_LAYOUTS:
        _require_a_place_for_each(checked["notes"], landed.layout.name)
    needed = ["patients", "encounters", *(["codes"] if settings.phenotypes else [])]
    findings = judge(checked, settings.validation, needed)
    findings += skip_findings(skipped_rows(spark, landed), settings.validation.max_skipped_share)
    findings += expectation_findings(checked, settings.validation.checks)
    if rejected_count(findings):
        materialise(rejected_rows(checked), quarantine_in(folder))
    own_checks = [check.name for check in settings.validation.checks]
    return Validation(native, checked, findings, advice(findings, own_checks))


def _require_a_place_for_each(notes: DataFrame, layout: str) -> None:
    """A note's text is found by its place, so two notes in one place would be read as the first."""
    places = notes.groupBy("patient_id", "_file", "_line").agg(
        F.expr("bool_or(kept) and min(nvl(text, 0)) <> max(nvl(text, 0))").alias("is_shared")
    )
    if not places.where("is_shared").isEmpty():
        raise SettingsError(
            f"{layout}/notes.sql: different notes of one patient have the same _file and _line, "
            "as when one source row gives several notes. Leave both columns out of the SELECT."
        )


def allowed_labels(project: Project) -> Mapping[str, Sequence[str]]:
    labels = {}
    for name in phenotype_files(project.folder):
        # Listed ones were checked when the run began. A draft of another must not stop it.
        with suppress(SettingsError):
            labels[name] = project.phenotype(name).classes + UNDECIDED
    return labels


@stage("Judging the findings")
def require_valid(validation: Validation) -> None:
    if validation.failed:
        serious = [f for f in validation.findings if f.severity in ("fatal", "error")]
        lines = describe(serious, first_places(validation.checked))
        raise DataError(
            "\n".join(
                ["The data failed validation; the last results stay.", *lines, *validation.advice]
            )
        )
