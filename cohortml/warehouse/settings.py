"""The `[warehouse]` table of `cohortml.toml`."""

from pydantic import Field, field_validator

from cohortml.config.strict import Section
from cohortml.databases.sql import is_postgres, refuse_password

PASSWORD_VARIABLE = "COHORTML_WAREHOUSE_PASSWORD"


class WarehouseSettings(Section):
    # Without a URL the warehouse is the project's warehouse.duckdb.
    url: str | None = None
    password_secret: str | None = None
    history_days: int = Field(90, ge=0, le=36_500)
    wait_seconds: int = Field(600, ge=1, le=86_400)
    release_readers: tuple[str, ...] = ()

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None and not is_postgres(url):
            raise ValueError(
                "write postgresql://USER@HOST/DATABASE, or leave it out for the embedded warehouse"
            )
        return url and refuse_password(url, PASSWORD_VARIABLE)
