"""An outcome: who is eligible, the label, and what may be known at the prediction time."""

import json
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cohortml.config.definitions import Definition
from cohortml.config.strict import Section, parse_toml, read_toml, suggestion
from cohortml.phenotypes.definition import Name
from cohortml.records.codes import System
from cohortml.records.values import OTHER, SPELLINGS
from cohortml.runtime.errors import SettingsError

SHIPPED = Path(__file__).with_name("shipped")


def _documented(column: str) -> AfterValidator:
    def check(value: str) -> str:
        known = dict.fromkeys([*SPELLINGS[column], OTHER])
        if value not in known:
            raise ValueError(f"'{value}' is no {column}: {suggestion(value, known)}")
        return value

    return AfterValidator(check)


EncounterType = Annotated[str, _documented("encounter_type")]
NoteType = Annotated[str, _documented("note_type")]


class Eligible(Section):
    # Empty means all.
    encounter_types: tuple[EncounterType, ...] = ()
    survivors_only: bool = False
    # A newborn's encounter has that type, or starts on the day of birth.
    newborns: bool = True
    # In whole years, at the encounter's start.
    min_age: int | None = Field(None, ge=0)
    max_age: int | None = Field(None, ge=0)


class Label(Section):
    """A value in the `outcomes` table under the outcome's name always wins over `event`."""

    event: Literal["supplied", "death_in_hospital", "death", "readmission"] = "supplied"
    # A death is counted from the prediction's `after`, and a readmission from discharge.
    within_days: int | None = Field(None, ge=1)
    # The encounters that count as a readmission.
    encounter_types: tuple[EncounterType, ...] = ("inpatient", "unknown")

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if (self.event in ("death", "readmission")) != (self.within_days is not None):
            raise ValueError("the events death and readmission need within_days; no other takes it")
        return self


class PredictionTime(Section):
    # `last_day` is the midnight that begins the encounter's last day.
    after: Literal["start", "last_day", "end"] = "start"
    hours: int = Field(0, ge=0, le=24 * 365)

    @property
    def in_hindsight(self) -> bool:
        """Nobody knows at midnight that a stay's last day has begun."""
        return self.after == "last_day"


class Notes(Section):
    # Empty means all.
    types: tuple[NoteType, ...] = ()
    max_words: int = Field(2500, ge=1, le=100_000)
    # Which words of a longer text are read.
    keep: Literal["first", "last"] = "first"

    @property
    def word_limit(self) -> int:
        """`max_words`, negative where they are counted from the end."""
        return self.max_words if self.keep == "first" else -self.max_words


class Codes(Section):
    systems: tuple[System, ...] = ("ICD9CM", "ICD9PROC", "ICD10CM", "ICD10PCS")


class Outcome(Definition):
    FIRST_KEYS: ClassVar = {
        "": "name title eligible label prediction notes codes",
        "eligible": "encounter_types survivors_only newborns min_age max_age",
        "label": "event within_days encounter_types",
        "prediction": "after hours",
        "notes": "types max_words keep",
        "codes": "systems",
    }

    name: Name
    title: str = ""
    eligible: Eligible = Eligible()
    label: Label = Label()
    prediction: PredictionTime = PredictionTime(hours=24)
    notes: Notes = Notes()
    codes: Codes = Codes()

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.label.event == "death_in_hospital" and self.prediction.after == "end":
            raise ValueError("death in hospital is known by the end: predict after the start")
        return self


def outcome_files(project_dir: Path | None = None) -> dict[str, Path]:
    """Every definition by name. A project's own takes the place of a shipped one."""
    folders = [SHIPPED] if project_dir is None else [SHIPPED, project_dir / "outcomes"]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def load_outcome(name: str, project_dir: Path | None = None) -> Outcome:
    """A name without a file is an outcome that the `outcomes` table supplies."""
    files = outcome_files(project_dir)
    if name not in files:
        return parse_toml(f"name = {json.dumps(name)}", Outcome, f"The outcome '{name}'")
    outcome = read_toml(files[name], Outcome)
    if outcome.name != name:
        raise SettingsError(f"{files[name]} says name = '{outcome.name}'. Make it '{name}'.")
    return outcome
