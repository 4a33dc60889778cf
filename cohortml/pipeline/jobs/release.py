"""Writing what may leave the institution: schema `release`, CSV files and a report."""

import shutil
from pathlib import Path

from cohortml.config.project import Project
from cohortml.databases.sql import read_sql
from cohortml.disclosure.key import rounding_key
from cohortml.disclosure.release import RELEASED, protect
from cohortml.disclosure.rounding import Rounding
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.stores import registry_of, warehouse_of
from cohortml.pipeline.workspace import open_workspace
from cohortml.report.alarms import alarm_lines
from cohortml.report.page import render
from cohortml.report.results import Tables, read_results, read_rows, where
from cohortml.report.spreadsheet import write_csv
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import warn
from cohortml.warehouse.base import Warehouse


def release(project: Project, new_key: bool = False) -> Path:
    """Protect the last completed run's tables. If anything fails, the release before stays."""
    folder = project.folder / "release"
    phenotypes = [project.phenotype(name) for name in project.settings.phenotypes]
    _check_folder(folder)
    with open_workspace(project, "release") as workspace:
        warehouse = warehouse_of(project)
        warehouse.upgrade()
        results = read_results(warehouse)
        for alarm in alarm_lines(results["alarms"]):
            warn(f"The release carries an alarm. {alarm}")
        _check_definitions(warehouse, results, phenotypes)
        key = rounding_key(project.state, new_key or not _has_released(folder, warehouse))
        rounding = Rounding(project.settings.release.redact_up_to, key)
        tables = protect(results, project.settings.phenotypes, rounding)
        draft = workspace.scratch / "new"
        draft.mkdir()
        for name, table in tables.items():
            # With a byte order mark, without which Excel misreads names that are not ASCII.
            with (draft / f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
                write_csv(table, file)
        rows = {name: table.to_pylist() for name, table in tables.items()}
        page = render(project, rows, registry_of(project).versions())
        (draft / "report.html").write_text(page, encoding="utf-8")
        # What can fail has been done, or is this one transaction. Only renaming is left.
        warehouse.write_release(tables)
        if folder.exists():
            shutil.move(folder, workspace.scratch / "old")
        shutil.move(draft, folder)
    return folder


def _has_released(folder: Path, warehouse: Warehouse) -> bool:
    query = "select 1 from information_schema.tables where table_schema = 'release'"
    return any(folder.glob("*.csv")) or len(warehouse.query(query).read_all()) > 0


def _check_folder(folder: Path) -> None:
    ours = {".DS_Store", "report.html", *(f"{name}.csv" for name in RELEASED)}
    others = sorted({path.name for path in folder.glob("*")} - ours)
    if others or folder.is_file():
        raise SettingsError(
            f"A release replaces all of {folder}, and cohortml did not write "
            f"{', '.join(others) or folder.name}. Move it out of the way."
        )


def _check_definitions(warehouse: Warehouse, results: Tables, phenotypes: list[Phenotype]) -> None:
    """The report's code lists must be those that gave its figures."""
    rows = read_rows(warehouse, read_sql("report/definitions"))
    used = {row["phenotype"]: row["definition_hash"] for row in rows}
    for phenotype in phenotypes:
        was_run = where(results["attrition"], phenotype=phenotype.name)
        if not was_run or used.get(phenotype.name, phenotype.digest) != phenotype.digest:
            raise SettingsError(
                f"{phenotype.name} is new, or its definition has changed since the last run. "
                "Start `cohortml run`, then release."
            )
