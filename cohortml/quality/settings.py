"""The `[validation]` table of cohortml.toml."""

from pydantic import Field, field_validator

from cohortml.config.strict import Section, suggestion
from cohortml.records.codes import SYSTEMS, plain_system
from cohortml.records.values import SPELLINGS


class ValidationSettings(Section):
    # The run stops when a larger share of any one table's rows is quarantined.
    max_bad_share: float = Field(0.05, ge=0, le=1)
    # It stops too when a larger share of a table is skipped, or of a column cannot be used.
    max_skipped_share: float = Field(0.5, ge=0, le=1)
    # Column -> a site's own spelling -> the documented value.
    values: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("values")
    @classmethod
    def _check_values(cls, values: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        known = {**SPELLINGS, "system": SYSTEMS}
        for column, mapping in values.items():
            if column not in known:
                raise ValueError(f"unknown column '{column}': {suggestion(column, known)}")
            for value in mapping.values():
                if (plain_system(value) if column == "system" else value) not in known[column]:
                    raise ValueError(
                        f"'{value}' is no value of {column}: {suggestion(value, known[column])}"
                    )
        return values
