"""What `rates` and `trends` say about one measure, arranged as it is read."""

from collections.abc import Sequence

from cohortml.estimation.denominators import NO_DENOMINATOR
from cohortml.report.results import Row, Tables, first, where
from cohortml.report.wording import in_order

# The title, and what the denominator counts.
MEASURES = {
    "incidence": ("Incidence", "Person-years"),
    "period_prevalence": ("Period prevalence", "Persons"),
    "birth_prevalence": ("Birth prevalence", "Live births"),
}
NEVER_RATED = "No rate in any of these years; the table rates gives the reason for each"
_STANDARDS = {
    "us2000": "the 2000 US standard population",
    "who2000": "the WHO 2000–2025 world standard population",
    "esp2013": "the 2013 European standard population",
}


class MeasureFindings:
    def __init__(self, name: str, tables: Tables, stratifiers: Sequence[str]) -> None:
        self.name, self._stratifiers = name, stratifiers
        self.title, self.persons = MEASURES[name]
        self.unit = f"Per 10,000 {self.persons.lower()}"
        rows = where(tables["rates"], measure=name)
        self._rows = sorted(rows, key=lambda row: (row["first_year"], row["last_year"]))
        self._trends = where(tables["trends"], measure=name)
        self.by_codes = bool(where(rows, reference="codes"))
        self.standard = next(
            filter(None, (_STANDARDS.get(r["standard_population"]) for r in rows)), ""
        )

    @property
    def is_wanted(self) -> bool:
        """Whether a denominator was given: only then are there rows by subgroup."""
        return any(row["stratifier"] != "all" or row["denominator"] for row in self._rows)

    def yearly(self, label: str) -> list[Row]:
        rows = where(self._rows, label=label, stratifier="all")
        return [row for row in rows if row["first_year"] == row["last_year"]]

    def pooled(self, label: str) -> list[Row]:
        rows = where(self._rows, label=label, stratifier="all")
        return sorted(
            (row for row in rows if row["first_year"] < row["last_year"]),
            key=lambda row: row is self.whole(label),
        )

    def whole(self, label: str) -> Row:
        return _longest(where(self._rows, label=label, stratifier="all"))

    def trend(self, label: str) -> Row:
        return first(self._trends, label=label)

    def subgroups(self, label: str) -> dict[str, list[Row]]:
        """Each stratum over all of its years, for the stratifiers that have a denominator."""
        found = {}
        for stratifier in self._stratifiers:
            rows = where(self._rows, label=label, stratifier=stratifier)
            strata = in_order({row["stratum"] for row in rows})
            longest = [_over_all_years(where(rows, stratum=stratum)) for stratum in strata]
            if any(row["reason"] != NO_DENOMINATOR for row in longest):
                found[stratifier] = longest
        return found


def _over_all_years(rows: list[Row]) -> Row:
    """If no year counts, the first year's reason need not be that of the others."""
    row = _longest(rows)
    if row["denominator"] or row["first_year"] < row["last_year"]:
        return row
    reason = row["reason"] if len({one["reason"] for one in rows}) == 1 else NEVER_RATED
    return row | {"last_year": rows[-1]["last_year"], "reason": reason}


def _longest(rows: list[Row]) -> Row:
    return max(
        rows, key=lambda r: (bool(r["denominator"]), r["last_year"] - r["first_year"]), default={}
    )
