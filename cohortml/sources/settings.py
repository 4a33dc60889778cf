"""The `[source]` table of `cohortml.toml`."""

import io
import re
from typing import Literal

from pydantic import Field, field_validator

from cohortml.config.strict import Section, TimeZone
from cohortml.databases.sql import is_postgres, refuse_password
from cohortml.records.schema import RESERVED_NAMES

PASSWORD_VARIABLE = "COHORTML_SOURCE_PASSWORD"
SHIPPED_LAYOUTS = ("native", "omop", "mimic3", "mimic4", "fhir")


class SourceSettings(Section):
    # A folder, postgresql://..., jdbc:..., or catalog:DATABASE for tables that Spark knows.
    location: str = Field(min_length=1)
    # A shipped layout's name, or a folder of SELECTs.
    layout: str = "native"
    # By default, what the layout says.
    shifted_dates: bool | None = None

    # Further columns of patients or encounters, such as a county.
    attributes: tuple[str, ...] = ()

    # Whether the last validated extract stays under `state`, for later commands to start from.
    keep_copy: bool = True

    # By default these two are worked out for each file.
    encoding: str | None = None
    date_order: Literal["month_first", "day_first"] | None = None
    time_zone: TimeZone = "UTC"
    missing_values: tuple[str, ...] = (
        "NULL",
        "null",
        "NA",
        "N/A",
        "n/a",
        "#N/A",
        "NaN",
        "nan",
        "\\N",
    )
    unquoted_tabs: bool = False
    allow_numeric_codes: bool = False

    max_note_characters: int = Field(5_000_000, ge=1, le=100_000_000)
    max_notes_per_patient: int = Field(50_000, ge=1)

    schemas: tuple[str, ...] = ()
    password_secret: str | None = None
    driver_jar: str | None = None
    jdbc_options: dict[str, str] = Field(default_factory=dict)

    @property
    def kind(self) -> Literal["folder", "postgres", "jdbc", "catalog"]:
        if is_postgres(self.location):
            return "postgres"
        if self.location.startswith("jdbc:"):
            return "jdbc"
        return "catalog" if self.location.startswith("catalog:") else "folder"

    @field_validator("location")
    @classmethod
    def _check_location(cls, location: str) -> str:
        if "://" in location and not is_postgres(location) and not location.startswith("jdbc:"):
            raise ValueError("write a folder, postgresql://..., jdbc:... or catalog:DATABASE")
        return refuse_password(location, PASSWORD_VARIABLE)

    @field_validator("attributes")
    @classmethod
    def _check_attributes(cls, written: tuple[str, ...]) -> tuple[str, ...]:
        names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in written]
        for name in names:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise ValueError(f"write '{name}' in letters, digits and _, starting with a letter")
            if name in RESERVED_NAMES or name.startswith("breaks_"):
                raise ValueError(f"cohortml has a column of its own called '{name}'")
        return tuple(dict.fromkeys(names))

    @field_validator("jdbc_options")
    @classmethod
    def _check_options(cls, options: dict[str, str]) -> dict[str, str]:
        refuse_password("".join(f";{key}=" for key in options), PASSWORD_VARIABLE)
        return options

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("not a known encoding; try utf-8, cp1252 or utf-16") from None
        return encoding
