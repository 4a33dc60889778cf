"""Made-up candidate tables with known truth, for tests of review and estimation."""

from datetime import date

import numpy as np
import pyarrow as pa

from cohortml.estimation.counts import count_rows
from cohortml.estimation.observed import ALWAYS
from cohortml.phenotypes.definition import load_phenotype
from cohortml.review.labels import reference_labels
from cohortml.review.store import ReviewStore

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
    return pa.table(
        {
            "patient_id": [f"{number:05}" for number in range(first, first + size)],
            "truth": CLASSES[truth],
            "index_date": [date(y, 6, 1) for y in year],
            "birth_year": year - age.astype(int),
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


def counts(
    cohort, store, supplied=(), denominators=(), shifted_dates=False, observed=ALWAYS, phenotype=CHD
):
    """`case_counts` by (label, year, stratifier, stratum)."""
    gathered = gather(cohort, store, supplied)
    rows = count_rows(
        phenotype,
        cohort.append_column("in_frame", pa.array(gathered.in_frame)),
        gathered.labels,
        pa.Table.from_pylist(list(denominators), DENOMINATORS),
        shifted_dates,
        observed,
    ).to_pylist()
    by_key = {(r["label"], r["year"], r["stratifier"], r["stratum"]): r for r in rows}
    assert len(by_key) == len(rows)
    return by_key


def true_count(cohort, label="asd"):
    return cohort["truth"].to_pylist().count(label)
