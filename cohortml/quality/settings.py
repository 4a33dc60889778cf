"""The `[validation]` table of cohortml.toml."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cohortml.config.strict import Section, suggestion
from cohortml.quality.rules import Rule, rules_for
from cohortml.records.codes import SYSTEMS, normalise, plain_system
from cohortml.records.schema import TABLES
from cohortml.records.values import SPELLINGS

CLOCK = re.compile(r"(?i)\b(current_(date|timestamp)|localtimestamp|curdate|now|unix_timestamp)\b")
_DOTTED_CODE = re.compile(r"""['"]([A-Za-z]?\d{2,3}\.[\w%]+)['"]""")


class Check(Section):
    """A check of the project's own, on one native table."""

    name: str
    table: str
    # Spark SQL that a good row meets, or the name and arguments of an expectation.
    condition: str | None = Field(None, min_length=1)
    expectation: str | None = None
    kwargs: dict[str, Any] = Field(default_factory=dict)
    severity: Literal["warning", "error", "fatal"] = "warning"
    description: str = ""

    @property
    def place(self) -> str:
        return f"validation.checks, {self.name}"

    @property
    def rule(self) -> Rule:
        # The SQL could name a patient, and descriptions are released.
        why = self.description or f"the project's check {self.name} fails"
        return Rule(self.name, self.severity, self.condition or "", why)

    @property
    def reads_clock(self) -> bool:
        return bool(CLOCK.search(f"{self.condition} {self.kwargs}"))

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        """A code with its dot would match no row, and the check would pass or fail them all."""
        written = f"{self.condition} {self.kwargs}"
        dotted = _DOTTED_CODE.search(written)
        if self.table == "codes" and dotted and re.search(r"(?i)\bcode\b", written):
            raise ValueError(f"checks see codes without dots: write '{normalise(dotted[1])}'")
        return self

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise ValueError("write the name in small letters, digits and _")
        if self.table not in TABLES:
            raise ValueError(f"unknown table '{self.table}': {suggestion(self.table, TABLES)}")
        taken = [rule.name for rule in rules_for(self.table)] + ["empty_table", "bad_row_share"]
        if self.name in taken or self.name.startswith("skipped_"):
            raise ValueError(f"cohortml has a rule of its own called '{self.name}'")
        if (self.condition is None) == (self.expectation is None):
            raise ValueError("give either a condition or an expectation")
        if self.condition and self.kwargs:
            raise ValueError("kwargs belong to an expectation")
        if self.expectation and self.severity == "error":
            raise ValueError("only a condition can quarantine rows; write warning or fatal")
        return self


class ValidationSettings(Section):
    # The run stops when a larger share of any one table's rows is quarantined.
    max_bad_share: float = Field(0.05, ge=0, le=1)
    # It stops too when a larger share of a table is skipped, or of a column cannot be used.
    max_skipped_share: float = Field(0.5, ge=0, le=1)
    # Column -> a site's own spelling -> the documented value.
    values: dict[str, dict[str, str]] = Field(default_factory=dict)
    checks: tuple[Check, ...] = ()

    def conditions_on(self, table: str) -> list[Check]:
        return [check for check in self.checks if check.table == table and check.condition]

    @field_validator("checks")
    @classmethod
    def _check_names(cls, checks: tuple[Check, ...]) -> tuple[Check, ...]:
        if len({(check.table, check.name) for check in checks}) < len(checks):
            raise ValueError("two checks of one table have the same name")
        return checks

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
