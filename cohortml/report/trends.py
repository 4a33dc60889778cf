"""Counts and rates by year, with the changes in coding that could pass for changes in disease."""

from datetime import date

from cohortml.estimation.eras import coding_changes
from cohortml.phenotypes.definition import Phenotype
from cohortml.report.plots import Plot, Series, count_axis, year_axis
from cohortml.report.rates import MeasureFindings
from cohortml.report.results import Row, where

_YEARS = {"index": "Year of the index date", "birth": "Year of birth"}


def code_changes(phenotype: Phenotype) -> list[tuple[str, date, str]]:
    """A letter, a date and what happened, for each change."""
    events = sorted(coding_changes(phenotype).items())
    return [(chr(ord("A") + n), on, "; ".join(what)) for n, (on, what) in enumerate(events)]


def count_plots(phenotype: Phenotype, counts: list[Row], has_model: bool) -> list[Plot]:
    """Patients by year, for each class."""
    columns = ("coded", "classified", "corrected") if has_model else ("coded", "corrected")
    plots = []
    for label in phenotype.classes:
        by_year = {r["year"]: r for r in where(counts, stratifier="all", label=label) if r["year"]}
        if by_year:
            across = _YEARS[next(iter(by_year.values()))["year_basis"]]
            kinds = dict(zip(columns, columns, strict=True))
            plots.append(_plot(phenotype, label, by_year, kinds, across, "Patients", 1))
    return plots


def rate_plots(phenotype: Phenotype, measure: MeasureFindings) -> list[Plot]:
    """The crude rate by year, for each class."""
    plots = []
    for label in phenotype.classes:
        by_year = {row["first_year"]: row for row in measure.yearly(label)}
        if any(row["rate"] is not None for row in by_year.values()):
            kinds = {"rate": "coded" if measure.by_codes else "corrected"}
            across = _YEARS["birth"] if measure.name == "birth_prevalence" else "Year"
            plots.append(_plot(phenotype, label, by_year, kinds, across, measure.unit, 0.001))
    return plots


def _plot(
    phenotype: Phenotype,
    label: str,
    by_year: dict[int, Row],
    kinds: dict[str, str],
    across: str,
    up: str,
    least_step: float,
) -> Plot:
    """`kinds` has the colour of each column."""
    years = range(min(by_year), max(by_year) + 1)
    series = [
        Series(
            kind,
            [(year + 0.5, by_year.get(year, {}).get(column)) for year in years],
            dots=True,
            intervals=[
                (year + 0.5, row[f"{column}_low"], row[f"{column}_high"])
                for year, row in by_year.items()
                if row.get(f"{column}_low") is not None
            ],
        )
        for column, kind in kinds.items()
    ]
    ends = [end for column in kinds for end in (column, f"{column}_high")]
    top = max(row.get(end) or 0 for row in by_year.values() for end in ends)
    marks = [
        (on.year + (on.timetuple().tm_yday - 1) / 366, letter)
        for letter, on, _ in code_changes(phenotype)
        if on.year in years
    ]
    return Plot(
        label, year_axis(across, years), count_axis(up, top, least_step), series, marks=marks
    )
