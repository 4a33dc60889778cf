import numpy as np

from cohortml.estimation.cases import Cases
from cohortml.estimation.smoothed import smoothed_rows
from cohortml.estimation.totals import Review
from cohortml.review.weights import Round, design_weights
from tests.cohorts import CHD, CLASSES, make_cohort


def test_the_limits_hold_the_accuracy_of_a_model_that_is_better_than_its_scores_say():
    size, charts, held = 1500, 200, []
    for seed in range(15):
        cohort = make_cohort(size, seed, years=range(2012, 2022), signal=16)
        timid = np.array(cohort["probabilities"].to_pylist()) ** 0.25
        truth = (np.array(cohort["truth"])[:, None] == CLASSES).argmax(axis=1)
        drawn = np.random.default_rng(seed).choice(size, charts, replace=False)
        draw = Round(np.full(size, charts / size), np.zeros(size, bool), drawn)
        design = design_weights([draw], np.ones(size, bool))
        review = Review(np.where(design.weights > 0, truth, -1), *design)
        rows = smoothed_rows(Cases(CHD, cohort, timid / timid.sum(axis=1, keepdims=True), review))
        for number, row in enumerate(rows[: len(CLASSES)]):
            called, true = timid.argmax(axis=1) == number, truth == number
            for name, share in (("ppv", true[called].mean()), ("sensitivity", called[true].mean())):
                held.append(0 <= row[f"{name}_low"] <= share <= row[f"{name}_high"] <= 1)
    assert len(held) == 90 and np.mean(held) >= 0.95
