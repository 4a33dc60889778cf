"""What `run` publishes from a simulated hospital."""

import csv
import stat

import numpy as np
import pytest
from sklearn import metrics

from cohortml import open_project
from cohortml.config.scaffold import create_project
from cohortml.phenotypes.definition import load_phenotype
from tests.extracts import ask


def truth_of(simulated, phenotype):
    with (simulated / "truth" / "labels.csv").open() as file:
        return {
            r["patient_id"]: r["label"] for r in csv.DictReader(file) if r["phenotype"] == phenotype
        }


def test_a_clean_extract_breaks_no_rule(surveilled):
    assert ask(surveilled, "select table_name, rule from data_quality where not passed") == []
    assert ask(surveilled, "select count(*) > 50 from data_quality") == [(True,)]
    assert ask(surveilled, "select flow, status from runs") == [("surveillance", "completed")]


@pytest.mark.parametrize("name", ["chd-asd", "epilepsy"])
def test_every_candidate_is_classified_and_reviews_override(surveilled, simulated, name):
    truth = truth_of(simulated, name)
    rows = ask(
        surveilled,
        "select patient_id, label, model_label, basis from cohort where phenotype = $1",
        name,
    )
    assert sorted(row[0] for row in rows) == sorted(truth)
    assert {row[3] for row in rows} - {"codes"} == {"review", "model"}
    for patient, label, model_label, basis in rows:
        assert label == (truth[patient] if basis == "review" else model_label)
    assert any(label != model_label for _, label, model_label, _ in rows)
    assert ask(surveilled, "select min(patients) from attrition where phenotype = $1", name) == [
        (len(truth),)
    ]
    sums = ask(
        surveilled,
        "select sum(probability) from cohort_probabilities where phenotype = $1 group by patient_id",
        name,
    )
    [(modelled,)] = ask(
        surveilled, "select count(probability) from cohort where phenotype = $1", name
    )
    np.testing.assert_allclose(sums, np.ones((modelled, 1)))


def test_patients_without_notes_are_classified_too(surveilled):
    """A model that learnt from codes may not read them, and leaves such patients to the rule."""
    query = """select distinct phenotype, model_label is not null, probability is not null,
        note_count = 0 from cohort where note_count = 0 or probability is null order by 1"""
    assert ask(surveilled, query) == [
        ("chd-asd", True, True, True),
        ("epilepsy", True, False, True),
    ]


@pytest.mark.parametrize(("model", "column"), [("default", "model_label"), ("codes", "rule_label")])
def test_scikit_learn_recomputes_the_ppv_report(surveilled, simulated, model, column):
    with (simulated / "labels.csv").open() as file:
        rows = [
            r
            for r in csv.DictReader(file)
            if (r["phenotype"], r["origin"]) == ("chd-asd", "random")
        ]
    sample = {row["patient_id"]: row["label"] for row in rows}
    cohort = ask(
        surveilled, f"select patient_id, {column}, site from cohort where phenotype = 'chd-asd'"
    )
    report = ask(
        surveilled,
        """select label, stratum, stratifier, n, ppv, sensitivity, specificity, npv, f1 from ppv_report
        where phenotype = 'chd-asd' and model = $1 and stratifier in ('all', 'site')""",
        model,
    )
    assert len(report) == 4 * 4
    for label, stratum, stratifier, n, *figures in report:
        side = load_phenotype("chd-asd").sides[label]
        chosen = [
            row for row in cohort if row[0] in sample and (stratifier == "all" or row[2] == stratum)
        ]
        true, said = np.array(
            [(sample[patient] in side, answer in side) for patient, answer, _ in chosen]
        ).T
        expected = [
            metrics.precision_score(true, said, zero_division=np.nan),
            metrics.recall_score(true, said, zero_division=np.nan),
            metrics.recall_score(~true, ~said, zero_division=np.nan),
            metrics.precision_score(~true, ~said, zero_division=np.nan),
            metrics.f1_score(true, said, zero_division=np.nan),
        ]
        assert n == len(chosen)
        np.testing.assert_allclose(np.array(figures, float), expected)


def test_the_report_does_not_flatter_the_model(surveilled, simulated):
    truth = truth_of(simulated, "chd-asd")
    unreviewed = ask(
        surveilled,
        "select patient_id, label from cohort where phenotype = 'chd-asd' and basis = 'model'",
    )
    actual = metrics.f1_score(
        [truth[p] for p, _ in unreviewed],
        [label for _, label in unreviewed],
        labels=["asd"],
        average="macro",
    )
    ((reported,),) = ask(
        surveilled,
        "select f1 from ppv_report where is_current and label = 'asd' and stratifier = 'all'",
    )
    assert reported == pytest.approx(actual, abs=0.1)


def test_state_is_private_and_no_working_copy_stays(surveilled):
    assert stat.S_IMODE((surveilled / "state").stat().st_mode) == 0o700
    assert [path for path in (surveilled / "state" / "work").rglob("*") if path.is_file()] == []


@pytest.mark.slow
def test_nhds_without_labels_gives_an_unvalidated_cohort(spark, public_data, tmp_path):
    create_project(tmp_path, str(public_data / "nhds-2010"))
    open_project(tmp_path).run()
    assert dict(
        ask(tmp_path, "select site, count(*) from cohort where basis != 'model' group by 1")
    ) == {
        "South": 343,
        "Midwest": 129,
        "Northeast": 94,
        "West": 74,
    }
    assert "unvalidated" in ask(tmp_path, "select message from runs")[0][0]
    assert ask(
        tmp_path, "select distinct ppv, reason is not null from ppv_report where stratifier = 'all'"
    ) == [(None, True)]
