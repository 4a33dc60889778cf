import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from cohortml.models.logistic import fit_multinomial


def test_with_no_prior_belief_it_is_scikit_learns_regression():
    random = np.random.default_rng(0)
    values = random.random((300, 8)) * (random.random((300, 8)) < 0.5)
    classes = (3 * values[:, :3] + random.gumbel(size=(300, 3))).argmax(axis=1)
    counts = random.integers(1, 4, 300).astype(float)
    weights, bias = fit_multinomial(
        sparse.csr_array(values), classes, np.zeros((8, 3)), np.full(8, 0.5), 100.0, counts
    )
    plain = LogisticRegression(C=0.25, tol=1e-8).fit(values, classes, counts)
    ours = special.softmax(values @ weights + bias, axis=1)
    np.testing.assert_allclose(ours, plain.predict_proba(values), atol=0.005)


def test_a_column_that_nobody_has_keeps_its_expected_weights():
    values, expected = np.array([[1.0, 0], [0, 0]]), np.array([[0.0, 0], [2, -1]])
    weights, _ = fit_multinomial(values, np.array([0, 1]), expected, np.ones(2), 1.0)
    assert weights[0, 0] > 0
    np.testing.assert_allclose(weights[1], expected[1])
