"""Figures as the report writes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from cohortml.report.results import Row

Format = Callable[[float], str]

_HEADINGS = {
    "age_group": "Age at first code, years",
    "has_notes": "Has notes",
    "isolated": "Isolated code",
}
_WORDS = {
    "true": "Yes",
    "false": "No",
    "non_hispanic": "Not Hispanic",
    "american_indian": "American Indian",
    "pacific_islander": "Pacific Islander",
}


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float) -> str:
    # 100% and 0% would read as if there were no exception.
    return f"{value:.1%}" if 0.0005 < min(value, 1 - value) < 0.005 else f"{value:.0%}"


def decimal(value: float) -> str:
    return f"{value:,.2f}" if abs(value) < 10 else f"{value:,.1f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def day(value: date) -> str:
    return f"{value.day} {value:%B %Y}"


def heading(variable: str) -> str:
    return _HEADINGS.get(variable, variable.replace("_", " ").capitalize())


def level(value: str, variable: str) -> str:
    """A site's name stays as its owner wrote it."""
    return value if variable == "site" else _WORDS.get(value, value.replace("_", " ").capitalize())


def in_order(values: set[str]) -> list[str]:
    """Ages from the youngest, yes before no, names by the alphabet, and `unknown` last."""
    places = {"true": -1, "other": 1000, "unknown": 1001}

    def place(value: str) -> int:
        age = re.fullmatch(r"(\d{1,3})(\+|-\d+)?", value)
        return int(age[1]) if age else places.get(value, 0)

    return sorted(values, key=lambda value: (place(value), value))


@dataclass(frozen=True)
class Wording:
    # What stands for a figure that is missing.
    gap: str

    def figure(self, row: Row, column: str, form: Format = whole) -> str:
        return self.gap if row.get(column) is None else form(row[column])

    def interval(self, row: Row, column: str, form: Format = whole) -> str:
        low, high = row.get(f"{column}_low"), row.get(f"{column}_high")
        if low is None or high is None:
            return ""
        return f"{form(low).removesuffix('%')}–{form(high)}"
