"""The `[validation]` table of cohortml.toml."""

from pydantic import Field, field_validator

from cohortml.config.strict import Section, suggestion
from cohortml.records.values import SPELLINGS


class ValidationSettings(Section):
    # The run stops when a larger share of any one table's rows is quarantined.
    max_bad_share: float = Field(0.05, ge=0, le=1)
    # Column -> a site's own spelling -> the documented value.
    values: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("values")
    @classmethod
    def _check_values(cls, values: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for column, mapping in values.items():
            if column not in SPELLINGS:
                raise ValueError(f"unknown column '{column}': {suggestion(column, SPELLINGS)}")
            for value in mapping.values():
                if value not in SPELLINGS[column]:
                    raise ValueError(
                        f"'{value}' is no value of {column}: {suggestion(value, SPELLINGS[column])}"
                    )
        return values
