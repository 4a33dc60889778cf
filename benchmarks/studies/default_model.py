"""The accuracy of `default`: `python -m benchmarks.studies.default_model [PART]...`."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import f1_score

from benchmarks.harness import public_data
from cohortml.estimation.curves import curve_rows
from cohortml.estimation.intervals import proportion
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.default.label_free import predict_label_free
from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.definition import Phenotype, load_phenotype
from cohortml.phenotypes.model import Labels, Prediction
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.simulation.hospital import simulate
from cohortml.text.mentions.finder import MentionFinder
from cohortml.text.mentions.status import Status
from tests.charts import load_charts, load_labels
from tests.reference.medspacy_context import run_medspacy
from tests.text.mentions.table import read_cases, shipped_concepts

# The letters that were read while writing the `epilepsy` terms and the cues.
LETTERS_READ = 60
PPV_TARGETS = (0.90, 0.95)
macro_f1 = partial(f1_score, average="macro")


def crossfit(
    phenotype: Phenotype, charts: Charts, labels: Labels, model: str = "default", **options: Any
) -> CrossFit:
    settings = PhenotypeSettings.model_validate(options)
    make = partial(make_model, model, phenotype, settings)
    return CrossFit.fit(make, Folds(charts, labels, settings.seed))


def calibration_error(truth: np.ndarray, prediction: Prediction) -> float:
    """Expected calibration error in ten bins, of the class for which it is worst."""
    return max(
        curve_rows(truth == index, column, np.ones(len(truth)))[-1]["summary"]
        for index, column in enumerate(prediction.probabilities.T)
    )


def simulated_charts(phenotype: Phenotype, seed: int) -> tuple[Charts, Rows, Labels, np.ndarray]:
    """A new hospital's candidates, the labelled rows with their labels, and every true class."""
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), seed=seed)
        charts = load_charts(folder, phenotype)
        rows, given = load_labels(Path(folder, "labels.csv"), phenotype, charts)
        truth = load_labels(Path(folder, "truth/labels.csv"), phenotype, charts)[1].classes
    return charts, rows, given, truth


def simulated_seed(seed: int) -> dict[str, str]:
    phenotype = load_phenotype("chd-asd")
    charts, rows, given, truth = simulated_charts(phenotype, seed)
    unlabelled = np.setdiff1d(np.arange(len(charts)), rows)
    sample = np.random.default_rng(seed).permutation(np.flatnonzero(given.weights))
    sites = np.asarray(charts.patients["site"])

    def predict(taught: Rows, definition: Phenotype = phenotype, **options: Any) -> Prediction:
        model = crossfit(definition, charts.take(rows[taught]), given.take(taught), **options)
        return model.predict(charts.take(unlabelled))

    def score(prediction: Prediction, among: np.ndarray | slice = slice(None)) -> float:
        return macro_f1(truth[unlabelled][among], prediction.classes[among])

    full, svm = predict(sample), predict(sample, model="svm-svm")
    one_term = {"asd": Concept(terms=("atrial septal defect", "ASD"), points_to="asd")}
    figures = {
        "svm-svm, 600 labels": score(svm),
        "default, 600 labels": score(full),
        "error of default / error of svm-svm": (1 - score(full)) / (1 - score(svm)),
        "default, 150 labels": score(predict(sample[:150])),
        "default, 50 labels": score(predict(sample[:50])),
        "no labels": score(predict_label_free(phenotype, charts.take(unlabelled))),
        "default, 600 labels, one concept": score(
            predict(sample, phenotype.model_copy(update={"concepts": one_term}))
        ),
        "calibration error": calibration_error(truth[unlabelled], full),
    }
    for site in np.unique(sites):
        there, away = sites[unlabelled] == site, predict(sample[sites[rows[sample]] != site])
        figures[f"loss at {site} without its labels"] = score(full, there) - score(away, there)
    shown = {name: f"{value:.3f}" for name, value in figures.items()}
    for target in PPV_TARGETS:
        point = OperatingPoint(label="asd", min_ppv=target)
        asd = phenotype.classes.index("asd")
        called, is_case = (
            predict(sample, operating_point=point).classes == asd,
            truth[unlabelled] == asd,
        )
        ppv = proportion(is_case[called], np.ones(called.sum()))
        shown[f"PPV when {target} is asked"] = "{:.3f} ({:.3f} to {:.3f})".format(*ppv)
        shown[f"sensitivity when {target} is asked"] = f"{called[is_case].mean():.3f}"
    return shown


def simulated() -> pd.DataFrame:
    return pd.DataFrame({f"seed {seed}": simulated_seed(seed) for seed in range(3)})


def exect() -> pd.DataFrame:
    phenotype, folder = load_phenotype("epilepsy"), public_data() / "exect"
    charts = load_charts(folder, phenotype)
    rows, labels = load_labels(folder / "labels.csv.gz", phenotype, charts)
    charts = charts.take(rows)
    parts = {"all": slice(None), "read": slice(LETTERS_READ), "unread": slice(LETTERS_READ, None)}
    calls = {"no labels": predict_label_free(phenotype, charts).classes}
    for seed in range(3):
        model = crossfit(phenotype, charts, labels, seed=seed)
        calls[f"folds of seed {seed}"] = model.predict(charts).classes
    figures = {
        column: {
            f"macro F1, {name} letters": macro_f1(labels.classes[part], own[part])
            for name, part in parts.items()
        }
        for column, own in calls.items()
    }
    return pd.DataFrame(figures).round(3)


def sentences() -> pd.DataFrame:
    """Right statuses, of the four that medspaCy knows."""
    concepts, figures = shipped_concepts(), {}
    known = (Status.AFFIRMED, Status.NEGATED, Status.UNCERTAIN, Status.SOMEONE_ELSE)
    cases = [case for case in read_cases() if case.status in known]
    texts = [case.text for case in cases]
    found = MentionFinder(concepts).find(pa.array(texts))
    names = [Status(status).name for status in found.status]
    answers = {"cohortml": list(zip(found.note, found.start, found.end, names, strict=True))}
    if theirs := run_medspacy(concepts, texts):
        answers["medspaCy"] = theirs[1]
    for name, mentions in answers.items():
        right = {
            note
            for note, start, end, status in mentions
            if start < cases[note].end and end > cases[note].start
            if status == cases[note].status.name
        }
        figures[name] = {"right": len(right), "sentences": len(cases)}
    return pd.DataFrame(figures)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, exect, sentences)}
    for part in sys.argv[1:] or parts:
        print(parts[part]().to_string(), end="\n\n")
