"""A phenotype: who is a candidate, the classes, and how codes and notes decide between them."""

from datetime import date
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from cohortml.config.definitions import Definition
from cohortml.config.strict import Section, read_toml, suggestion
from cohortml.phenotypes.abstraction import AbstractionField, FieldName
from cohortml.phenotypes.code_checks import heading_problems
from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.concepts import Concept, Specialists
from cohortml.runtime.errors import SettingsError

SHIPPED = Path(__file__).with_name("shipped")
# What a reviewer may answer instead of a class.
UNDECIDED = ("cannot_tell", "unavailable")

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,62}$")]
ClassName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,62}$")]


class Candidates(Section):
    codes: str
    # A candidate with no code from this set is "isolated".
    isolated_from: str | None = None
    # Limits on the qualifying code: the patient's age in whole years, and its date.
    min_age: int | None = Field(None, ge=0)
    max_age: int | None = Field(None, ge=0)
    period_start: date | None = None
    period_end: date | None = None

    @property
    def has_age_limit(self) -> bool:
        return self.min_age is not None or self.max_age is not None

    @property
    def has_period(self) -> bool:
        return bool(self.period_start or self.period_end)


class Level(Section):
    """One yes-or-no question. The next level divides whichever side still has several classes."""

    name: ClassName
    positive: tuple[str, ...] = Field(min_length=1)
    negative: tuple[str, ...] = Field(min_length=1)


class Clause(Section):
    """Gives `label` to a patient with codes from `codes` and `also`, and none from `without`."""

    label: str
    codes: str | None = None
    also: str | None = None
    without: str | None = None


class LabelSources(Section):
    source: Literal["review", "codes", "both"] = "review"
    # A patient who meets clauses for different classes gets no label from codes.
    from_codes: tuple[Clause, ...] = ()
    # Hidden from every model while labels come from codes, as are the codes of `from_codes`.
    hidden_codes: str | None = None


class Phenotype(Definition):
    FIRST_KEYS: ClassVar = {
        "": "name title classes meanings code_sets candidates levels rule labels specialists "
        "concepts",
        "code_sets": "system codes excluding valid_from valid_until",
        "candidates": "codes isolated_from min_age max_age period_start period_end",
        "levels": "name positive negative",
        "rule": "label codes also without",
        "labels": "source from_codes hidden_codes",
        "labels.from_codes": "label codes also without",
        "specialists": "specialties note_types",
        "concepts": "terms ambiguous other_meaning own_meaning points_to points_away_from "
        "strength denial_counts",
    }

    name: Name
    title: str
    classes: tuple[ClassName, ...] = Field(min_length=2)
    # Shown to reviewers and in the report.
    meanings: dict[str, str] = Field(default_factory=dict)
    code_sets: dict[str, tuple[CodeRange, ...]]
    candidates: Candidates
    levels: tuple[Level, ...] = Field(min_length=1)
    # The code-only rule: the first clause that holds decides.
    rule: tuple[Clause, ...] = Field(min_length=1)
    labels: LabelSources = LabelSources()
    specialists: Specialists = Specialists()
    concepts: dict[str, Concept] = Field(default_factory=dict)
    # These decide nobody's class, so they are neither hashed nor stored with a model.
    abstraction: dict[FieldName, AbstractionField] = Field(default_factory=dict, exclude=True)

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        """All that accuracy is reported for: each class, then each level's positive side."""
        return {name: (name,) for name in self.classes} | {
            level.name: level.positive for level in self.levels
        }

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        clauses = self.rule + self.labels.from_codes
        sets = [self.candidates.codes, self.candidates.isolated_from, self.labels.hidden_codes]
        for name in sets + [name for c in clauses for name in (c.codes, c.also, c.without)]:
            if name is not None and name not in self.code_sets:
                raise ValueError(f"no code set '{name}': {suggestion(name, self.code_sets)}")
        used = [clause.label for clause in clauses] + list(self.meanings)
        used += [name for level in self.levels for name in level.positive + level.negative]
        used += [n for c in self.concepts.values() for n in (c.points_to, c.points_away_from) if n]
        for name in used:
            if name not in self.classes:
                raise ValueError(f"no class '{name}': {suggestion(name, self.classes)}")
        if len(set(self.classes)) < len(self.classes) or set(self.classes) & set(UNDECIDED):
            raise ValueError(f"classes must differ from each other and from {UNDECIDED}")
        if self.rule[-1] != Clause(label=self.rule[-1].label):
            raise ValueError("the last [[rule]] takes everyone else: give it a label alone")
        if self.labels.source != "review" and not self.labels.from_codes:
            raise ValueError("labels from codes need [[labels.from_codes]] clauses")
        return self

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        undivided = [sorted(self.classes)]
        for level in self.levels:
            group = sorted(level.positive + level.negative)
            if group not in undivided:
                raise ValueError(
                    f"level '{level.name}' must divide all classes, or one side of an earlier level"
                )
            if level.name in self.classes and level.positive != (level.name,):
                raise ValueError(f"level '{level.name}' has a class's name but another meaning")
            undivided.remove(group)
            undivided += [sorted(level.positive), sorted(level.negative)]
        for group in undivided:
            if len(group) > 1:
                raise ValueError(f"no level decides between {', '.join(group)}")
        return self


def phenotype_files(project_dir: Path | None = None) -> dict[str, Path]:
    """Every definition by name. A project's own takes the place of a shipped one."""
    folders = [SHIPPED] if project_dir is None else [SHIPPED, project_dir / "phenotypes"]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def load_phenotype(name: str, project_dir: Path | None = None) -> Phenotype:
    files = phenotype_files(project_dir)
    if name not in files:
        raise SettingsError(
            f"There is no phenotype '{name}': {suggestion(name, files)} "
            f"(your own goes in phenotypes/{name}.toml)"
        )
    phenotype = read_phenotype(files[name])
    if phenotype.name != name:
        raise SettingsError(f"{files[name]} says name = '{phenotype.name}'. Make it '{name}'.")
    return phenotype


def read_phenotype(path: Path) -> Phenotype:
    phenotype = read_toml(path, Phenotype)
    # Not a validator, since a model that was stored under such a definition must still open.
    if problems := heading_problems(phenotype.code_sets):
        raise SettingsError("\n  ".join([f"{path} needs fixing:", *problems[:20]]))
    return phenotype
