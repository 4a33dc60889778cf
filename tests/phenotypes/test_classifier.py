"""Phenotype models under scikit-learn's estimator protocol."""

import pickle
import shutil

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

from cohortml.models.names import LEVEL_MODELS, check_model_name, models_without_download
from cohortml.outcomes.definition import load_outcome
from cohortml.phenotypes.cascade.model import CLASSIFIERS
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.classifier import PhenotypeClassifier
from cohortml.phenotypes.definition import phenotype_files
from cohortml.phenotypes.model import Labels
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.runtime.errors import SettingsError
from tests.phenotypes.cascade.patients import CHD, CODES, PHRASES, chart

CLASSES = np.arange(36) % 3
TABLE = pa.Table.from_pylist(
    [chart(n, [f"The {PHRASES[c]}"] * 3, ["Q211", CODES[c]]) for n, c in enumerate(CLASSES)], CHART
)
X, Y = TABLE.to_pandas().assign(other_column=1), np.take(CHD.classes, CLASSES)


@pytest.mark.parametrize("name", ["default", "ngram-svm", "svm-xgboost", "nb-nb"])
def test_every_model_is_cloned_cross_validated_and_pickled(name):
    model = make_model(name, CHD, PhenotypeSettings())
    assert is_classifier(model) and clone(model).get_params() == model.get_params()
    assert cross_val_score(model, X, Y, cv=2, error_score="raise").min() == 1
    fitted = pickle.loads(pickle.dumps(PhenotypeClassifier("chd-asd", name).fit(X, Y)))
    assert fitted.classes_.tolist() == ["asd", "no_chd", "other_chd"]
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == Y).all()
    assert fitted.predict_proba(X[:0]).shape == (0, 3)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_a_data_frame_gives_what_training_on_charts_gives():
    weights, charts = np.arange(36.0) % 5, Charts.from_arrow(TABLE)
    inner = make_model("default", CHD, PhenotypeSettings())
    expected = inner.fit_charts(charts, Labels(CLASSES, weights)).predict_charts(charts)
    outer = PhenotypeClassifier(CHD).fit(X, Y, sample_weight=weights)
    np.testing.assert_allclose(outer.predict_proba(X), expected.probabilities[:, [0, 2, 1]])
    assert (outer.predict(X) == np.take(CHD.classes, expected.classes)).all()


def test_cross_val_predict_numbers_the_classes_and_gets_the_same_probabilities():
    split, classifier = (np.arange(18), np.arange(18, 36)), PhenotypeClassifier("chd-asd")
    found = cross_val_predict(classifier, X, Y, cv=[split, split[::-1]], method="predict_proba")
    np.testing.assert_allclose(found[18:], classifier.fit(X[:18], Y[:18]).predict_proba(X[18:]))


def test_two_of_three_classes_make_a_binary_classifier():
    kept, classifier = Y != "no_chd", PhenotypeClassifier("chd-asd")
    assert cross_val_score(classifier, X[kept], Y[kept], cv=2, scoring="roc_auc").min() == 1
    np.testing.assert_allclose(classifier.fit(X[kept], Y[kept]).predict_proba(X).sum(axis=1), 1)


def test_a_grid_search_over_models_of_a_definition_given_by_path(tmp_path):
    path = shutil.copy(phenotype_files()["chd-asd"], tmp_path / "mine.toml")
    grid = {"model": ["noskill-noskill", "nb-nb"], "settings": [{"paper": {"ngrams": 20}}]}
    search = GridSearchCV(PhenotypeClassifier(path), grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_["model"] == "nb-nb"


def test_label_codes_can_be_hidden():
    models = (PhenotypeClassifier(CHD, "xgboost-xgboost", None, hide) for hide in (False, True))
    rows = [chart(n, [], ["Q211", ["Q2111", "Q2112"][n % 2]]) for n in range(36)]
    table, y = pa.Table.from_pylist(rows, CHART), ["asd", "no_chd"] * 18
    seen, hidden = (model.fit(table, y).score(table, y) for model in models)
    assert seen == 1 and hidden < 0.7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X.drop(columns="notes"), Y), "the columns patient_id"),
        ((X.assign(notes="secret"), Y), "in its types"),
        ((X.assign(notes=None), Y), "cannot be null"),
        ((X.to_numpy(), Y), "Project.charts"),
        ((X, Y[1:]), "each of 36 charts"),
        ((X, ["secret", *Y[1:]]), "1 values of y are not classes"),
        ((X, CLASSES % 2), "only if every class occurs"),
        ((X, CLASSES.tolist()), "give classes by name"),
        ((X, Y, -np.ones(36)), "not negative"),
    ],
)
def test_bad_input_is_refused_without_quoting_it(arguments, message):
    with pytest.raises(ValueError, match=message) as error:
        PhenotypeClassifier("chd-asd").fit(*arguments)
    assert "secret" not in str(error.value)


def test_one_registry_names_the_models_of_both_kinds():
    mortality = load_outcome("mortality")
    assert set(LEVEL_MODELS) == set(CLASSIFIERS)
    assert models_without_download(mortality) == ["default", "dcca", "plain", "linear"]
    for definition, foreign in [(CHD, "dcca"), (CHD, "svm"), (mortality, "svm-svm")]:
        for name in models_without_download(definition):
            check_model_name(name, definition)
        with pytest.raises(SettingsError, match=f"has no model '{foreign}'"):
            check_model_name(foreign, definition)
