"""The `[spark]` table of cohortml.toml."""

from pydantic import Field

from cohortml.config.strict import Section


class SparkSettings(Section):
    # A master URL, or sc://host:port for Spark Connect.
    master: str = "local[*]"
    memory: str = Field("2g", pattern=r"^[0-9]+[mgMG]$")
    config: dict[str, str | int | float | bool] = Field(default_factory=dict)
