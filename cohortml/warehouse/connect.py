"""Choosing the back end. Only the chosen one's driver is imported."""

import os
from pathlib import Path

from cohortml.warehouse.base import Warehouse
from cohortml.warehouse.results import Result
from cohortml.warehouse.settings import PASSWORD_VARIABLE, WarehouseSettings

__all__ = ["Result", "Warehouse", "open_warehouse"]


def open_warehouse(
    settings: WarehouseSettings, project_dir: Path, password: str | None = None
) -> Warehouse:
    if settings.url is None:
        from cohortml.warehouse.embedded import EmbeddedWarehouse

        return EmbeddedWarehouse(settings, project_dir)

    from cohortml.warehouse.server import PostgresWarehouse

    return PostgresWarehouse(settings, settings.url, password or os.environ.get(PASSWORD_VARIABLE))
