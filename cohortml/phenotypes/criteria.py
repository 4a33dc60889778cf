"""Criteria: what a patient's records must show, for candidates and for the code-only rule alike."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from cohortml.config.strict import Section, suggestion
from cohortml.records.values import OTHER, SPELLINGS, recognised_value

# The keys that say what a criterion is about. The others limit it.
SUBJECTS = ("codes", "mentions", "any", "all")
# What can make a candidate. `found_by` is the first that is enough, with those before it.
WAYS = ("codes", "measurements", "medications", "notes")
_UNIT_SPELLINGS = {"percent": "%", "μ": "u", "mcg": "ug", "litre": "l", "liter": "l"}


def plain_unit(written: str | None) -> str:
    """One spelling of a unit. Nothing is converted."""
    unit = "".join((written or "").casefold().split())
    for spelling, usual in _UNIT_SPELLINGS.items():
        unit = unit.replace(spelling, usual)
    return unit


def _as_texts(given: Any) -> Any:
    items = [given] if isinstance(given, str | int) else given
    if not isinstance(items, list | tuple):
        return items
    return [str(item) if isinstance(item, int) else item for item in items]


def _known_encounter_type(value: str) -> str:
    if value not in (known := [*SPELLINGS["encounter_type"], OTHER]):
        raise ValueError(f"no encounter type '{value}': {suggestion(value, dict.fromkeys(known))}")
    return value


# A list, or its only item.
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
EncounterType = Annotated[str, AfterValidator(_known_encounter_type)]


class Criterion(Section):
    """Met on a day, and again on each later day that completes it anew."""

    # A code set, or concepts that a note affirms, or other criteria.
    codes: str | None = None
    mentions: Texts = ()
    any: tuple["Criterion", ...] = ()
    all: tuple["Criterion", ...] = ()
    # A patient who meets one of these, at any time, does not meet this criterion.
    none: tuple["Criterion", ...] = ()

    # Distinct days, each `days_apart` or more after the one before.
    at_least: int = Field(1, ge=1, le=50)
    days_apart: int = Field(1, ge=0, le=100_000)
    # From the first of the counted days, or of the parts of `all`, to the last.
    within_days: int | None = Field(None, ge=0, le=100_000)
    encounter_types: Annotated[tuple[EncounterType, ...], BeforeValidator(_as_texts)] = ()
    # Both limits are inclusive.
    min_value: FiniteFloat | None = None
    max_value: FiniteFloat | None = None
    unit: str | None = None

    @property
    def has_subject(self) -> bool:
        return any(getattr(self, key) for key in SUBJECTS)

    @property
    def compares_values(self) -> bool:
        return self.min_value is not None or self.max_value is not None

    def plain(self) -> "Criterion":
        """The same criterion with one subject at most, and nothing that a subclass adds."""
        keys = {name: getattr(self, name) for name in Criterion.model_fields}
        parts = [part.plain() for part in self.all]
        # In `all`, a part that only excludes has no day of its own.
        excluded = [one for part in parts if not part.has_subject for one in part.none]
        keys["none"] = (*(part.plain() for part in self.none), *excluded)
        keys["any"] = tuple(part.plain() for part in self.any)
        keys["all"] = tuple(part for part in parts if part.has_subject)
        if keys["any"] and keys["all"]:
            keys |= {"any": (), "all": (*keys["all"], Criterion(any=keys["any"]))}
        return Criterion.model_construct(**keys)

    def can_be_met_by(self, subject: Literal["codes", "mentions"]) -> bool:
        """Whether a plain criterion can be met by records of this kind alone."""
        if self.all:
            return all(part.can_be_met_by(subject) for part in self.all)
        return bool(getattr(self, subject)) or any(one.can_be_met_by(subject) for one in self.any)

    def walk(self, key: str = "", with_none: bool = True) -> Iterator[tuple[str, "Criterion"]]:
        """This criterion and all inside it, each with its key."""
        yield key, self
        for group in ("any", "all", "none") if with_none else ("any", "all"):
            for place, part in enumerate(getattr(self, group)):
                yield from part.walk(f"{key}.{group}.{place}", with_none)

    @model_validator(mode="after")
    def _check_subject(self) -> Self:
        given = [key for key in SUBJECTS if getattr(self, key)]
        if len(given) > 1 and given != ["any", "all"]:
            raise ValueError(
                f"`{given[0]}` and `{given[1]}` cannot stand together: make each an item of one "
                "`any` or `all`, as in any = [{ codes = ... }, { mentions = ... }]"
            )
        needy = [*self.any, *self.none, *(part for part in self.all if not part.none)]
        if not all(part.plain().has_subject for part in needy):
            raise ValueError("each criterion needs one of `codes`, `mentions`, `any` and `all`")
        if not given and (self.encounter_types or self.at_least > 1):
            raise ValueError("say what is counted or limited, with `codes`, `mentions` or `any`")
        return self

    @model_validator(mode="after")
    def _check_days(self) -> Self:
        if self.all and self.at_least > 1:
            raise ValueError("`all` cannot be counted: put `at_least` on one of its parts")
        is_spaced = self.days_apart > 1 or (self.within_days is not None and not self.all)
        if is_spaced and "at_least" not in self.model_fields_set:
            raise ValueError(
                "`days_apart` needs `at_least`, and `within_days` needs `at_least` or `all`: "
                "add at_least = 2, or remove it"
            )
        shortest = (self.at_least - 1) * max(self.days_apart, 1)
        if self.within_days is not None and self.within_days < shortest:
            raise ValueError(f"nobody can meet this: `within_days` must be {shortest} or more")
        return self

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.compares_values and not self.codes:
            raise ValueError("`min_value` and `max_value` go beside the `codes` that they limit")
        if self.unit is not None and not self.compares_values:
            raise ValueError("`unit` needs `min_value` or `max_value`")
        limits = [limit for limit in (self.min_value, self.max_value) if limit is not None]
        if limits != sorted(limits):
            raise ValueError("`min_value` is above `max_value`; for either side, use `any`")
        return self


class Candidates(Criterion):
    # A candidate with no code from this set is "isolated".
    isolated_from: str | None = None
    # Limits on the day on which the criterion is met: the age in whole years, and the date.
    min_age: int | None = Field(None, ge=0)
    max_age: int | None = Field(None, ge=0)
    period_start: date | None = None
    period_end: date | None = None
    # The values that a column may have at the index encounter.
    where: dict[str, Annotated[Texts, Field(min_length=1)]] = Field(default_factory=dict)

    @property
    def has_age_limit(self) -> bool:
        return self.min_age is not None or self.max_age is not None

    @property
    def has_period(self) -> bool:
        return bool(self.period_start or self.period_end)

    @property
    def inclusion(self) -> Criterion:
        """What gives the index date: the criterion without its exclusions."""
        return self.plain().model_copy(update={"none": ()})

    @model_validator(mode="after")
    def _check_inclusion(self) -> Self:
        if not self.inclusion.has_subject:
            raise ValueError("say who is a candidate, with `codes`, `mentions`, `any` or `all`")
        return self

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        for low, high in (("min_age", "max_age"), ("period_start", "period_end")):
            ends = [end for key in (low, high) if (end := getattr(self, key)) is not None]
            if ends != sorted(ends):
                raise ValueError(f"nobody can meet this: `{low}` is past `{high}`")
        for column in sorted(self.where.keys() & {"sex", "race", "ethnicity"}):
            known = SPELLINGS[column]
            for value in (one for one in self.where[column] if one.strip().lower() not in known):
                close = suggestion(recognised_value(column, value) or value, known)
                raise ValueError(f"where: no {column} '{value}': {close}")
        return self


class Clause(Criterion):
    """Gives `label` to a patient who meets it, with a code from `also` and none from `without`."""

    label: str
    also: str | None = None
    without: str | None = None

    def plain(self) -> Criterion:
        whole = super().plain()
        if self.also:
            whole = Criterion(all=(whole, Criterion(codes=self.also))[whole == Criterion() :])
        if self.without:
            whole = whole.model_copy(update={"none": (*whole.none, Criterion(codes=self.without))})
        return whole.plain()
