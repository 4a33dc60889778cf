"""What a phenotype looks for in notes."""

from typing import Self

from pydantic import Field, model_validator

from cohortml.config.strict import Section, suggestion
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
