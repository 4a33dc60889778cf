"""A phenotype: who is a candidate, the classes, and how codes and notes decide between them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from cohortml.config.definitions import Definition
from cohortml.config.strict import Section, suggestion, validated
from cohortml.phenotypes.abstraction import AbstractionField, FieldName
from cohortml.phenotypes.code_checks import heading_problems, wildcard_problems
from cohortml.phenotypes.code_sets import DRUG_SYSTEMS, LAB_SYSTEMS, CodeRange
from cohortml.phenotypes.concepts import Concept, Specialists
from cohortml.phenotypes.criteria import WAYS, Candidates, Clause, Criterion
from cohortml.phenotypes.definition_files import definition_table, phenotype_files
from cohortml.phenotypes.sample_patients import SamplePatient
from cohortml.runtime.errors import SettingsError

# What a reviewer may answer instead of a class.
UNDECIDED = ("cannot_tell", "unavailable")

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,62}$")]
ClassName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,62}$")]


class Level(Section):
    """One yes-or-no question. The next level divides whichever side still has several classes."""

    name: ClassName
    positive: tuple[str, ...] = Field(min_length=1)
    negative: tuple[str, ...] = Field(min_length=1)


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
    code_sets: dict[str, tuple[CodeRange, ...]] = Field(default_factory=dict)
    candidates: Candidates
    # By default, each class in turn against those after it.
    levels: tuple[Level, ...] = Field((), validate_default=True)
    # The code-only rule: the first clause that holds decides.
    rule: tuple[Clause, ...] = Field(min_length=1)
    labels: LabelSources = LabelSources()
    specialists: Specialists = Specialists()
    concepts: dict[str, Concept] = Field(default_factory=dict)
    # Classes whose concepts can hold together, in the order in which they then win.
    precedence: tuple[str, ...] = ()
    # These decide nobody's class, so they are neither hashed nor stored with a model.
    abstraction: dict[FieldName, AbstractionField] = Field(default_factory=dict, exclude=True)

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        """All that accuracy is reported for: each class, then each level's positive side."""
        return {name: (name,) for name in self.classes} | {
            level.name: level.positive for level in self.levels
        }

    @property
    def candidate_sets(self) -> list[str]:
        """The sets that can help to make a candidate."""
        named = {one.codes for _, one in self.candidates.walk(with_none=False)}
        return [name for name in self.code_sets if name in named]

    @property
    def lab_and_drug_sets(self) -> list[str]:
        """The sets that are looked for in measurements and medications too."""
        compared = {one.codes for _, one in self.criteria() if one.compares_values}
        return [
            name
            for name, parts in self.code_sets.items()
            if name in compared or any(part.system in LAB_SYSTEMS + DRUG_SYSTEMS for part in parts)
        ]

    @property
    def ways_found(self) -> tuple[str, ...]:
        """The values that `found_by` can take."""
        sets = self.candidate_sets
        beyond_codes = any(name in sets for name in self.lab_and_drug_sets)
        by_notes = any(one.mentions for _, one in self.candidates.walk(with_none=False))
        possible = bool(sets), beyond_codes, beyond_codes, by_notes
        return tuple(way for way, is_possible in zip(WAYS, possible, strict=True) if is_possible)

    @property
    def one_code_qualifies(self) -> bool:
        """Whether everyone with a code from one set is a candidate, age and period aside."""
        is_bare = self.candidates.plain() == Criterion(codes=self.candidates.codes)
        return is_bare and not self.candidates.where and self.ways_found == ("codes",)

    def criteria(self) -> Iterator[tuple[str, Criterion]]:
        """Every criterion, however deep, with its key in the file."""
        yield from self.candidates.walk("candidates")
        for key, clauses in (("rule", self.rule), ("labels.from_codes", self.labels.from_codes)):
            for place, clause in enumerate(clauses):
                yield from clause.walk(f"{key}.{place}")

    @field_validator("levels")
    @classmethod
    def _each_class_in_turn(cls, levels: tuple[Level, ...], info: ValidationInfo) -> Any:
        classes = info.data.get("classes", ())
        return levels or tuple(
            Level(name=name, positive=(name,), negative=classes[after:])
            for after, name in enumerate(classes[:-1], 1)
        )

    @model_validator(mode="after")
    def _check_criteria(self) -> Self:
        sets = {"labels.hidden_codes": self.labels.hidden_codes}
        for key, one in self.criteria():
            for own in ("codes", "also", "without", "isolated_from"):
                sets[f"{key}.{own}"] = getattr(one, own, None)
            for name in (name for name in one.mentions if name not in self.concepts):
                fix = suggestion(name, self.concepts) if self.concepts else f"add [concepts.{name}]"
                raise ValueError(f"{key}.mentions: no concept '{name}': {fix}")
            if one.mentions and key.startswith("labels"):
                raise ValueError(f"{key}: a model would read its labels in the notes; use `codes`")
        for key, named in sets.items():
            if named is not None and named not in self.code_sets:
                fix = suggestion(named, self.code_sets) if self.code_sets else "add [code_sets]"
                raise ValueError(f"{key}: no code set '{named}': {fix}")
        return self

    @field_validator("concepts")
    @classmethod
    def _resolve_concepts(
        cls, concepts: dict[str, Concept], info: ValidationInfo
    ) -> dict[str, Concept]:
        for name in (n for own in concepts.values() for n in own.explained_by if n not in concepts):
            raise ValueError(f"no concept '{name}': {suggestion(name, concepts)}")
        if "code_sets" not in info.data:
            return concepts
        return {name: own.with_titles(info.data["code_sets"]) for name, own in concepts.items()}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        clauses = self.rule + self.labels.from_codes
        used = [clause.label for clause in clauses] + [*self.meanings, *self.precedence]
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


class _File(Phenotype):
    """What a file holds besides the definition: no part of its hash, nor of a model."""

    # Resolved before validation, and listed so that a misspelling of it is recognised.
    extends: str | None = None
    tests: tuple[SamplePatient, ...] = ()

    @model_validator(mode="after")
    def _check_tests(self) -> Self:
        for place, patient in enumerate(self.tests):
            patient.expect.check(f"tests.{place}.expect", self.classes, [*self.concepts])
        return self


def load_phenotype(
    name: str, project_dir: Path | None = None, source: Path | None = None
) -> Phenotype:
    return load_with_tests(name, project_dir, source)[0]


def load_with_tests(
    name: str, project_dir: Path | None = None, source: Path | None = None
) -> tuple[Phenotype, tuple[SamplePatient, ...]]:
    """`source` is the project's source folder, in which OMOP's vocabulary is looked for."""
    files = phenotype_files(project_dir)
    if name not in files:
        raise SettingsError(
            f"There is no phenotype '{name}': {suggestion(name, files)} "
            f"(your own goes in phenotypes/{name}.toml)"
        )
    phenotype, tests = _read(files[name], source)
    if phenotype.name != name:
        raise SettingsError(f"{files[name]} says name = '{phenotype.name}'. Make it '{name}'.")
    return phenotype, tests


def read_phenotype(path: Path) -> Phenotype:
    return _read(path.absolute(), None)[0]


def _read(path: Path, source: Path | None) -> tuple[Phenotype, tuple[SamplePatient, ...]]:
    file = validated(definition_table(path, source), _File, str(path))
    # Not a validator, since a model that was stored under such a definition must still open.
    if problems := wildcard_problems(file.code_sets) + heading_problems(file.code_sets):
        raise SettingsError("\n  ".join([f"{path} needs fixing:", *problems[:20]]))
    keys = {key: getattr(file, key) for key in Phenotype.model_fields}
    return Phenotype.model_construct(**keys), file.tests
