"""Writing what may leave the institution: schema `release`, CSV files and a report."""

import hashlib
import re
from pathlib import Path

import pyarrow as pa

from cohortml.config.project import Project
from cohortml.databases.sql import read_sql
from cohortml.disclosure.definitions import definition_row
from cohortml.disclosure.folders import ReleaseFolders
from cohortml.disclosure.key import rounding_key
from cohortml.disclosure.release import protect
from cohortml.disclosure.rounding import Rounding
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.stores import registry_of, warehouse_of
from cohortml.pipeline.workspace import open_workspace
from cohortml.report.alarms import alarm_lines
from cohortml.report.page import render
from cohortml.report.results import Row, Tables, read_results, read_rows, where
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import warn
from cohortml.warehouse.base import Warehouse
from cohortml.warehouse.releases import Release, default_name


def release(project: Project, name: str | None = None, new_key: bool = False) -> Path:
    """Protect the last completed run's tables. If anything fails, the release before stays."""
    if name is not None and not re.fullmatch(
        r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?", name
    ):
        raise SettingsError(
            "A release's name has up to 63 letters, digits, dots, hyphens and underscores, and "
            "starts and ends with a letter or a digit: annual-2024, for example."
        )
    folders = ReleaseFolders(project.folder)
    phenotypes = [project.phenotype(listed) for listed in project.settings.phenotypes]
    folders.check()
    with open_workspace(project, "release") as workspace:
        warehouse = warehouse_of(project)
        warehouse.upgrade()
        results = read_results(warehouse)
        for alarm in alarm_lines(results["alarms"]):
            warn(f"The release carries an alarm. {alarm}")
        _check_definitions(warehouse, results, phenotypes)
        if not results["definitions"]:
            warn(
                "The last run was made by an earlier cohortml: its intervals are worst-case "
                "bounds, and its rates are left out. `cohortml run` brings them up to date."
            )
            run_id = results["runs"][0]["run_id"]
            results["definitions"] = [definition_row(p) | {"run_id": run_id} for p in phenotypes]
        key = rounding_key(project.state, new_key or not _has_released(folders, warehouse))
        rounding = Rounding(project.settings.release.redact_up_to, key)
        settings = project.settings
        tables = protect(results, settings.phenotypes, rounding, settings.report.source_name)
        rows = {table: protected.to_pylist() for table, protected in tables.items()}
        checksum = hashlib.sha256(repr(rows).encode()).hexdigest()[:16]
        folders.adopt()
        name = _free_name(warehouse, folders, name, rows["runs"][0], checksum)
        rows["runs"][0] |= {"release_name": name, "checksum": checksum}
        tables["runs"] = pa.Table.from_pylist(rows["runs"], tables["runs"].schema)
        page = render(project, rows, registry_of(project).versions())
        draft = folders.draft(workspace.scratch, tables, page)
        # What can fail has been done, or is this one transaction. Only renaming is left.
        warehouse.write_release(tables, Release(name, rows["runs"][0]["run_id"], checksum))
        folders.install(draft, name)
    return folders.latest


def _has_released(folders: ReleaseFolders, warehouse: Warehouse) -> bool:
    in_files = any(folders.latest.glob("*.csv")) or folders.names()
    return bool(in_files or read_rows(warehouse, "SELECT release_name FROM releases"))


def _free_name(
    warehouse: Warehouse, folders: ReleaseFolders, wanted: str | None, run: Row, checksum: str
) -> str:
    """A name is never given to other tables. Some file systems do not tell capitals apart."""
    rows = read_rows(warehouse, "SELECT release_name, checksum FROM releases")
    kept = {name: folders.checksum(name) for name in folders.names()}
    kept |= {row["release_name"]: row["checksum"] for row in rows}
    base, taken = default_name(run["finished_at"]), {name.casefold() for name in kept}
    for name in [wanted] if wanted else [base, *(f"{base}-{n + 2}" for n in range(len(taken)))]:
        if name.casefold() not in taken or kept.get(name) == checksum:
            return name
    raise SettingsError(
        f"There is already a release called {wanted}, and a release never changes. "
        "Give this one another --name."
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
