import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import ParameterGrid, cross_val_predict
from sklearn.svm import SVC

from cohortml.phenotypes.cascade.binary import inner_splits
from cohortml.phenotypes.cascade.settings import PaperSettings
from cohortml.phenotypes.cascade.svm import search

X = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)


def plain_svm(**options):
    return SVC(class_weight="balanced", gamma=1 / (X.shape[1] * float(X.var())), **options)


@pytest.mark.parametrize("y", [X[:, 0] + X[:, 1] > 1, X[:, 0] * X[:, 1] > 0.3])
def test_search_equals_scikit_learns(y):
    splits = list(inner_splits(y))
    grid = ParameterGrid({"C": [0.1, 4], "kernel": ["linear", "rbf"]})
    trials = [
        (
            cross_val_predict(plain_svm(**own), X, y, cv=splits, method="decision_function"),
            own,
        )
        for own in grid
    ]
    scores, best = max(trials, key=lambda own: f1_score(y, own[0] > 0, average="macro"))
    function, held_out = search(X, y, PaperSettings(costs=(0.1, 4)))
    np.testing.assert_allclose(held_out, scores, atol=0.01)
    expected = plain_svm(**best).fit(X, y).decision_function(X + 0.1)
    np.testing.assert_allclose(function.scores(X + 0.1), expected, atol=0.01)


def test_many_patients_are_sampled_for_the_search_but_all_train(monkeypatch):
    monkeypatch.setattr("cohortml.phenotypes.cascade.svm.MOST_SEARCHED", 50)
    y = X[:, 0] > 1
    function, held_out = search(X, y, PaperSettings(costs=(2,), kernels=("rbf",)))
    assert 48 <= np.isfinite(held_out).sum() <= 50
    expected = plain_svm(C=2).fit(X, y).decision_function(X)
    np.testing.assert_allclose(function.scores(X), expected, atol=0.01)
