"""Do the rates cover a constant true rate, and does the trend test keep its size?

python -m benchmarks.studies.rates [POPULATIONS]

Each population is new. Candidates arise at a steady pace from long before the records begin, visit
twice a year, and leave. Their classes and scores are those of the simulated hospital's candidates.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa

from benchmarks.studies.hospital import PHENOTYPE, Hospital, hospital
from cohortml.estimation.cases import Cases
from cohortml.estimation.observed import Observed
from cohortml.estimation.rates import rate_rows
from cohortml.estimation.settings import EstimateSettings

YEARS, BEFORE = range(2010, 2025), 50
# Each year: new candidates, visits by each, and the chance of leaving.
ARISING, VISITS, LEAVING = 170, 2.0, 0.2
INFANTS = 0.4
PERSONS = {"population": 1_000_000, "live_births": 12_000}
YEAR = 365.25


def population(pool: Hospital, rng: np.random.Generator, change: float = 0) -> Hospital:
    """Times are in years from the start of the records. `change` is the true yearly one."""
    span = BEFORE + len(YEARS)
    onset = rng.uniform(-BEFORE, len(YEARS), rng.poisson(2 * ARISING * span))
    onset = onset[rng.random(len(onset)) < (1 + change) ** (onset - len(YEARS) / 2) / 2]
    end = np.minimum(onset + rng.exponential(1 / LEAVING, len(onset)), len(YEARS))
    # Visits are a Poisson process, so the waits from either end are exponential.
    first = np.where(onset < 0, rng.exponential(1 / VISITS, len(onset)), onset)
    last = np.where(end < len(YEARS), end, end - rng.exponential(1 / VISITS, len(onset)))
    first = np.minimum(first, end)
    age = np.where(
        rng.random(len(onset)) < INFANTS, rng.random(len(onset)), 2 + 50 * rng.random(len(onset))
    )
    seen = end > 0

    def day(times: np.ndarray) -> np.ndarray:
        return np.datetime64(date(YEARS.start, 1, 1)) + np.floor(times[seen] * YEAR).astype("m8[D]")

    drawn = pool.take(rng.integers(len(pool.truth), size=seen.sum()))
    columns = {name: drawn.cohort[name] for name in drawn.cohort.column_names} | {
        "index_date": day(first),
        "first_date": day(first),
        "last_seen": day(np.maximum(last, first)),
        "birth_date": day(onset - age),
        "death_date": pa.nulls(seen.sum(), pa.date32()),
        "rule_label": pa.repeat("asd", seen.sum()),
    }
    return replace(drawn, cohort=pa.table(columns))


def study(pool: Hospital, repeats: int, change: float = 0) -> dict[str, dict[str, list[float]]]:
    rng = np.random.default_rng(0)
    cases = 10_000 * ARISING * (pool.truth == 0).mean()
    true = {
        "incidence": cases / PERSONS["population"],
        # Those present at the year's start, and those who arise in it.
        "period_prevalence": cases * (1 / LEAVING + 1) / PERSONS["population"],
        "birth_prevalence": cases * INFANTS / PERSONS["live_births"],
    }
    days = (date(YEARS.stop, 1, 1) - date(YEARS.start, 1, 1)).days
    observed = Observed(YEARS, np.ones(days, bool), {})
    denominators = pa.Table.from_pylist(
        [
            {"year": year, "kind": kind, "persons": n}
            for year in YEARS
            for kind, n in PERSONS.items()
        ]
    )
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(repeats):
        site = population(pool, rng, change)
        fitted = Cases(PHENOTYPE, site.cohort, site.probabilities, site.review(rng, undecided=0.1))
        rates, trends = rate_rows(fitted, denominators, observed, EstimateSettings(), ())
        for row in rates:
            if row["label"] == "asd" and row.get("rate") is not None:
                covered = row["rate_low"] <= true[row["measure"]] <= row["rate_high"]
                period = "year" if row["first_year"] == row["last_year"] else "pooled"
                found[row["measure"]][period].append(covered)
                found[row["measure"]][str(row["first_year"]) + period].append(covered)
        for row in trends:
            if row["label"] == "asd":
                found[row["measure"]]["rejected"].append(row["p_value"] < 0.05)
    return found


def main(repeats: int = 500) -> None:
    pool = hospital()
    steady, rising = study(pool, repeats), study(pool, repeats // 5, change=0.04)
    print("| Measure | Years with a rate | Yearly coverage | Pooled | Trend found | If 4% a year |")
    print("|---|--:|--:|--:|--:|--:|")
    for measure, found in steady.items():
        shares = found["year"], found["pooled"], found["rejected"], rising[measure]["rejected"]
        figures = " | ".join(f"{np.mean(share):.1%}" for share in shares)
        print(f"| {measure} | {len(found['year']) / repeats:.1f} | {figures} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
