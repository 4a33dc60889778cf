"""What a phenotype looks for in notes."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import Field, model_validator

from cohortml.config.strict import Section, suggestion
from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.titles import title_terms
from cohortml.records.values import OTHER, SPELLINGS
from cohortml.text.mentions.terms import Terms


class Concept(Terms):
    # The classes that an affirmed mention argues for and against, and how hard: 1 for a stated
    # diagnosis, less for a hint. These are a model's starting point, which labels then correct.
    points_to: str | None = None
    points_away_from: str | None = None
    strength: float = Field(1.0, gt=0, le=3)
    # False for one of many ways to belong to a class: "no VSD" leaves every other defect open.
    denial_counts: bool = True
    # False for a congenital defect that a procedure or an injury can imitate.
    acquired_counts: bool = True
    # Until this age the finding is normal. It counts if it is seen later and stays, or is repaired.
    normal_until_days: int = Field(0, ge=0)
    # Concepts that this one is a loose name for: after "primum ASD", "the ASD" is that defect.
    explained_by: tuple[str, ...] = ()
    # A code set whose official titles are terms too. Loading the definition spells them out.
    titles_of: str | None = None

    def has_terms(self) -> bool:
        return bool(self.titles_of) or super().has_terms()

    def with_titles(self, code_sets: Mapping[str, Sequence[CodeRange]]) -> Self:
        if self.titles_of is None:
            return self
        if self.titles_of not in code_sets:
            raise ValueError(
                f"no code set '{self.titles_of}': {suggestion(self.titles_of, code_sets)}"
            )
        if not (terms := title_terms(code_sets[self.titles_of])):
            raise ValueError(f"no code of '{self.titles_of}' has an ICD title that makes a term")
        return self.model_copy(update={"terms": (*self.terms, *terms), "titles_of": None})


class Specialists(Section):
    """Whose notes settle the question: those of these specialties, and those of these types."""

    specialties: tuple[str, ...] = ()
    note_types: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        """Notes hold only the documented values, so any other would match none."""
        for column, values in (("specialty", self.specialties), ("note_type", self.note_types)):
            known = [*SPELLINGS[column], OTHER]
            for value in (value for value in values if value not in known):
                raise ValueError(f"no {column} '{value}': {suggestion(value, known)}")
        return self
