import numpy as np
import pyarrow as pa
import pytest

from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.model import Labels
from cohortml.phenotypes.ngram_svm.grid import Grid, class_f1
from cohortml.phenotypes.ngram_svm.model import NgramSvm
from cohortml.phenotypes.ngram_svm.reading import read_words
from cohortml.registry.state import pack, unpack
from cohortml.runtime.errors import TooFewLabelsError
from tests.charts import load_charts, load_labels
from tests.text.spelling import spell

EPILEPSY = load_phenotype("epilepsy")
SMALL = Grid(sizes=(32, 128), costs=(0.125, 1.0), folds=5)
WORDING = ["Left temporal spikes.", "Generalized spike and wave.", "Type not known."]


def charts_of(texts):
    rows = [
        {"patient_id": str(n), "codes": [], "notes": [] if text is None else [{"text": text}]}
        for n, text in enumerate(texts)
    ]
    return Charts.from_arrow(pa.Table.from_pylist(rows, CHART))


def fitted(classes, texts=None):
    charts = charts_of(texts or [WORDING[c] for c in classes])
    return NgramSvm(EPILEPSY, SMALL).fit_charts(
        charts, Labels(np.array(classes), np.ones(len(classes)))
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Took 2.5mg on 03/04/2021; hand NUMB", "took NUMB mg on NUMB hand numb"),
        ("A 7-year-old, aged 7, seen by Dr. J. O'Neil", "a AGE AGE seen by NAME"),
        ("Call (555) 010-2345, a.b@example.org or www.example.org/x1", "call PHONE OTHER or URL"),
        ("MRN 00123456 at Green Valley Hospital", "mrn ID at HOSPITAL"),
        ("Tonic–clonic ___ _id_ µ", "tonic clonic id"),
    ],
)
def test_normalisation(text, words):
    assert spell(charts_of([text]).read(read_words), 0) == words.split()


def test_it_learns_and_survives_saving():
    model, new = fitted([0, 1, 2] * 15), charts_of([*WORDING, "Nothing known here", None])
    answer = model.predict_charts(new)
    assert answer.classes[:3].tolist() == [0, 1, 2]
    assert (answer.probabilities.diagonal() > 0.8).all()
    loaded = NgramSvm(EPILEPSY).load_state(unpack(pack(model.to_state()))).predict_charts(new)
    np.testing.assert_array_equal(loaded.probabilities, answer.probabilities)
    np.testing.assert_array_equal(loaded.votes, answer.votes)


def test_a_patient_without_notes_gets_the_shares_of_such_patients():
    model = fitted([0, 1] * 20 + [2] * 10, WORDING[:2] * 20 + [None] * 10)
    answer = model.predict_charts(charts_of([None, "", WORDING[1]]))
    assert answer.classes.tolist() == [2, 2, 1]
    assert answer.probabilities[0] == pytest.approx([0.2, 0.2, 0.6])


def test_notes_with_nothing_in_common_give_the_prior():
    answer = fitted([0, 2] * 3, list("abcdef")).predict_charts(charts_of(["a"]))
    assert answer.probabilities[0] == pytest.approx([0.5, 0, 0.5], abs=0.01)


def test_without_notes_it_says_so():
    with pytest.raises(TooFewLabelsError, match="reads notes"):
        fitted([0, 1] * 5, [None] * 10)


def test_real_letters(public_data):
    charts = load_charts(public_data / "exect", EPILEPSY)
    rows, labels = load_labels(public_data / "exect" / "labels.csv.gz", EPILEPSY, charts)
    charts = charts.take(rows)
    model = CrossFit.fit(lambda: NgramSvm(EPILEPSY, SMALL), Folds(charts, labels))
    # Untuned TF-IDF with a linear model reaches 0.57.
    assert class_f1(labels.classes, model.predict(charts).classes, 3).mean() > 0.7
