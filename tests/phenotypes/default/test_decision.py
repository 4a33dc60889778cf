import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import f1_score, precision_score, recall_score

from cohortml.phenotypes.default.decision import Decision
from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.model import Labels


def calibrated(seed, size=4000):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet([0.25, 0.5, 1.2], size)
    return probabilities, (np.log(probabilities) + random.gumbel(size=(size, 3))).argmax(axis=1)


NEW, TRUTH = calibrated(1, 40_000)


def calls(**options):
    probabilities, classes = calibrated(0)
    point, labels = OperatingPoint(**options), Labels(classes, np.ones(len(classes)))
    decision = Decision.choose(point, 0 if point.label else None, probabilities, labels)
    return decision.votes(NEW).argmax(axis=1)


def test_the_default_beats_the_likeliest_class_on_macro_f1():
    likeliest = f1_score(TRUTH, NEW.argmax(axis=1), average="macro")
    assert f1_score(TRUTH, calls(), average="macro") > likeliest


def test_beta_trades_ppv_for_sensitivity():
    called = [(calls(label="a", beta=beta) == 0).sum() for beta in (0.5, 1, 2)]
    assert called[0] < 0.8 * called[1] < 0.64 * called[2]


@pytest.mark.parametrize(
    ("target", "score"), [("min_ppv", precision_score), ("min_sensitivity", recall_score)]
)
def test_a_target_is_met_on_new_patients_with_little_to_spare(target, score):
    assert 0.83 < score(TRUTH == 0, calls(label="a", **{target: 0.85}) == 0) < 0.9


@pytest.mark.parametrize("target", ["min_ppv", "min_sensitivity"])
def test_a_target_that_is_already_met_moves_nothing(target):
    assert (calls(label="a", **{target: 0.2}) == calls(label="a")).all()


def test_a_ppv_out_of_reach_calls_nobody():
    probabilities, labels = np.tile([0.6, 0.4], (10, 1)), Labels(np.arange(10) % 2, np.ones(10))
    decision = Decision.choose(OperatingPoint(label="a", min_ppv=0.9), 0, probabilities, labels)
    assert decision.votes(probabilities).argmax(axis=1).all()


@pytest.mark.parametrize(
    "options", [{"min_ppv": 0.9}, {"label": "a", "min_ppv": 0.9, "min_sensitivity": 0.9}]
)
def test_a_target_is_one_figure_for_one_class(options):
    with pytest.raises(ValidationError, match="target"):
        OperatingPoint(**options)


def with_a_rare_class(labelled):
    random = np.random.default_rng(0)
    classes = np.r_[np.arange(45 - labelled) % 2 * 2, np.ones(labelled, int)]
    probabilities = np.array([random.dirichlet(np.eye(3)[k] * 20 + [2, 0.5, 2]) for k in classes])
    return probabilities, Labels(classes, np.ones(45))


@pytest.mark.parametrize("labelled", [0, 1, 4])
@pytest.mark.parametrize("label", [None, 0])
def test_a_class_with_few_labels_never_beats_a_likelier_one(labelled, label):
    decision = Decision.choose(OperatingPoint(), label, *with_a_rare_class(labelled))
    called = decision.votes(NEW).argmax(axis=1) == 1
    rivals = NEW[:, [0, 2]] if label is None else NEW[:, [2]]
    assert called.any()
    assert (NEW[called, 1] >= rivals[called].max(axis=1)).all()


@pytest.mark.parametrize("sizes", [[1, 0.01, 1], [1, 0.01, 1, 1, 0.05]])
def test_no_label_has_a_tiny_probability(sizes):
    probabilities = np.random.default_rng(0).dirichlet(sizes, 2000)
    labels = Labels(np.arange(2000) % len(sizes), np.ones(2000))
    called = Decision.choose(OperatingPoint(), None, probabilities, labels).votes(probabilities)
    assert probabilities[np.arange(2000), called.argmax(axis=1)].min() >= 0.1
