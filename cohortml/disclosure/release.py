"""The tables of a release, from those of a run."""

import tomllib
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files

import pyarrow as pa

from cohortml.disclosure import accuracy, counts, portability, rates
from cohortml.disclosure.rounding import BASE, Rounding
from cohortml.report.results import Row, Tables, about
from cohortml.report.revisions import REVISIONS, revision_rows
from cohortml.warehouse.schema import declared_tables

FORMAT_VERSION = 2
RELEASED: dict[str, dict[str, list[str]]] = tomllib.loads(
    files("cohortml.disclosure").joinpath("released.toml").read_text(encoding="utf-8")
)
# Each gives the rows of the table that it is named after.
_OF_A_PHENOTYPE: tuple[Callable[[Tables, Rounding], Iterator[Row]], ...] = (
    counts.attrition,
    rates.trends,
    counts.cohort_characteristics,
    accuracy.ppv_report,
    accuracy.confusion_matrix,
    accuracy.model_curves,
    accuracy.review_samples,
    accuracy.review_agreement,
    portability.portability_report,
    portability.portability_verdict,
    portability.portability_ngrams,
    portability.drift,
)


# The columns that only a release has.
_OWN_TYPES = {
    **dict.fromkeys(("run_id", "release_name", "checksum", "source_name", "smoothed"), pa.string()),
    **dict.fromkeys(("redact_up_to", "release_format"), pa.int64()),
    **dict.fromkeys(("kappa_least", "kappa_most"), pa.float64()),
}


def protect(
    tables: Tables, phenotypes: Sequence[str], rounding: Rounding, source_name: str | None = None
) -> dict[str, pa.Table]:
    rules: Row = {"redact_up_to": rounding.redact_up_to, "release_format": FORMAT_VERSION}
    rules |= {"source_name": source_name}
    released: Tables = {name: [] for name in RELEASED} | {
        "runs": [row | rules for row in tables["runs"]],
        "alarms": tables["alarms"],
        "data_quality": list(_data_quality(tables, rounding)),
        "outcome_report": list(_outcome_report(tables, rounding)),
    }
    for phenotype in phenotypes:
        own = about(tables, phenotype)
        shown = list(rates.rates(own, rounding))
        released["rates"] += shown
        released["case_counts"] += counts.case_counts(own, rounding, shown)
        released["definitions"] += own["definitions"]
        for rows_of in _OF_A_PHENOTYPE:
            released[rows_of.__name__] += rows_of(own, rounding)
    # Both sides are rounded here, so a count that has not changed can move by one step.
    before = tables.get("last_release", [])
    released["revisions"] = revision_rows(released["case_counts"], before, least=2 * BASE)
    return {name: _allowed(name, rows) for name, rows in released.items()}


def _data_quality(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    for row in tables["data_quality"]:
        yield row | {name: rounding.show(row[name]) for name in RELEASED["data_quality"]["derived"]}


def _outcome_report(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Only figures that are means over all thresholds, and so are no ratio of two counts."""
    for row in tables["outcome_report"]:
        events = row["events"] or 0
        if rounding.show(events) and rounding.show(row["n"] - events):
            names = RELEASED["outcome_report"]["derived"]
            rounded = {name: row[name] and round(row[name], 2) for name in names}
            yield row | rounded | {"n": rounding.show(row["n"])}


def released_schema(name: str) -> pa.Schema:
    declared = REVISIONS if name == "revisions" else declared_tables()[name].arrow_schema
    keys, derived = ["run_id", *RELEASED[name]["copied"]], RELEASED[name]["derived"]
    types = {field.name: field.type for field in declared} | _OWN_TYPES
    return pa.schema([(column, types[column]) for column in keys + derived])


def _allowed(name: str, rows: list[Row]) -> pa.Table:
    keys, schema = ["run_id", *RELEASED[name]["copied"]], released_schema(name)
    # Sorted, since the order in which rows were made may follow their counts.
    return pa.Table.from_pylist(rows, schema).sort_by([(key, "ascending") for key in keys])
