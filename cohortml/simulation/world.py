"""What is fixed in the simulated world: its calendar, its sites and its billing codes."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from importlib.resources import files
from random import Random
from typing import Any

from cohortml.simulation.phrases import Wording

START = datetime(2010, 1, 1)
END = datetime(2024, 12, 31)
ICD10_FROM = datetime(2015, 10, 1)
SPLIT_FROM = datetime(2022, 10, 1)  # Q21.1 and Q21.2 gained a fifth character


@cache
def table(name: str) -> dict[str, Any]:
    """One of the files in rates/."""
    return tomllib.loads(files(__package__).joinpath("rates", f"{name}.toml").read_text("utf-8"))


def pick(rng: Random, weights: Mapping[str, float]) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


@dataclass(frozen=True)
class Site:
    """A hospital and its habits; rates/sites.toml explains each."""

    key: str
    name: str
    catchment: float
    birth_rate: float
    typos: float
    first_echo_right: float
    specific_codes: float
    stray_codes: float
    prints_titles: float
    race: dict[str, float]
    hispanic: float
    spellings: dict[str, str]

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.key)

    def spell(self, value: str) -> str:
        return self.spellings.get(value, value)


@cache
def sites() -> dict[str, Site]:
    return {key: Site(key, **habits) for key, habits in table("sites").items()}


def tertiary_site(child: bool) -> Site:
    return sites()["childrens" if child else "adult"]


def billing_code(concept: str, day: datetime) -> tuple[str, str]:
    """The (system, code) under which a diagnosis or procedure was billed on that day."""
    codes = table("codes")
    if concept in codes["cpt"]:
        return "CPT", codes["cpt"][concept]
    if concept in codes["procedures"]:
        icd9, icd10 = codes["procedures"][concept]
        return ("ICD9PROC", icd9) if day < ICD10_FROM else ("ICD10PCS", icd10)
    icd9, icd10, _ = _diagnosis(concept, day)
    return ("ICD9CM", icd9) if day < ICD10_FROM else ("ICD10CM", icd10)


def billing_title(concept: str, day: datetime) -> str:
    """The title that a problem list prints for a diagnosis on that day."""
    icd9_titles = table("codes")["icd9_titles"]
    icd9, _, title = _diagnosis(concept, day)
    return str(icd9_titles.get(icd9, title) if day < ICD10_FROM else title)


def _diagnosis(concept: str, day: datetime) -> list[str]:
    codes = table("codes")
    row: list[str] = codes["diagnoses"][concept]
    if day >= SPLIT_FROM and concept in codes["after_split"]:
        return [row[0], *codes["after_split"][concept]]
    return row
