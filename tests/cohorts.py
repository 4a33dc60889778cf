"""Made-up candidate tables with known truth, for tests of review and estimation."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from cohortml.estimation.cases import Cases, align_review
from cohortml.estimation.observed import Observed
from cohortml.estimation.settings import EstimateSettings
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.phenotypes.definition import load_phenotype
from cohortml.pipeline.estimates import count_tables
from cohortml.records.stratifiers import STANDARD
from cohortml.review.labels import reference_labels
from cohortml.review.store import ReviewStore
from cohortml.warehouse.schema import declared_tables

CHD = load_phenotype("chd-asd")
CLASSES = np.array(CHD.classes)
SUPPLIED = pa.schema(
    dict.fromkeys(["patient_id", "label", "origin", "sample_id", "reviewer"], pa.string())
    | {"inclusion_probability": pa.float64(), "reviewed_at": pa.timestamp("us")}
)
DENOMINATORS = pa.schema(
    {"year": pa.int64(), "kind": pa.string(), "persons": pa.float64()}
    | dict.fromkeys(["site", "sex", "race", "ethnicity", "age_group"], pa.string())
)


def make_cohort(size, seed=0, first=0, years=(2018, 2019), signal=4.0, shares=(0.35, 0.12, 0.53)):
    """Candidates with a calibrated model's answers, and a `truth` column."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, size, p=shares)
    evidence = rng.normal(np.eye(3)[truth] * signal**0.5)
    odds = np.exp(evidence * signal**0.5) * shares
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    year, age = rng.choice(years, size), rng.uniform(0, 3, size)
    days = [date(y, 6, 1) for y in year]
    return pa.table(
        {
            "patient_id": [f"{number:05}" for number in range(first, first + size)],
            "truth": CLASSES[truth],
            **dict.fromkeys(("index_date", "first_date", "last_seen"), days),
            "birth_date": [day - timedelta(365 * a) for day, a in zip(days, age, strict=True)],
            "death_date": pa.nulls(size, pa.date32()),
            "age": age,
            "site": rng.choice(["east", "west"], size),
            "sex": rng.choice(["female", "male"], size),
            "race": rng.choice(["white", "black"], size),
            "ethnicity": ["unknown"] * size,
            "age_group": np.where(age < 1, "<1", "1-10"),
            "isolated": rng.random(size) < 0.6,
            "rule_label": ["asd"] * size,
            "note_count": rng.poisson(2, size),
            "label": CLASSES[probabilities.argmax(axis=1)],
            "model_label": CLASSES[probabilities.argmax(axis=1)],
            "probabilities": probabilities.tolist(),
        }
    )


def labels_of(cohort, rows, **columns):
    """Rows of the native `labels` table: the truth, and a simple random sample unless told."""
    chosen = cohort.take(np.array(rows, int)).to_pylist()
    return [
        {"patient_id": row["patient_id"], "label": row["truth"], "origin": "random"} | columns
        for row in chosen
    ]


def gather(cohort, store, supplied=()):
    candidates = cohort.drop_columns("truth")
    return reference_labels(
        CHD,
        pa.Table.from_pylist(list(supplied), SUPPLIED),
        ReviewStore(store).read(CHD.name),
        candidates,
    )


def every_day(first, last):
    return Observed(
        range(first, last + 1), np.ones((date(last + 1, 1, 1) - date(first, 1, 1)).days, bool), {}
    )


def estimates(
    cohort,
    gathered,
    denominators=(),
    observed=None,
    phenotype=CHD,
    by=STANDARD,
    shifted_dates=False,
    left_out=(),
    **settings,
):
    """The tables of the estimates stage. By default all is observed, and there is no washout."""
    cohort = cohort.append_column("in_frame", pa.array(gathered.in_frame, pa.bool_()))
    review = align_review(phenotype, cohort, gathered.labels)
    cases = Cases(
        phenotype,
        cohort,
        probability_matrix(phenotype, cohort),
        review,
        by,
        shifted_dates,
        left_out,
    )
    if observed is None and not shifted_dates:
        years = [day.year for day in cohort["index_date"].to_pylist() if day] or [2020]
        observed, settings = every_day(min(years), max(years)), {"washout_days": 0} | settings
    schema = pa.schema([*DENOMINATORS, *(pa.field(name, pa.string()) for name in by.attributes)])
    persons = pa.Table.from_pylist(list(denominators), schema)
    results = count_tables(cases, gathered, persons, observed, EstimateSettings(**settings))
    blank = {name: dict.fromkeys(t.arrow_schema.names) for name, t in declared_tables().items()}
    for result in results:
        result.check()
    return {r.table: [blank[r.table] | row for row in r.rows.to_pylist()] for r in results}


def counts(cohort, store, supplied=(), denominators=(), **options):
    """`case_counts` by (label, year, stratifier, stratum)."""
    gathered = gather(cohort, store, supplied)
    rows = estimates(cohort, gathered, denominators, **options)["case_counts"]
    by_key = {(r["label"], r["year"], r["stratifier"], r["stratum"]): r for r in rows}
    assert len(by_key) == len(rows)
    return by_key


def true_count(cohort, label="asd"):
    return cohort["truth"].to_pylist().count(label)
