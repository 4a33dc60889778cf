"""A definition's `[[tests]]`: made-up patients, each with the answer that they should get."""

import datetime
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from cohortml.config.strict import Section, suggestion
from cohortml.phenotypes.code_sets import KnownSystem
from cohortml.phenotypes.criteria import EncounterType, Texts
from cohortml.records.codes import is_well_formed


class SampleEvent(Section):
    """A code, a medication by its `name`, a measurement with its `value`, or a `note`."""

    date: datetime.date
    encounter_type: EncounterType = "outpatient"
    system: KnownSystem | None = None
    code: str | None = None
    name: str | None = None
    value: float | None = None
    unit: str | None = None
    note: str | None = None

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if bool(self.note) == bool(self.code or self.name) or bool(self.code) != bool(self.system):
            raise ValueError("an event has `system` and `code`, or `name`, or `note`")
        if self.system and self.code and not is_well_formed(self.system, self.code):
            raise ValueError(f"'{self.code}' is not a code of {self.system}")
        return self


class Expected(Section):
    """Only what is given is checked."""

    candidate: bool = True
    index_date: datetime.date | None = None
    found_by: Literal["codes", "measurements", "medications", "notes"] | None = None
    rule_label: str | None = None
    isolated: bool | None = None
    # All the concepts that the notes affirm.
    mentions: Texts | None = None

    def check(self, key: str, classes: Sequence[str], concepts: Sequence[str]) -> None:
        if self.rule_label and self.rule_label not in classes:
            close = suggestion(self.rule_label, classes)
            raise ValueError(f"{key}: no class '{self.rule_label}': {close}")
        for name in (name for name in self.mentions or () if name not in concepts):
            raise ValueError(f"{key}: no concept '{name}': {suggestion(name, concepts)}")


class SamplePatient(Section):
    name: str
    birth_date: datetime.date | None = None
    # The patient's values of the columns in `where`.
    attributes: dict[str, str] = Field(default_factory=dict)
    events: tuple[SampleEvent, ...] = Field(min_length=1)
    expect: Expected
