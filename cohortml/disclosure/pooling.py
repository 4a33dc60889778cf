"""One set of tables from several institutions' releases, which are all that it reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy import special

from cohortml.disclosure.counts import ENDS
from cohortml.disclosure.rounding import REACH
from cohortml.estimation.intervals import Z
from cohortml.estimation.poisson import Figures, gamma_interval
from cohortml.estimation.pooling import Part, heterogeneity, total
from cohortml.estimation.precision import allowance
from cohortml.estimation.rate_cells import PER
from cohortml.report.results import Row, Tables, about, first, where
from cohortml.runtime.errors import SettingsError

# Each institution's released tables, by its name.
Releases = Mapping[str, Tables]
SHARE = "case_share"
# The setting that a measure's meaning depends on.
_SETTINGS = {
    "incidence": "washout_days",
    "period_prevalence": "washout_days",
    "birth_prevalence": "diagnosed_by_age",
}


def pool(releases: Releases) -> Tables:
    tables: Tables = {
        name: [] for name in ("pooled_counts", "pooled_rates", "forest", "heterogeneity")
    }
    for phenotype in shared_phenotypes(releases):
        own = {name: about(release, phenotype) for name, release in releases.items()}
        counts, rates = list(pooled_counts(own)), list(_rates(own))
        tables["pooled_counts"] += counts
        tables["pooled_rates"] += rates
        for key, rows in _comparisons(own, counts, rates):
            tables["forest"] += [key | row for row in rows]
            tables["heterogeneity"].append(key | _heterogeneity(key["measure"], rows))
    return tables


def shared_phenotypes(releases: Releases) -> list[str]:
    """Those that every release has, by the very same definition."""
    hashes = {
        name: {row["phenotype"]: row["definition_hash"] for row in release["definitions"]}
        for name, release in releases.items()
    }
    shared = sorted(set.intersection(*map(set, hashes.values())))
    if not shared:
        raise SettingsError("No phenotype is in all of these releases.")
    for phenotype in shared:
        if len({found[phenotype] for found in hashes.values()}) > 1:
            listed = ", ".join(f"{name} has {found[phenotype]}" for name, found in hashes.items())
            raise SettingsError(
                f"The releases have different definitions of {phenotype}: {listed}. Each release "
                f"holds its own as {phenotype}.toml. Agree on one, then run and release again."
            )
    return shared


def _matched(
    releases: Releases, table: str, keys: Sequence[str]
) -> Iterator[tuple[Row, dict[str, Row]]]:
    """Each key of the whole cohort's rows, and each institution's row for it, or an empty one."""
    found: dict[tuple[object, ...], dict[str, Row]] = {}
    for name, release in releases.items():
        for row in where(release[table], stratifier="all", is_class=True):
            # Over all years, it makes no difference what a year is.
            row = row | {"year_basis": None} if row.get("year", 0) is None else row
            found.setdefault(tuple(row[key] for key in keys), {})[name] = row
    for key, rows in found.items():
        yield dict(zip(keys, key, strict=True)), {name: rows.get(name, {}) for name in releases}


def _lacking(rows: dict[str, Row], column: str) -> str | None:
    """A total that left an institution out would pass for everyone's."""
    names = [
        name
        for name, row in rows.items()
        if row.get(column) is None or (row["reason"] or "").startswith("Doubtful")
    ]
    return f"No usable figure from {', '.join(names)}" if names else None


def _part(row: Row, whole: Row) -> Part:
    """`whole` is the row for all years, whose undecided charts are least often hidden."""
    undecided = whole["undecided"] or 0
    patients = row["candidates"] * undecided / (undecided + whole["reviewed"])
    shared = allowance(patients, row["outside_frame"] or 0) / Z
    return Part(row["corrected"], row["standard_error"], float(shared))


def pooled_counts(releases: Releases) -> Iterator[Row]:
    wholes = {
        name: first(r["case_counts"], stratifier="all", year=None) for name, r in releases.items()
    }
    for key, rows in _matched(
        releases, "case_counts", ("phenotype", "label", "year_basis", "year")
    ):
        pooled: Row = key | {"reason": _lacking(rows, "corrected")}
        for column in ("candidates", "coded"):
            counts = [row.get(column) for row in rows.values()]
            pooled[column] = None if None in counts else sum(filter(None, counts))
        if not pooled["reason"]:
            value, error = total([_part(row, wholes[name]) for name, row in rows.items()])
            most = pooled["candidates"] + REACH * len(rows)
            limits = max(value - Z * error, 0), min(value + Z * error, most)
            pooled |= _named("corrected", [round(part) for part in (value, *limits)])
            pooled["standard_error"] = round(error, 1)
        yield pooled


def _rates(releases: Releases) -> Iterator[Row]:
    keys = ("phenotype", "label", "measure", "first_year", "last_year")
    for key, rows in _matched(releases, "rates", keys):
        if not any(row.get("rate") for row in rows.values()):
            continue
        setting, reason = _SETTINGS[key["measure"]], _lacking(rows, "rate")
        if len({release["definitions"][0][setting] for release in releases.values()}) > 1:
            reason = f"The institutions' settings of {setting} differ"
        elif not reason and len({row["reference"] for row in rows.values()}) > 1:
            reason = "Some rates are corrected by review, and others are the code rule's"
        if reason:
            yield key | {"reason": reason}
            continue
        persons = sum(row["denominator"] for row in rows.values())
        count = variance = 0.0
        for row in rows.values():
            # A gamma interval spans one patient more than a normal one.
            cases, low, high = (row[f"rate{end}"] * row["denominator"] / PER for end in ENDS)
            count, variance = count + cases, variance + ((high - low - 1) / (2 * Z)) ** 2
        limits = gamma_interval(Figures(np.array([[count]]), np.array([[variance]])), np.ones(1))
        shared = {"reference": next(iter(rows.values()))["reference"], "denominator": persons}
        rounded = [float(f"{part:.3g}") for part in limits.ravel() * PER / persons]
        yield key | shared | _named("rate", rounded) | {"reason": None}


def _comparisons(
    releases: Releases, counts: list[Row], rates: list[Row]
) -> Iterator[tuple[Row, list[Row]]]:
    """The share of candidates who are cases, and each rate over the longest common period."""
    for pooled in where(counts, year=None, reason=None):
        key, rows = {name: pooled[name] for name in ("phenotype", "label")}, []
        for name, release in releases.items():
            row = first(release["case_counts"], stratifier="all", year=None, **key)
            shares = [min(row[f"corrected{end}"] / row["candidates"], 1) for end in ENDS]
            error = row["standard_error"] / row["candidates"]
            rows.append({"institution": name} | _named("value", shares) | {"standard_error": error})
        yield key | {"measure": SHARE, "first_year": None, "last_year": None}, rows
    longest = {
        (row["label"], row["measure"]): row
        for row in sorted(
            where(rates, reason=None),
            key=lambda r: (r["last_year"] - r["first_year"], r["last_year"]),
        )
    }
    for pooled in longest.values():
        key = {
            name: pooled[name]
            for name in ("phenotype", "label", "measure", "first_year", "last_year")
        }
        rows = []
        for name, release in releases.items():
            value, low, high = (
                first(release["rates"], stratifier="all", **key)[f"rate{e}"] for e in ENDS
            )
            error = (high - low) / (2 * Z)
            rows.append(
                {"institution": name}
                | _named("value", [value, low, high])
                | {"standard_error": error}
            )
        yield key, rows


def _heterogeneity(measure: str, rows: list[Row]) -> Row:
    """Shares are compared on the logit scale, and rates on the log scale."""
    values, errors = (np.array([row[name] for row in rows]) for name in ("value", "standard_error"))
    back: Callable[[float], float] = np.exp
    if measure == SHARE:
        # A rounded count can equal its rounded total.
        values, back = np.minimum(values, 1 - errors.clip(max=0.5)), special.expit
        found = heterogeneity(special.logit(values), errors / (values * (1 - values)))
    else:
        found = heterogeneity(np.log(values), errors / values)
    return found | _named("mean", [float(back(found[f"mean{end}"])) for end in ENDS])


def _named(name: str, figures: Sequence[float]) -> Row:
    return {name + end: part for end, part in zip(ENDS, figures, strict=True)}
