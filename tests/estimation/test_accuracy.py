import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from cohortml.estimation.accuracy import NO_SAMPLE, ppv_rows
from cohortml.estimation.classes import class_indices
from cohortml.estimation.comparison import Scored, comparison_rows
from cohortml.estimation.curves import confusion_rows, curve_rows
from tests.cohorts import CHD, make_cohort

COHORT = make_cohort(300)
WEIGHTS = np.random.default_rng(1).choice([2.0, 5.0, 11.0], 300)
TRUTH, CALLS = (class_indices(CHD, COHORT[name]) for name in ("truth", "model_label"))
PROBABILITIES = np.array(COHORT["probabilities"].to_pylist())


def report(weights=WEIGHTS, origin="random", undecided=0, predicted=COHORT["model_label"]):
    labels = [None] * undecided + COHORT["truth"].to_pylist()[undecided:]
    columns = COHORT.to_pydict() | {"label": labels, "weight": weights, "origin": [origin] * 300}
    rows = ppv_rows(CHD, pa.table(columns), predicted).to_pylist()
    return {(row["label"], row["stratifier"], row["stratum"]): row for row in rows}


def test_scikit_learn_reproduces_every_weighted_figure():
    rows = report()
    assert {key[1] for key in rows} == {
        *("all", "site", "sex", "race", "ethnicity", "age_group", "isolated")
    }
    for (label, stratifier, stratum), row in rows.items():
        values = ["all"] * 300 if stratifier == "all" else COHORT[stratifier].to_pylist()
        inside = np.array([str(value).lower() == stratum for value in values])
        true, called = (
            np.isin(COHORT[name], CHD.sides[label])[inside] for name in ("truth", "model_label")
        )
        (npv, ppv), (specificity, sensitivity), (_, f1), _ = (
            metrics.precision_recall_fscore_support(true, called, sample_weight=WEIGHTS[inside])
        )
        expected = dict(npv=npv, ppv=ppv, specificity=specificity, sensitivity=sensitivity, f1=f1)  # noqa: C408
        for name, value in expected.items():
            assert row[name] == pytest.approx(value)
            assert 0 <= row[f"{name}_low"] <= row[name] <= row[f"{name}_high"] <= 1
        cells = metrics.confusion_matrix(true, called).ravel().tolist()
        assert [row[cell] for cell in ("tn", "fp", "fn", "tp")] == cells


def test_a_figure_without_a_denominator_is_null_with_its_reason():
    row = report(predicted=COHORT["rule_label"])["no_chd", "all", "all"]
    assert (row["ppv"], row["ppv_low"], row["sensitivity"]) == (None, None, 0)
    assert row["reason"] == "ppv: no chart was classified as this"


def test_labels_from_outside_a_sample_never_describe_the_cohort():
    rows = report(np.zeros(300), "registry")
    assert {key[1:] for key in rows} == {("all", "all"), ("origin", "registry")}
    assert (rows["asd", "all", "all"]["ppv"], rows["asd", "all", "all"]["reason"]) == (
        None,
        NO_SAMPLE,
    )
    expected = metrics.precision_score(TRUTH == 0, CALLS == 0)
    assert rows["asd", "origin", "registry"]["ppv"] == pytest.approx(expected)


def test_undecided_charts_widen_the_interval_to_hold_any_answer_they_could_have():
    partial, complete = (report(undecided=n)["asd", "all", "all"] for n in (60, 0))
    assert (partial["n"], partial["undecided"]) == (240, 60)
    for name in ("ppv", "sensitivity", "specificity", "npv", "f1"):
        assert partial[f"{name}_low"] < complete[f"{name}_low"] - 0.05
        assert partial[f"{name}_high"] > complete[f"{name}_high"]


def test_curves_carry_their_weighted_areas():
    truth, scores = TRUTH == 0, PROBABILITIES[:, 0]
    rows = curve_rows(truth, scores, WEIGHTS)
    roc, pr, calibration = (
        [row for row in rows if row["curve"] == curve] for curve in ("roc", "pr", "calibration")
    )
    area = metrics.roc_auc_score(truth, scores, sample_weight=WEIGHTS)
    assert roc[0]["summary"] == pytest.approx(area)
    assert [(row["x"], row["y"]) for row in (roc[0], roc[-1])] == [(0, 0), (1, 1)]
    called = scores >= pr[50]["threshold"]
    assert pr[50]["y"] == pytest.approx(np.average(truth[called], weights=WEIGHTS[called]))
    assert sum(row["n"] for row in calibration) == 300
    assert calibration[0]["summary"] < 0.08
    assert curve_rows(truth, scores**8, WEIGHTS)[-1]["summary"] > 0.1
    assert curve_rows(np.ones(300, bool), scores, WEIGHTS) == []


def test_confusion_shares_are_weighted_within_the_true_class():
    shares = [row["share"] for row in confusion_rows(CHD.classes, TRUTH, CALLS, WEIGHTS)]
    expected = metrics.confusion_matrix(TRUTH, CALLS, sample_weight=WEIGHTS, normalize="true")
    assert shares == pytest.approx(expected.ravel())


def test_models_are_compared_on_the_same_folds_and_resamples():
    folds = np.arange(300) % 5
    answers = {"codes": np.zeros(300, int), "default": CALLS, "twin": CALLS}
    models = [
        Scored(name, None, name == "default", calls, PROBABILITIES, folds)
        for name, calls in answers.items()
    ]
    rows = comparison_rows(CHD, TRUTH, WEIGHTS, models)
    found = {row["model"]: row for row in rows if (row["label"], row["metric"]) == ("macro", "f1")}

    def macro(rows):
        return metrics.f1_score(
            TRUTH[rows], CALLS[rows], average="macro", sample_weight=WEIGHTS[rows]
        )

    by_fold = [macro(folds == fold) for fold in range(5)]
    plain = [macro(rows) for rows in np.random.default_rng(0).integers(300, size=(200, 300))]
    best = found["default"]
    assert (best["value"], best["difference"]) == (pytest.approx(macro(folds >= 0)), None)
    assert best["fold_mean"] == pytest.approx(np.mean(by_fold))
    assert best["fold_sd"] == pytest.approx(np.std(by_fold, ddof=1))
    assert [best["value_low"], best["value_high"]] == pytest.approx(
        np.quantile(plain, [0.025, 0.975]), abs=0.02
    )
    assert found["codes"]["difference_high"] < 0 and found["codes"]["p_value"] < 0.01
    assert (found["twin"]["difference_low"], found["twin"]["p_value"]) == (0, 1)
