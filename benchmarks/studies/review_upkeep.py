"""How often is a stranger taken for the reviewed person, and how many reviews does a year outdate?

python -m benchmarks.studies.review_upkeep
"""

from datetime import date
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa

from cohortml.review.comparison import ChartComparer, Review
from cohortml.review.fingerprints import Hasher
from cohortml.simulation.hospital import simulate
from tests.charts import chart_table, read_tables
from tests.cohorts import CHD
from tests.review.clinic import CLOSURE, FINDINGS, note

REVIEWED, STRANGERS = date(2023, 12, 31), 100


def as_reviewed(chart):
    return chart | {
        "codes": [code for code in chart["codes"] if code["coded_on"] <= REVIEWED],
        "notes": [note for note in chart["notes"] if note["written_on"] <= REVIEWED],
    }


def main():
    with TemporaryDirectory() as folder:
        simulate(Path(folder), patients=3000, seed=2)
        rows = (
            read_tables(folder).sql("select patient_id, birth_date, sex from patients").fetchall()
        )
        people = {patient: {"birth_date": born, "sex": sex} for patient, born, sex in rows}
        charts = [c | people[c["patient_id"]] for c in chart_table(folder, CHD).to_pylist()]
        query = f"select patient_id, label from '{folder}/truth/labels.csv'"
        truth = dict(duckdb.sql(query).fetchall())
    charts = [chart for chart in charts if chart["index_date"] <= REVIEWED]
    columns = ("patient_id", "rule_label", "records_hash", "age_days", "sex", "index_date")
    comparer = ChartComparer(CHD, Hasher("salt"), pa.table({name: [] for name in columns}))
    then = [comparer.fingerprint(as_reviewed(chart)) for chart in charts]
    now = [comparer.fingerprint(chart) for chart in charts]

    recognised = sum(map(lambda a, b: a.is_same_person(b), then, now))
    pairs = [(a, now[at - step]) for at, a in enumerate(then) for step in range(1, STRANGERS + 1)]
    print(f"{len(charts):,} simulated charts, reviewed a year before the source ends.")
    print(f"Recognised a year later: {recognised:,}")
    print(f"Strangers accepted: {sum(a.is_same_person(b) for a, b in pairs)} of {len(pairs):,}")

    reviews = [Review(True, verdict=truth[chart["patient_id"]]) for chart in charts]
    outdated = np.array(list(map(comparer.gained_evidence, charts, then, now, reviews)))
    grown = np.array([a["notes"] != b["notes"] for a, b in zip(then, now, strict=True)])
    print(f"Gained notes: {grown.sum()}. Outdated: {outdated.sum()} ({outdated.mean():.1%} of all)")
    blind = sum(map(comparer.gained_evidence, charts, then, now, repeat(Review(True))))
    print(f"Of those, only because a report overrules the answer: {outdated.sum() - blind}")

    others = [at for at, review in enumerate(reviews) if review.verdict != "asd"]
    for name, text in (("and its closure", CLOSURE), ("alone", FINDINGS["asd"])):
        echo = note(date(2025, 1, 1), text, specialist=True)
        caught = sum(
            comparer.gained_evidence(
                {"notes": [*charts[at]["notes"], echo]}, now[at], now[at], reviews[at]
            )
            for at in others
        )
        print(f"Other classes outdated by an echo of an ASD {name}: {caught} of {len(others)}")


if __name__ == "__main__":
    main()
