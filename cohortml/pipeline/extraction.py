"""From the source to a validated extract: where every job that reads patients begins."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Literal

from cohortml.config.project import Project
from cohortml.config.secrets import password
from cohortml.phenotypes import needs
from cohortml.pipeline.extract import Extract, Summary
from cohortml.pipeline.stage import stage
from cohortml.pipeline.table_versions import carry_over, mark, versions_of
from cohortml.pipeline.validation import allowed_labels, require_valid, validate
from cohortml.pipeline.workspace import Workspace
from cohortml.quality.findings import Finding, lesser_counts, rejected_count
from cohortml.quality.quarantine import quarantine_in
from cohortml.quality.settings import CLOCK
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import TABLES
from cohortml.runtime.cache import Cache, key_of
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import note, say, warn
from cohortml.sources.definition import load_layout
from cohortml.sources.landing import Landed, land, require_source
from cohortml.sources.layouts import texts_of
from cohortml.sources.stamps import stamps
from cohortml.warehouse.connect import Result

# What a job asks of the kept copy: to be of the last day, to be the source as it is now, or, as
# with --refresh, to be replaced. A changed folder is read again in any case.
Freshness = Literal["recent", "current", "new"]
_OLDEST_OF_DATABASE = timedelta(days=1)
_ENTRY, _SUMMARY = "extract", "summary.json"


def read_extract(
    project: Project,
    workspace: Workspace,
    as_of: date | None = None,
    on_validated: Callable[[list[Result], bool], None] = lambda tables, failed: None,
    freshness: Freshness = "current",
) -> Extract:
    """Raises DataError when the source fails validation, after `on_validated` has seen why."""
    phenotypes = [project.phenotype(name) for name in project.settings.phenotypes]
    # Outcomes need everyone's notes.
    note_codes = None if project.settings.outcomes else needs.note_codes(phenotypes)
    wanted, folder = needs.event_filter(phenotypes), workspace.empty_folder(_ENTRY)
    cache, settings_key = _cache_of(project), _key_of(project, note_codes, wanted)
    key = key_of(settings_key, _stamps_of(project))
    kept = None if freshness == "new" else cache.restore(_ENTRY, folder)
    extract = _reopened(project, workspace, cache, freshness) if kept == key else None
    if extract is None:
        require_source(project.settings.source, project.folder)
        workspace.start_spark()
        read_at = datetime.now(UTC)
        earlier = folder.rename(workspace.empty_folder("earlier")) if kept else None
        landed = land_source(project, workspace, note_codes, wanted, earlier and earlier / "landed")
        versions, checked = versions_of(landed, settings_key), folder / "checked"
        if done := carry_over(versions, earlier / "checked", checked) if earlier else []:
            say(f"Unchanged tables, not checked again: {', '.join(done)}.")
        # Now, so that the disk holds two copies for as short a time as can be.
        workspace.empty_folder("earlier")
        cache.clear()
        validation = validate(project, landed, workspace, wanted, done)
        if validation.failed:
            on_validated(_quality_tables(validation.findings, folder), True)
        require_valid(validation)
        mark(versions, checked, validation.findings)
        if note_codes is not None and "labels" in landed.tables and landed.tables["labels"].rows:
            # Labelled patients' notes are read too, and so go when the labels are withdrawn.
            note_codes = [*note_codes, "labels"]
        texts = texts_of(landed)
        summary = Summary(
            read_at=read_at,
            shifted_dates=landed.shifted_dates,
            attributes=landed.layout.attributes,
            findings=validation.findings,
            filters=row_filters(wanted, note_codes if landed.layout.filter_notes else None),
            columns={name: rows.dtypes for name, rows in validation.checked.items()},
            texts=texts and texts.relative_to(folder.absolute()),
        )
        (folder / _SUMMARY).write_text(summary.model_dump_json(), encoding="utf-8")
        cache.keep(_ENTRY, key, folder)
        extract = Extract(workspace, folder, summary, cache)
    if extract.summary.shifted_dates and as_of is not None:
        raise SettingsError("--as-of needs real dates, and this source's are shifted.")
    findings = extract.summary.findings
    on_validated(_quality_tables(findings, folder), False)
    if total := rejected_count(findings):
        warn(f"Rows quarantined: {total:,}. See data_quality, or run `cohortml check`.")
    if counts := lesser_counts(findings):
        say(" ".join([*counts, "`cohortml check` lists them."]))
    return replace(extract, as_of=as_of)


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
    earlier: Path | None = None,
) -> Landed:
    source = project.settings.source
    return land(
        source,
        project.folder,
        workspace.empty_folder(_ENTRY) / "landed",
        password=password(source.password_secret),
        spark=lambda: workspace.spark,
        note_codes=note_codes,
        wanted=wanted,
        earlier=earlier,
        in_executors=not workspace.is_local,
    )


def _cache_of(project: Project) -> Cache:
    folder = project.state / "copy"
    if project.settings.source.keep_copy:
        return Cache(folder)
    shutil.rmtree(folder, ignore_errors=True)
    return Cache(None)


def _key_of(project: Project, note_codes: list[str] | None, wanted: EventFilter) -> str:
    """Of all that landing and validation depend on, but for the clock and the source's rows."""
    settings, source = project.settings, project.settings.source
    layout = load_layout(source.layout, project.folder, source.attributes)
    # Such a check or query, as of how old a record is, can answer otherwise tomorrow.
    reads_clock = any(check.reads_clock for check in settings.validation.checks) or any(
        CLOCK.search(sql) for sql in (*layout.selects.values(), *layout.views.values())
    )
    return key_of(
        (source, settings.validation, settings.stratifiers.age_groups, bool(settings.phenotypes)),
        layout,
        reads_clock and datetime.now(UTC).date(),
        allowed_labels(project),
        row_filters(wanted, note_codes),
    )


def _stamps_of(project: Project) -> object:
    source = project.settings.source
    root = project.folder / Path(source.location).expanduser()
    return stamps(root, but=[project.state]) if source.kind == "folder" else None


def _reopened(
    project: Project, workspace: Workspace, cache: Cache, freshness: Freshness
) -> Extract | None:
    """The kept copy, if it is fresh enough."""
    folder = workspace.scratch / _ENTRY
    summary = Summary.model_validate_json((folder / _SUMMARY).read_bytes())
    extract, now = Extract(workspace, folder, summary, cache), datetime.now(UTC)
    if project.settings.source.kind == "folder":
        is_of_today = summary.read_at.date() == now.date()
        if freshness == "current" and not (is_of_today or extract.is_timeless):
            return None
        say("The source is unchanged, so its validated copy is used.")
        return extract
    if freshness == "current" or not timedelta() <= now - summary.read_at < _OLDEST_OF_DATABASE:
        return None
    hours, minutes = divmod(int((now - summary.read_at).total_seconds()) // 60, 60)
    note(
        f"The copy of the database that is used is {f'{hours} h ' * bool(hours)}{minutes} min old. "
        "--refresh reads the database again."
    )
    return extract


def _quality_tables(findings: list[Finding], folder: Path) -> list[Result]:
    quality = Result.of("data_quality", [asdict(finding) for finding in findings])
    if not rejected_count(findings):
        return [quality, Result.of("quarantine", [])]
    return [quality, Result("quarantine", "", quarantine_in(folder))]


def _hash_of(names: Iterable[str]) -> str:
    return hashlib.sha256(repr(sorted(set(names))).encode()).hexdigest()[:16]
