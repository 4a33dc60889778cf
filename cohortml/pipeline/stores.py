"""A project's warehouse and model registry."""

from typing import TYPE_CHECKING

from cohortml.config.project import Project
from cohortml.config.secrets import password
from cohortml.databases.sql import read_sql
from cohortml.pipeline.stage import stage
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import note
from cohortml.warehouse.connect import Result, Warehouse, open_warehouse

if TYPE_CHECKING:
    from cohortml.registry.versions import Registry, Version

MODEL_COLUMNS = ["name", "version", "current", "model", "trained", "labels", "held out", "card"]


def warehouse_of(project: Project) -> Warehouse:
    settings = project.settings.warehouse
    return open_warehouse(settings, project.folder, password(settings.password_secret))


def registry_of(project: Project) -> "Registry":
    from cohortml.registry.versions import Registry

    return Registry(project.state / "models")


def promote_if_asked(registry: "Registry", current: "Version", new: "Version", asked: bool) -> None:
    if asked:
        registry.promote(new.name, new.version)
        note(f"{new.name}: {new.version} is now current.")
    else:
        note(
            f"{new.name}: {current.version} stays current. "
            f"To change that: cohortml models promote {new.name} {new.version}"
        )


def model_rows(project: Project) -> list[list[object]]:
    """Every model version, under MODEL_COLUMNS."""
    registry = registry_of(project)
    return [
        [
            *(each.name, each.version, each == registry.current(each.name), each.model),
            *(each.created_at[:10], each.summary.get("labels"), each.summary.get("figure")),
            str((each.folder / "card.md").relative_to(project.folder)),
        ]
        for each in registry.versions()
    ]


@stage("Opening the models")
def check_stored_models(project: Project, warehouse: Warehouse, accept: bool) -> Result:
    """A run must not quietly train or use another model in place of one that was lost.

    It gives an alarm for each lost model that `accept` let through.
    """
    registry, query, lost = registry_of(project), read_sql("warehouse/modelled"), []
    for name in project.settings.phenotypes + project.settings.outcomes:
        used = warehouse.query(query, [name]).read_all()[0] if warehouse.has_results() else None
        if version := registry.current(name):
            version.state(), version.definition()
            last = used[0].as_py() if used else version.version
            if (
                last != version.version
                and len(registry.versions(name)) > 1
                and not registry.was_promoted(name)
            ):
                raise SettingsError(
                    f"The last run used {name} {last}, and the record of its promotion is gone. "
                    f"Choose again with `cohortml models promote {name} {last}`."
                )
        elif used and accept:
            message = f"The models of {name} are lost, and the run went on without them."
            lost.append({"name": name, "message": message})
        elif used:
            # Not `train`, which would stop in turn if reviews or records were lost too.
            raise SettingsError(
                f"The last run used a model for {name}, and {project.state / 'models' / name} "
                "is gone. Restore it from a backup. If it is lost for good, "
                "`cohortml run --accept-changes` trains another."
            )
    return Result.of("alarms", lost, kind="accepted_change")
