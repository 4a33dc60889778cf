"""Counts and rates by year, with the changes in coding that could pass for changes in disease."""

from datetime import date

from cohortml.phenotypes.definition import Phenotype
from cohortml.records.codes import US_ICD10_START
from cohortml.report.plots import Plot, Series, count_axis, year_axis
from cohortml.report.results import Row, first, where

_YEARS = {"index": "Year of first qualifying code", "birth": "Year of birth"}
_PERSONS = {"population": "people", "live_births": "live births"}


def code_changes(phenotype: Phenotype, counts: list[Row]) -> list[tuple[str, date, str]]:
    """A letter, a date and what happened, for each change within the years of `counts`."""
    ranges = [entry for entries in phenotype.code_sets.values() for entry in entries]
    events: dict[date, list[str]] = {}
    if {"ICD9CM", "ICD10CM"} <= {entry.system for entry in ranges}:
        events[US_ICD10_START] = ["ICD-10-CM replaced ICD-9-CM in the United States"]
    for end, verb in (("valid_from", "came into use"), ("valid_until", "went out of use")):
        for on in {getattr(entry, end) for entry in ranges} - {None}:
            codes = {code for entry in ranges if getattr(entry, end) == on for code in entry.codes}
            events.setdefault(on, []).append(f"{', '.join(sorted(codes))} {verb}")
    years = [row["year"] for row in counts if row["year"]]
    days = sorted(on for on in events if years and min(years) <= on.year <= max(years))
    return [(chr(ord("A") + n), on, "; ".join(events[on])) for n, on in enumerate(days)]


def trend_plots(phenotype: Phenotype, counts: list[Row], has_model: bool) -> list[list[Plot]]:
    """Rows with a plot for each class: patients, then the rates against each denominator."""
    marks = [
        (on.year + (on.timetuple().tm_yday - 1) / 366, letter)
        for letter, on, _ in code_changes(phenotype, counts)
    ]
    yearly = [row for row in counts if row["year"]]
    kinds = ("coded", "classified", "corrected") if has_model else ("coded", "corrected")
    wanted = [("all", kinds), ("all", ("rate",)), ("births", ("rate",))]
    panels: list[list[Plot]] = []
    for stratifier, columns in wanted:
        panels.append([])
        for label in phenotype.classes:
            rows = where(yearly, stratifier=stratifier, label=label)
            ends = (*columns, f"{columns[-1]}_high")
            if values := [row[end] for row in rows for end in ends if row[end] is not None]:
                panels[-1].append(_plot(label, rows, columns, max(values), marks))
    return [plots for plots in panels if plots]


def _plot(
    label: str,
    rows: list[Row],
    columns: tuple[str, ...],
    top: float,
    marks: list[tuple[float, str]],
) -> Plot:
    years = range(min(row["year"] for row in rows), max(row["year"] for row in rows) + 1)
    across = year_axis(_YEARS[rows[0]["year_basis"]], years)
    up = count_axis("Patients", top)
    if columns == ("rate",):
        kind = next(row["denominator_kind"] for row in rows if row["denominator_kind"])
        up = count_axis(f"Per 10,000 {_PERSONS[kind]}", top, least_step=0.001)
    series = [
        Series(
            "corrected" if column == "rate" else column,
            [(year + 0.5, first(rows, year=year).get(column)) for year in years],
            dots=True,
            intervals=[
                (row["year"] + 0.5, row[f"{column}_low"], row[f"{column}_high"])
                for row in rows
                if row.get(f"{column}_low") is not None
            ],
        )
        for column in columns
    ]
    inside = [mark for mark in marks if across.low <= mark[0] <= across.high]
    return Plot(label, across, up, series, marks=inside)
