import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score, mutual_info_score
from sklearn.svm import SVC

from cohortml.phenotypes.ngram_svm import solver
from cohortml.phenotypes.ngram_svm.features import rank
from cohortml.phenotypes.ngram_svm.grid import Grid, Setting, class_f1, search
from cohortml.phenotypes.ngram_svm.linear_svm import LinearSvm
from tests.reference.ngram_grid import plain_pipeline, plain_scores, precomputed_scores


def documents(count, size=48, ngrams=120, seed=0):
    """Sparse counts with a weak signal, so that ties, empty and equal documents abound."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.arange(size) % count)
    rates = rng.gamma(0.6, 0.4, ngrams) * rng.gamma(4, 0.25, (count, ngrams))
    return rng.poisson(rates[classes]).astype(np.int32), classes


def test_the_default_grid_is_the_papers():
    grid = Grid()
    assert grid.shape == (3, 2, 17, 13)
    assert (grid.sizes[0], grid.sizes[-1], grid.costs[0], grid.costs[-1]) == (32, 8192, 2**-8, 16)


@pytest.mark.parametrize(("count", "costs"), [(2, (2**-8, 0.5, 8.0, 16.0)), (3, (2**-6, 4.0))])
def test_scores_equal_grid_search_cv(count, costs):
    counts, classes = documents(count, size=50)
    grid = Grid(sizes=(3, 200, 400), costs=costs, folds=3)
    found, plain = search(counts, classes, grid), plain_scores(counts, classes, grid)
    np.testing.assert_allclose(found.f1.mean(axis=-1), plain, rtol=0, atol=1e-12)
    if count == 2:
        np.testing.assert_allclose(precomputed_scores(counts, classes, grid), plain, atol=1e-12)
    assert found.best_f1.mean() == pytest.approx(plain.mean(axis=-1).max())


@pytest.mark.parametrize("seed", range(5))
def test_the_solver_stops_where_svc_does(seed):
    counts, classes = documents(2, size=70, ngrams=8 * 2**seed, seed=seed)
    x, training, costs = counts / 4, np.arange(5, 70), np.array(Grid().costs)
    found = solver.margins(x @ x.T, *solver.fit_path(x @ x.T, training, classes == 1, costs))
    for cost, margins in zip(costs, found, strict=True):
        svc = SVC(kernel="linear", C=cost, shrinking=False).fit(x[training], classes[training])
        np.testing.assert_allclose(margins, svc.decision_function(x), rtol=0, atol=1e-9)


def test_a_fitted_svm_equals_the_plain_pipeline():
    counts, classes = documents(3)
    setting = Setting("gain_ratio", "frequency", 20, 0.5)
    columns, svm = LinearSvm.fit(sparse.csr_array(counts), classes, setting, min_count=9)
    plain = plain_pipeline(3, ranking="gain_ratio", weighting="frequency", size=20)
    plain.set_params(svm__estimator__C=0.5).fit(counts, classes)
    margins = svm.margins(sparse.csr_array(counts[:, columns]))
    np.testing.assert_allclose(margins, plain.decision_function(counts), atol=1e-9)


def test_information_gain_is_mutual_information():
    counts, classes = documents(3, ngrams=30)
    having = np.array([(counts[classes == c] > 0).sum(axis=0) for c in range(3)])
    ranked = rank(having, np.bincount(classes), "information_gain")
    gains = [mutual_info_score(classes, counts[:, column] > 0) for column in ranked]
    assert (np.diff(gains) < 1e-9).all()


def test_class_f1():
    truth, predicted = np.array([0, 0, 1, 2, 2]), np.array([0, 1, 1, 0, 0])
    assert class_f1(truth, predicted, 3) == pytest.approx(f1_score(truth, predicted, average=None))
