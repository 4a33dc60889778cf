"""Figures as the report writes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from cohortml.records.stratifiers import STANDARD
from cohortml.report.results import Row

Format = Callable[[float], str]

_HEADINGS = {
    "age_group": "Age at index date, years",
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


def rate(value: float) -> str:
    """Three significant digits, since a rare disease has a small rate."""
    return f"{value:#.3g}".rstrip(".") if 0.001 <= value < 100 else f"{value:,.0f}"


def change(value: float) -> str:
    return f"{value + 0.0:+.1f}%".replace("-", "−")


def years(row: Row) -> str:
    first, last = row["first_year"], row["last_year"]
    return str(first) if first == last else f"{first}–{last}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def day(value: date) -> str:
    return f"{value.day} {value:%B %Y}"


def heading(variable: str) -> str:
    return _HEADINGS.get(variable, variable.replace("_", " ").capitalize())


def level(value: str, variable: str) -> str:
    """A site's name or an attribute's value stays as its owner wrote it."""
    is_ours = variable in (*STANDARD.of_accuracy, "has_notes") and variable != "site"
    return _WORDS.get(value, value.replace("_", " ").capitalize()) if is_ours else value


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
        if form is change:
            return f"{form(low)} to {form(high)}"
        return f"{form(low).removesuffix('%')}–{form(high)}"
