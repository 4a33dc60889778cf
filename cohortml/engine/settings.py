"""The `[spark]` table of cohortml.toml."""

import re

from pydantic import Field, field_validator

from cohortml.config.strict import Section

_LEAST_MEGABYTES = 512


class SparkSettings(Section):
    # A master URL, or sc://host:port for Spark Connect.
    master: str = "local[*]"
    memory: str = Field("2g", pattern=r"^[0-9]+[mgMG]$")
    config: dict[str, str | int | float | bool] = Field(default_factory=dict)

    @property
    def is_local(self) -> bool:
        return bool(re.fullmatch(r"local(\[.*\])?", self.master))

    @field_validator("memory")
    @classmethod
    def _check_memory(cls, memory: str) -> str:
        if int(memory[:-1]) * (1024 if memory[-1] in "gG" else 1) < _LEAST_MEGABYTES:
            raise ValueError(
                f"too little memory: Spark needs at least {_LEAST_MEGABYTES}m to start"
            )
        return memory
