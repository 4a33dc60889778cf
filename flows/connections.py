"""A project's warehouse, registry and passwords."""

from typing import TYPE_CHECKING

from cohortml.config.project import Project
from cohortml.runtime.errors import SettingsError
from cohortml.warehouse.connect import Warehouse, open_warehouse

if TYPE_CHECKING:
    from cohortml.registry.versions import Registry


def password(secret: str | None) -> str | None:
    """The value of the Prefect secret of that name."""
    if secret is None:
        return None
    from prefect.blocks.system import Secret

    try:
        return str(Secret.load(secret, _sync=True).get())  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise SettingsError(f"The Prefect server has no secret named '{secret}'.") from None


def warehouse_of(project: Project) -> Warehouse:
    settings = project.settings.warehouse
    return open_warehouse(settings, project.folder, password(settings.password_secret))


def registry_of(project: Project) -> "Registry":
    from cohortml.registry.versions import Registry

    return Registry(project.state / "models")
