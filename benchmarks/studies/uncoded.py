"""Simulated cases that were never coded: how many a `mentions` criterion finds, and their floor.

python -m benchmarks.studies.uncoded [REVIEWS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.studies.hospital import PHENOTYPE, Hospital
from cohortml.estimation.cases import Cases
from cohortml.estimation.counts import count_rows
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.default.label_free import predict_label_free
from cohortml.phenotypes.events import affirmed
from cohortml.report.results import first
from cohortml.report.uncoded import uncoded_bounds
from cohortml.simulation.hospital import simulate
from tests.charts import chart_table

CONCEPTS = {"secundum_asd", "asd"}
_ANY_CODE = (
    CodeRange(system="ICD9CM", codes=("001-V91",)),
    CodeRange(system="ICD10CM", codes=("A00-Z99",)),
)


def simulated() -> tuple[Hospital, int]:
    """The candidates, scored without labels, and how many uncoded cases there are in all."""
    everyone = PHENOTYPE.model_copy(update={"code_sets": {"atrial_septum": _ANY_CODE}})
    with TemporaryDirectory() as folder:
        simulate(Path(folder), patients=3000, seed=0, uncoded_share=0.2)
        table = chart_table(folder, everyone)
        coded = np.asarray(
            pc.is_in(table["patient_id"], chart_table(folder, PHENOTYPE)["patient_id"])
        )
        truth = duckdb.read_csv(f"{folder}/truth/labels.csv").df().query("phenotype == 'chd-asd'")
    truth = truth.set_index("patient_id").reindex(table["patient_id"].to_pylist())
    classes = truth["label"].fillna("no_chd").map(PHENOTYPE.classes.index).to_numpy(np.intp)
    notes = table["notes"].combine_chunks()
    texts = pa.record_batch(
        {"chart": notes.value_parent_indices(), "text": notes.values.field("text")}
    )
    flagged = pa.Table.from_batches(affirmed(PHENOTYPE, CONCEPTS, [texts]))["chart"]
    by_notes = np.isin(np.arange(len(table)), flagged) & ~coded

    uncoded = (classes == 0) & ~coded
    stated = uncoded & truth["decidable"].eq(True).to_numpy()
    print(
        f"Uncoded cases: {uncoded.sum()}. Notes state {stated.sum()}, of which the criterion finds "
        f"{(stated & by_notes).sum()} ({by_notes[stated].mean():.1%}). It flags {by_notes.sum()}."
    )
    rows = np.flatnonzero(coded | by_notes)
    charts = Charts.from_arrow(table.take(rows))
    prediction = predict_label_free(PHENOTYPE, charts)
    columns = {name: charts.patients[name] for name in ("index_date", "site", "note_count")} | {
        "found_by": np.where(coded[rows], "codes", "notes"),
        "rule_label": np.where(coded[rows], "asd", "no_chd"),
        "model_label": np.array(PHENOTYPE.classes)[prediction.classes],
    }
    return Hospital(pa.table(columns), classes[rows], prediction.probabilities), int(uncoded.sum())


def main(reviews: int = 200) -> None:
    (site, uncoded), rng, found = simulated(), np.random.default_rng(0), []
    by_notes = np.asarray(site.cohort["found_by"]) == "notes"
    flagged, coded = ((site.truth[side] == 0).sum() for side in (by_notes, ~by_notes))
    for _ in range(reviews):
        rows = count_rows(Cases(PHENOTYPE, site.cohort, site.probabilities, site.review(rng)))
        cells = (first(rows, label="asd", year=None, stratum=name) for name in ("all", "notes"))
        found.append([*uncoded_bounds(*cells).values()])
    missed, low, high, _, least, most = np.transpose(found)
    ceiling = coded / (coded + flagged)
    covered = np.mean((low <= flagged) & (flagged <= high))
    print(f"Flagged cases: {flagged}. Mean estimate of {reviews} reviews: {missed.mean():.0f}.")
    print(f"The floor's interval: width {np.mean(high - low):.0f}, coverage {covered:.1%}.")
    print(f"Its lower limit is under all {uncoded} uncoded cases in {np.mean(low <= uncoded):.1%}.")
    print(f"The ceiling's coverage: {np.mean((least <= ceiling) & (ceiling <= most)):.1%}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
