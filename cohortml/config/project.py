"""A project: a folder holding cohortml.toml."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from cohortml.config import defaults
from cohortml.config.formats import Versioned
from cohortml.config.privacy import secure
from cohortml.config.strict import Section, TimeZone, read_toml, suggestion
from cohortml.disclosure.settings import ReleaseSettings
from cohortml.engine.settings import SparkSettings
from cohortml.estimation.settings import EstimateSettings
from cohortml.models.names import CODE_RULE, check_model_name
from cohortml.outcomes.definition import Outcome, load_outcome
from cohortml.outcomes.settings import OutcomeTraining
from cohortml.phenotypes.definition import Name, Phenotype, load_with_tests
from cohortml.phenotypes.sample_patients import SamplePatient
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.quality.settings import ValidationSettings
from cohortml.records.stratifiers import Stratifiers
from cohortml.report.settings import ReportSettings
from cohortml.runtime.errors import SettingsError
from cohortml.sources.definition import load_layout
from cohortml.sources.settings import SourceSettings
from cohortml.warehouse.settings import WarehouseSettings

SETTINGS_FILE = "cohortml.toml"


class Schedule(Section):
    """Cron expressions for `cohortml serve`; an empty one turns that schedule off."""

    run: str = "0 2 * * *"
    train: str = "0 4 1 * *"
    timezone: TimeZone = "UTC"
    # The waits before a deployment tries again when the source or warehouse is away or busy.
    retry_seconds: tuple[NonNegativeFloat, ...] = Field((60, 600), max_length=50)

    @field_validator("run", "train")
    @classmethod
    def _check_cron(cls, cron: str) -> str:
        """Its shape only. Prefect reads the fields, and is too slow to import here."""
        if cron and not cron.startswith("@") and len(cron.split()) not in (5, 6):
            raise ValueError('write a cron expression, as in "0 2 * * *" for 2:00 every day')
        return cron


class Settings(Versioned):
    phenotypes: tuple[Name, ...] = defaults.PHENOTYPES
    outcomes: tuple[Name, ...] = ()
    source: SourceSettings
    warehouse: WarehouseSettings = WarehouseSettings()
    validation: ValidationSettings = ValidationSettings()
    spark: SparkSettings = SparkSettings()
    schedule: Schedule = Schedule()
    estimates: EstimateSettings = EstimateSettings()
    report: ReportSettings = ReportSettings()
    release: ReleaseSettings = ReleaseSettings()
    phenotype: dict[Name, PhenotypeSettings] = Field(default_factory=dict)
    outcome_training: OutcomeTraining = OutcomeTraining()

    @property
    def stratifiers(self) -> Stratifiers:
        return Stratifiers(self.source.attributes, self.estimates.age_bands)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        listed = self.phenotypes + self.outcomes
        if len(set(listed)) < len(listed):
            raise ValueError("a name may stand only once in phenotypes and outcomes")
        # `init` writes an empty table, which must not stand in the way of a changed list.
        configured = {name for name, table in self.phenotype.items() if table.model_fields_set}
        for name in configured - set(self.phenotypes):
            raise ValueError(
                f"there is a [phenotype.{name}], but phenotypes = {list(self.phenotypes)}. "
                "Correct whichever is misspelt, or remove the table"
            )
        return self


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        folder = Path(folder).expanduser().resolve()
        if not (folder / SETTINGS_FILE).is_file():
            raise SettingsError(
                f"There is no {SETTINGS_FILE} in {folder}. Name a project with `cohortml -C DIR`, "
                "or make one with `cohortml init DIR --source PATH`."
            )
        secure(folder)
        return cls(folder, read_toml(folder / SETTINGS_FILE, Settings))

    @property
    def state(self) -> Path:
        """Models, reviews and working copies of patient data: for the owner's eyes only."""
        state = self.folder / "state"
        state.mkdir(mode=0o700, exist_ok=True)
        return state

    @property
    def settings_hash(self) -> str:
        given = self.settings.model_dump_json(exclude_defaults=True)
        return hashlib.sha256(given.encode()).hexdigest()[:16]

    def phenotype(self, name: str) -> Phenotype:
        return self.phenotype_and_tests(name)[0]

    def phenotype_and_tests(self, name: str) -> tuple[Phenotype, tuple[SamplePatient, ...]]:
        source = self.settings.source
        folder = (
            self.folder / Path(source.location).expanduser() if source.kind == "folder" else None
        )
        phenotype, tests = load_with_tests(name, self.folder, folder)
        known = ("site", "sex", "race", "ethnicity", *source.attributes)
        for column in (column for column in phenotype.candidates.where if column not in known):
            raise SettingsError(
                f"{name}, candidates.where: no column '{column}'. Add it to `attributes` under "
                f"[source] in {SETTINGS_FILE}, or {suggestion(column, known)}"
            )
        if phenotype.candidates.has_period:
            stated = source.shifted_dates
            if load_layout(source.layout, self.folder).shifted_dates if stated is None else stated:
                raise SettingsError(
                    f"{name} has a period, which a source with shifted dates cannot keep. "
                    "Remove period_start and period_end."
                )
        return phenotype, tests

    def definition(self, name: str) -> Phenotype | Outcome:
        is_outcome = name in self.settings.outcomes
        return load_outcome(name, self.folder) if is_outcome else self.phenotype(name)

    def phenotype_settings(self, name: str) -> PhenotypeSettings:
        return self.settings.phenotype.get(name, PhenotypeSettings())

    def check_models(self) -> None:
        for name in self.settings.phenotypes:
            phenotype, model = self.phenotype(name), self.phenotype_settings(name).model
            if model != CODE_RULE:
                check_model_name(model, phenotype)

    def listed(self, name: str) -> str:
        """`name`, if it is one of the project's phenotypes or outcomes."""
        names = self.settings.phenotypes + self.settings.outcomes
        if name not in names:
            raise SettingsError(
                f"'{name}' is not listed under phenotypes or outcomes in {SETTINGS_FILE}: "
                f"add it there, or {suggestion(name, names)}"
            )
        return name

    def listed_phenotype(self, name: str) -> Phenotype:
        if self.listed(name) not in self.settings.phenotypes:
            raise SettingsError(f"{name} is an outcome, and this is for phenotypes.")
        return self.phenotype(name)
