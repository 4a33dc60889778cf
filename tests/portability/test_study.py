from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.default.model import DefaultModel
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.ngram_svm.grid import Grid
from cohortml.phenotypes.ngram_svm.model import NgramSvm
from cohortml.portability.experiment import Transfer, classes_of, transfers
from cohortml.portability.sample import Sample, draw_samples
from cohortml.portability.scores import Scores, normal_p
from cohortml.portability.settings import Design
from cohortml.portability.tables import tabulate
from cohortml.portability.wording import ngram_rows

EPILEPSY = load_phenotype("epilepsy")
SVM = partial(NgramSvm, EPILEPSY, Grid(("pearson",), ("presence",), (32,), (1.0,), folds=3))


def study(word):
    """Three sites, whose notes are `word(site, label, number)`."""
    rows = [
        {"patient_id": f"{site}{label}{n}", "site": site, "label": label, "codes": []}
        | {"notes": [{"text": word(site, label, n)}]}
        for site in "abc"
        for label in EPILEPSY.classes
        for n in range(36)
    ]
    samples, _ = draw_samples(EPILEPSY, pa.Table.from_pylist(rows), Design())
    return Charts.from_arrow(pa.Table.from_pylist(rows, CHART)), samples


@pytest.mark.parametrize(
    ("word", "travels"),
    [
        (lambda site, label, n: f"x{label}", "yes"),
        (lambda site, label, n: f"{site == 'c'}{label}", "partly"),
        (lambda site, label, n: f"{site}{label}", "no"),
        (lambda site, label, n: "seen today", "unknown"),
    ],
)
def test_the_verdict_follows_the_sites_vocabulary(word, travels):
    charts, (_, sample) = study(word)
    assert tabulate(transfers(SVM, EPILEPSY, charts, sample), sample)[1]["travels"] == travels


@pytest.mark.slow
@pytest.mark.parametrize("make", [SVM, partial(DefaultModel, EPILEPSY)])
def test_the_table_when_one_site_has_its_own_words(make):
    charts, (sample, _) = study(lambda site, label, n: f"{site == 'c'}{label}")
    rows, _ = tabulate(transfers(make, EPILEPSY, charts, sample), sample)
    names = [row["train_sites"] for row in rows]
    assert names == ["a", "b", "c", "average", "a + b", "a + c", "b + c", "average"]
    assert [row["f1_home"] for row in rows] == [1] * 8
    # At a site whose words it does not know, it gives everyone one class: F1 2/3 and 0.
    expected = [2 / 3, 2 / 3, 1 / 3, 5 / 9, 1 / 3, 1, 1, 7 / 9]
    assert [row["f1_test"] for row in rows] == pytest.approx(expected)
    assert [row["test_sites"] for row in rows[4:6]] == ["c", "b"]
    assert [row["p_value"] for row in rows[4:6]] == pytest.approx([0.5, 0], abs=0.001)


def test_the_papers_p_value():
    assert normal_p(0.691, 0.095, 0.5) == pytest.approx(0.044, abs=0.001)
    assert normal_p(1.0, 0.0, 0.5) is None


def test_the_permutation_test_holds_its_level():
    ids = np.empty((2, 2, 20), object)
    sample, rng = Sample(("x", "y"), ("a", "b"), ids, ids), np.random.default_rng(0)
    guesses = rng.integers(2, size=(300, 2, len(classes_of(ids))))
    scores = Scores.of_each([Transfer((0,), np.ones(2), guess) for guess in guesses], sample)
    assert 0.02 < np.mean([each.p_away < 0.05 for each in scores]) < 0.08


def test_listed_ngrams_are_telling_and_never_rare():
    def word(site, label, n):
        rare = "secret " * 20 if (site, label) == ("a", "focal") and n < 10 else ""
        return f"{site}clinic {n} {rare} x{label}"

    charts, (_, sample) = study(word)
    rows = ngram_rows(charts, sample)
    best = {(row["kind"], row["marks"]): row["ngram"] for row in rows if row["rank"] == 1}
    assert best["shared", "generalized"].endswith("xgeneralized")
    assert best["site", "b"].startswith("bclinic")
    assert not any("secret" in row["ngram"] for row in rows)
    assert min(row["patients"] for row in rows) >= 11
