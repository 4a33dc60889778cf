"""What reviewers record about a chart besides its class."""

import math
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, StringConstraints, model_validator

from cohortml.config.strict import Section

# The columns that a worksheet, or the warehouse's `reviews`, has already.
_TAKEN = (
    "chart patient_id label reviewer comment reading answers_so_far phenotype sample_id "
    "reviewed_at minutes status run_id flow"
)


def _unused(name: str) -> str:
    if name.replace("_", "") in _TAKEN.replace("_", "").split():
        raise ValueError(f"every review has a column called {name}: choose another name")
    return name


FieldName = Annotated[
    str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,62}$"), AfterValidator(_unused)
]


class AbstractionField(Section):
    type: Literal["choice", "number", "date", "text"]
    # The question, as reviewers see it. Without one they see the field's name.
    title: str = ""
    choices: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError('a field of type "choice", and no other, lists `choices`')
        return self

    @property
    def expected(self) -> str:
        kinds = {"number": "a number", "date": "a date, such as 2020-03-04", "text": "text"}
        return kinds.get(self.type, f"one of {', '.join(self.choices)}")

    def value(self, text: str) -> str | float | date | None:
        """What `text` stands for, or None if it does not fit. Dates are ISO."""
        if self.type == "choice":
            spellings = {c.casefold(): c for c in self.choices} | {c: c for c in self.choices}
            return spellings.get(text) or spellings.get(text.casefold())
        try:
            if self.type == "number":
                return number if math.isfinite(number := float(text)) else None
            return date.fromisoformat(text[:10]) if self.type == "date" else text
        except ValueError:
            return None

    def spelling(self, text: str) -> str:
        """The one way in which this value is stored."""
        if (value := self.value(text)) is None:
            raise ValueError(f"must be empty or {self.expected}")
        return f"{value:.15g}" if isinstance(value, float) else str(value)
