"""The reader on other people's text: `python -m benchmarks.studies.reading [PART]...`."""

import json
import sys
import zlib
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import f1_score

from benchmarks.harness import public_data
from benchmarks.studies.default_model import crossfit, macro_f1, simulated_charts
from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.default.label_free import predict_label_free
from cohortml.phenotypes.definition import load_phenotype
from cohortml.text.mentions.status import STATUS, Status
from tests.charts import load_charts, load_labels
from tests.reference.values import documented_value
from tests.text.mentions.corpora import FINDINGS, contexts, finding, negex_figures
from tests.text.mentions.table import read_cases

UNSEEN = Path(__file__).with_name("unseen")
DRAWS, LABELS = 20, 50
NOTE_CATEGORIES = ("note_type", "specialty")


def negex() -> pd.DataFrame:
    rows = pd.read_csv(public_data() / "negex" / "mentions.csv.gz")
    # By sentence, since one sentence can have several marked phrases.
    was_read = rows["text"].map(lambda text: zlib.crc32(text.lower().encode()) % 2 == 0)
    halves = {"read": rows[was_read], "unread": rows[~was_read], "all": rows}
    return pd.DataFrame({name: negex_figures(half) for name, half in halves.items()})


def openi() -> pd.DataFrame:
    """Each draw is scored on the reports that it left, as the label-free model is beside it."""
    figures, folder = {}, public_data() / "openi"
    charts = load_charts(folder, finding("effusion"))
    for name in FINDINGS:
        phenotype = finding(name)
        _, labels = load_labels(folder / "labels.csv.gz", phenotype, charts)
        truth, alone = labels.classes == 0, predict_label_free(phenotype, charts).classes == 0
        pairs = []
        for seed in range(DRAWS):
            drawn, left = np.split(np.random.default_rng(seed).permutation(len(charts)), [LABELS])
            model = crossfit(phenotype, charts.take(drawn), labels.take(drawn))
            calls = model.predict(charts.take(left)).classes == 0
            pairs.append([f1_score(truth[left], own) for own in (alone[left], calls)])
        without, trained = np.transpose(pairs)
        figures[name] = {
            "no labels": f1_score(truth, alone),
            "no labels, unread half": f1_score(truth[1::2], alone[1::2]),
            "no labels, mean of draws": without.mean(),
            f"{LABELS} labels, mean": trained.mean(),
            f"{LABELS} labels, worst": trained.min(),
        }
    return pd.DataFrame(figures)


def sentences() -> pd.DataFrame:
    cases = read_cases(UNSEEN / "sentences.tsv")
    rows = pd.DataFrame(cases).assign(found=STATUS[contexts(case[:3] for case in cases)])
    right = (rows["found"] == rows["status"]).groupby([Status(s).name for s in rows["status"]])
    return right.agg(["sum", "size"]).pipe(lambda by: pd.concat([by, by.sum().to_frame("all").T]))


def charts() -> pd.DataFrame:
    phenotype, first_day = load_phenotype("chd-asd"), date(2020, 1, 1)
    written = [json.loads(line) for line in (UNSEEN / "charts.jsonl").read_bytes().splitlines()]
    rows = [
        {
            "patient_id": f"unseen-{number}",
            "index_date": first_day,
            "age_days": round(365 * own["age_years"]),
            "codes": [
                {"system": "ICD9CM" if c[0].isdigit() else "ICD10CM", "code": c.replace(".", "")}
                for c in own["codes"]
            ],
            "notes": [
                note
                | {column: documented_value(column, note[column]) for column in NOTE_CATEGORIES}
                | {"written_on": first_day + timedelta(note["day"])}
                for note in own["notes"]
            ],
        }
        for number, own in enumerate(written)
    ]
    unseen = Charts.from_arrow(pa.Table.from_pylist(rows, CHART))
    truth = [phenotype.classes.index(own["label"]) for own in written]
    calls = {"no labels": predict_label_free(phenotype, unseen).classes}
    simulated, labelled, labels, _ = simulated_charts(phenotype, 0)
    sample = np.flatnonzero(labels.weights)
    model = crossfit(phenotype, simulated.take(labelled[sample]), labels.take(sample))
    calls[f"{len(sample)} simulated labels"] = model.predict(unseen).classes
    return pd.DataFrame({name: {"macro F1": macro_f1(truth, own)} for name, own in calls.items()})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (negex, openi, sentences, charts)}
    for part in sys.argv[1:] or parts:
        print(parts[part]().round(3).to_string(), end="\n\n")
