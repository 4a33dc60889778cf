"""Mentions against medspaCy, and scoring with `default` against `svm-svm`."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks.harness import Comparison, Timing, public_data, timed
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.simulation.hospital import simulate
from cohortml.text.mentions.classifier import shipped_ensemble
from cohortml.text.mentions.finder import MentionFinder, Mentions
from tests.charts import chart_table, load_charts, load_labels
from tests.reference.medspacy_context import run_medspacy

LEAST_FOUND = 0.95


def _against_medspacy() -> Comparison:
    phenotype = load_phenotype("epilepsy")
    concepts = list(phenotype.concepts.values())
    notes = chart_table(public_data() / "exect", phenotype)["notes"].combine_chunks()
    texts = notes.flatten().field("text")
    MentionFinder(concepts).find(texts)  # loads the compiled code
    finder = MentionFinder(concepts)

    def afresh() -> Mentions:
        shipped_ensemble().memory[:] = 0  # so that no sentence has been judged before
        return finder.find(texts)

    ours = timed(afresh, repeats=3)
    work = f"Mentions in {len(texts)} clinic letters (ExECT), against medspaCy"
    theirs = run_medspacy(concepts, texts.to_pylist())
    if theirs is None:
        return Comparison(work, ours, None)
    seconds, mentions = theirs
    found = ours.result
    shared = sum(
        ((found.note == note) & (found.start < end) & (found.end > start)).any()
        for note, start, end, _ in mentions
    )
    assert shared >= LEAST_FOUND * len(mentions) > 0
    return Comparison(work, ours, Timing(seconds, 0), target=10)


def _against_svm() -> Comparison:
    phenotype = load_phenotype("chd-asd")
    with tempfile.TemporaryDirectory() as name:
        known, new = Path(name, "known"), Path(name, "new")
        simulate(known, seed=0)
        charts = load_charts(known, phenotype)
        rows, labels = load_labels(known / "labels.csv", phenotype, charts)
        # Other patients for each repeat, so that none is scored twice.
        tables = []
        for seed in (1, 2, 3):
            simulate(new, seed=seed)
            table = chart_table(new, phenotype)[:1500]
            # Seeds share ids, and a training patient's id would be scored by one fold model only.
            ids = pa.array([f"new-{row}" for row in range(len(table))])
            tables.append(table.set_column(0, "patient_id", ids))
    folds = Folds(charts.take(rows), labels)

    def scoring(model: str) -> Timing:
        crossfit = CrossFit.fit(partial(make_model, model, phenotype, PhenotypeSettings()), folds)
        waiting = list(tables)
        return timed(lambda: crossfit.predict(Charts.from_arrow(waiting.pop())), len(tables))

    work = "Scoring 1,500 simulated charts with `default`, against `svm-svm`"
    return Comparison(work, scoring("default"), scoring("svm-svm"), target=0.5)


def measure() -> Iterator[Comparison]:
    yield _against_medspacy()
    yield _against_svm()
