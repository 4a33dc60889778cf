import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import f1_score

from cohortml.phenotypes.cascade.model import Cascade
from cohortml.phenotypes.cascade.settings import PaperSettings
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.definition import Level
from cohortml.phenotypes.model import Labels
from cohortml.registry.state import pack, unpack
from tests.phenotypes.cascade.patients import (
    ASD,
    CHD,
    CODES,
    NO_CHD,
    OTHER_CHD,
    PHRASES,
    chart,
    charts_of,
    cohort,
)
from tests.text.tiny_transformer import tiny_transformer

EVEN = [ASD, OTHER_CHD, NO_CHD] * 30
OPTIONS = PaperSettings(costs=(2, 10))


def cascade(name, options=OPTIONS, phenotype=CHD):
    return Cascade(phenotype, name.split("-"), options)


@pytest.mark.parametrize("name", ["svm-svm", "xgboost-svm", "nb-xgboost", "svm-roberta"])
def test_each_kind_learns_and_survives_saving(name, tmp_path):
    options = PaperSettings(transformer=tiny_transformer(tmp_path, PHRASES))
    model = cascade(name, options).fit_charts(*cohort(EVEN))
    charts, labels = cohort(EVEN, seed=1)
    prediction = model.predict_charts(charts)
    assert (prediction.classes == labels.classes).mean() > 0.95
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)
    assert prediction.probabilities[np.arange(len(EVEN)), EVEN].mean() > 0.8

    loaded = cascade(name).load_state(unpack(pack(model.to_state()))).predict_charts(charts)
    np.testing.assert_allclose(loaded.probabilities, prediction.probabilities, atol=1e-6)
    np.testing.assert_array_equal(loaded.votes, prediction.votes)


def test_the_first_level_has_the_last_word_on_its_negative_side():
    model = cascade("xgboost-svm").fit_charts(*cohort(EVEN))
    rows = [chart(n, [PHRASES[ASD]], ["Q211", code]) for n, code in enumerate(CODES)]
    assert model.predict_charts(charts_of(rows)).classes.tolist() == [ASD, ASD, NO_CHD]


def test_a_level_may_divide_the_negative_side():
    levels = (
        Level(name="asd", positive=("asd",), negative=("other_chd", "no_chd")),
        Level(name="no_chd", positive=("no_chd",), negative=("other_chd",)),
    )
    model = cascade("svm-svm", phenotype=CHD.model_copy(update={"levels": levels}))
    assert (
        model.fit_charts(*cohort(EVEN)).predict_charts(cohort(EVEN, seed=1)[0]).classes.tolist()
        == EVEN
    )


def test_only_patients_without_notes_are_classified_from_codes():
    model = cascade("svm-svm").fit_charts(*cohort(EVEN))
    codes = ["Q211", CODES[OTHER_CHD], "A000"]
    charts = charts_of([chart(0, [], codes), chart(1, [PHRASES[ASD]], codes)])
    assert model.predict_charts(charts).classes.tolist() == [OTHER_CHD, ASD]


@pytest.mark.parametrize("texts", [[], ["the of", None]], ids=["no notes", "no vocabulary"])
def test_without_words_to_train_on_everyone_is_classified_from_codes(texts):
    charts = charts_of([chart(n, texts, [CODES[true]]) for n, true in enumerate(EVEN)])
    model = cascade("svm-nb").fit_charts(charts, cohort(EVEN)[1])
    assert model.predict_charts(cohort(EVEN)[0]).classes.tolist() == EVEN


@pytest.mark.parametrize("rare", [0, 1, 2])
def test_a_class_may_be_rare_or_absent(rare):
    model = cascade("svm-svm").fit_charts(*cohort([ASD, OTHER_CHD] * 30 + [NO_CHD] * rare))
    charts, labels = cohort([ASD, OTHER_CHD] * 20, seed=1)
    prediction = model.predict_charts(charts)
    assert (prediction.classes == labels.classes).mean() > 0.9
    assert 0 < prediction.probabilities[:, NO_CHD].mean() < 0.1


def test_empty_charts_give_the_class_shares():
    charts = charts_of([chart(n, [], []) for n in range(len(EVEN))])
    model = cascade("svm-xgboost").fit_charts(charts, cohort(EVEN)[1])
    np.testing.assert_allclose(model.predict_charts(charts).probabilities, 1 / 3, atol=0.01)
    assert model.predict_charts(charts_of([])).votes.shape == (0, 3)


def test_probabilities_follow_the_weighted_population_not_the_registry():
    charts, labels = cohort([ASD] * 300 + EVEN * 6, slips=0.5)
    weights = np.concatenate([np.zeros(300), np.tile([10.0, 10.0, 30.0], 180)])
    model = cascade("svm-svm").fit_charts(charts, Labels(labels.classes, weights))
    population, _ = cohort([ASD, OTHER_CHD, NO_CHD, NO_CHD, NO_CHD] * 200, slips=0.5, seed=1)
    shares = model.predict_charts(population).probabilities.mean(axis=0)
    np.testing.assert_allclose(shares, [0.2, 0.2, 0.6], atol=0.05)


@pytest.mark.parametrize(("name", "shuffle"), [("xgboost-svm", True), ("noskill-noskill", False)])
def test_shuffled_labels_and_no_skill_score_as_chance(name, shuffle):
    charts, labels = cohort(EVEN * 4)
    if shuffle:
        labels = Labels(np.random.default_rng(0).permutation(labels.classes), labels.weights)
    prediction = CrossFit.fit(lambda: cascade(name), Folds(charts, labels)).predict(charts)
    assert f1_score(labels.classes, prediction.classes, average="macro") < 1 / 3 + 0.07
    assert np.abs(prediction.probabilities - 1 / 3).mean() < 0.05


def test_pairs_share_a_level_unless_the_labels_differ():
    charts, labels = cohort(EVEN)
    first, second = (
        cascade(name).fit_charts(charts, labels) for name in ("svm-svm", "xgboost-svm")
    )
    assert second._levels[1][0] is first._levels[1][0]
    assert second._levels[0][0] is first._levels[0][1]
    turned = Labels((labels.classes + 1) % 3, labels.weights)
    assert (
        cascade("svm-svm").fit_charts(charts, turned).predict_charts(charts).classes
        == turned.classes
    ).all()


@pytest.mark.slow
def test_scoring_notes_loads_neither_xgboost_nor_torch(tmp_path):
    (tmp_path / "model").write_bytes(pack(cascade("svm-nb").fit_charts(*cohort(EVEN)).to_state()))
    script = f"""
import pathlib, sys
from cohortml.phenotypes.cascade.model import Cascade, PaperSettings
from cohortml.registry.state import unpack
from {cohort.__module__} import CHD, cohort
state = unpack(pathlib.Path(sys.argv[1]).read_bytes())
model = Cascade(CHD, ["svm", "nb"], PaperSettings()).load_state(state)
assert model.predict_charts(cohort([0, 1, 2])[0]).classes.tolist() == [0, 1, 2]
assert not {{"xgboost", "torch"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)
