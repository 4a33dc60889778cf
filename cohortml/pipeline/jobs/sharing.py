"""What passes between institutions: pooling their releases, and moving a model."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from cohortml.config.project import Project
from cohortml.disclosure import pooling
from cohortml.disclosure.folders import read_table, write_tables
from cohortml.disclosure.release import FORMAT_VERSION, released_schema
from cohortml.pipeline.stores import registry_of
from cohortml.registry.versions import Version
from cohortml.report.page import render_pooled
from cohortml.report.results import Tables
from cohortml.runtime.errors import SettingsError
from cohortml.warehouse.results import Result

_POOLED = ("runs", "definitions", "case_counts", "rates", "alarms")


def pool_releases(folders: Sequence[Path], out: Path) -> Path:
    """Write the pooled tables and report to `out`, and give the report's path."""
    if len(folders) < 2:
        raise SettingsError("Name the folders of at least two releases.")
    releases: dict[str, Tables] = {}
    for folder in (folder.expanduser().resolve() for folder in folders):
        release = _read_release(folder)
        run = release["runs"][0]
        name = run["source_name"] or (folder.parent if folder.name == "release" else folder).name
        if name in releases or any(
            r["runs"][0]["run_id"] == run["run_id"] for r in releases.values()
        ):
            raise SettingsError(
                f"{folder} has the name or the run of another of these releases, and would count "
                "twice. Each institution needs its own [report] source_name, or folder name."
            )
        if out.resolve() == folder:
            raise SettingsError(f"The pooled report would overwrite the release in {folder}.")
        releases[name] = release
    tables = pooling.pool(releases)
    page = render_pooled(releases, tables)
    try:
        out.mkdir(parents=True, exist_ok=True)
        results = {name: Result.of(name, rows).rows for name, rows in tables.items()}
        write_tables(
            out, {name: rows for name, rows in results.items() if isinstance(rows, pa.Table)}
        )
        (out / "pooled.html").write_text(page, encoding="utf-8")
    except OSError as error:
        raise SettingsError(f"Cannot write in {out}: {error.strerror}.") from None
    return out / "pooled.html"


def _read_release(folder: Path) -> Tables:
    try:
        (run,) = read_table(folder, "runs")
        if int(run["release_format"]) != FORMAT_VERSION:
            raise SettingsError(
                f"The release in {folder} has format {int(run['release_format'])}, and this "
                f"cohortml pools format {FORMAT_VERSION}. Use the same cohortml everywhere, then "
                "run and release again."
            )
        return {name: _typed(read_table(folder, name), released_schema(name)) for name in _POOLED}
    except FileNotFoundError as error:
        raise SettingsError(
            f"{folder} is not the folder of a whole release: it has no {Path(error.filename).name}."
        ) from None
    except (OSError, ValueError, LookupError, TypeError, csv.Error, pa.ArrowException):
        raise SettingsError(
            f"{folder} is not a folder as `cohortml release` wrote it. A spreadsheet changes a CSV "
            "file when it saves it, so ask for the files as they were."
        ) from None


def _typed(rows: list[dict[str, str]], schema: pa.Schema) -> list[dict[str, object]]:
    columns = [
        pa.array([row[f.name] or None for row in rows], pa.string()).cast(f.type) for f in schema
    ]
    typed: list[dict[str, object]] = pa.table(columns, schema=schema).to_pylist()
    return typed


def export_model(project: Project, name: str, version: str, file: Path) -> Path:
    from cohortml.disclosure.models import exported

    found = registry_of(project).find(name, version)
    content = exported(found, project.settings.release.redact_up_to)
    try:
        with file.open("xb") as written:
            written.write(content)
    except OSError as error:
        raise SettingsError(f"Cannot write {file}: {error.strerror}.") from None
    return file


def import_model(project: Project, file: Path) -> Version:
    from cohortml.disclosure.models import CARD, imported

    model = imported(file)
    name = project.listed(model.phenotype.name)
    if project.phenotype(name).digest != model.phenotype.digest:
        raise SettingsError(
            f"The model in {file} was trained under another definition of {name}. Put the sender's "
            f"{name}.toml, which is in each of their releases, in phenotypes/."
        )
    summary = {"figure": "imported"}
    return registry_of(project).register(
        name, model.name, model.to_state(), model.phenotype, CARD, summary
    )
