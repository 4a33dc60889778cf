"""Outcomes through the flows, on made-up encounters."""

import csv

import pytest

from cohortml import open_project
from tests.extracts import ask, make_project
from tests.outcomes.stays import stays

pytestmark = pytest.mark.slow

SETTINGS = """
[outcome_training]
max_encounters = 2400
network = { word_size = 12, hidden_size = 8, graph_layers = 2 }
dcca = { dimensions = 4, batch_size = 128, epochs = 2 }
fine_tuning.epochs = 2
experiments = { folds = 2, unseen_folds = 1, code_folds = 12 }
"""
LISTED = 'phenotypes = []\noutcomes = ["mortality", "delirium", "death-30d"]'
RISKS = """
select encounter_id, view_name, risk from outcome_predictions
where outcome = 'mortality' order by all
"""


def append(folder, table, rows):
    with (folder / f"{table}.csv").open("a", newline="") as file:
        csv.writer(file).writerows(rows)


def write_source(folder):
    tables = {
        "patients": [["patient_id"], *([f"p{number}"] for number in range(750))],
        "encounters": [["encounter_id", "patient_id", "started_at", "ended_at", "died"]],
        "notes": [["note_id", "encounter_id", "patient_id", "written_at", "text"]],
        "codes": [["encounter_id", "patient_id", "system", "code"]],
        "outcomes": [["encounter_id", "outcome", "value"]],
    }
    for row, stay in enumerate(stays(1500).to_pylist()):
        ids, month = [stay["encounter_id"], stay["patient_id"]], f"2020-0{row % 2 + 1}"
        tables["encounters"].append([*ids, f"{month}-01", f"{month}-05", stay["label"]])
        tables["codes"] += [[*ids, *code.split(":")] for code in stay["codes"]]
        if row % 10:
            tables["notes"].append([row, *ids, f"{month}-01 12:00", stay["text"]])
        if row % 3 == 0:
            tables["outcomes"].append([ids[0], "delirium", stay["label"]])
    folder.mkdir()
    for table, rows in tables.items():
        append(folder, table, rows)
    return folder


@pytest.fixture(scope="module")
def project(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcomes")
    make_project(folder, write_source(folder / "source"), SETTINGS, LISTED)
    open_project(folder).run()
    return folder


def test_run_trains_on_a_capped_sample_and_scores_everyone_at_the_true_rate(project):
    rows = ask(
        project,
        """select outcome, view_name, count(*), bool_and(retrospective), avg(risk)
        from outcome_predictions group by all order by all""",
    )
    views = [("both", 1350, True), ("codes", 1500, True), ("text", 1350, False)]
    assert [row[:4] for row in rows] == [(o, *v) for o in ("delirium", "mortality") for v in views]
    rate = stays(1500)["label"].to_numpy().mean()
    assert [row[4] for row in rows[3:]] == pytest.approx([rate] * 3, abs=0.07)
    assert ask(project, "select count(*) from outcome_report where is_current") == [(6,)]
    assert "death-30d cannot be labelled" in ask(project, "select message from runs")[0][0]


def test_monitoring_counts_the_unlearned_and_risk_factors_stay_out_of_the_report(project):
    monitored = """select view_name, events from outcome_monitoring
        where outcome = 'delirium' and period = 'all' and site = 'all' order by 1"""
    tested = "select view_name, events from outcome_report where outcome = 'delirium' order by 1"
    assert ask(project, monitored) == ask(project, tested)
    named = ask(project, "select risk_factors from outcome_predictions where risk > 0.4")
    named = {factor for (factors,) in named for factor in factors.split("; ") if factors}
    assert any(name.startswith("ICD10CM:I5") for name in named)
    assert any("w5x1" in name.split() for name in named)
    page = (project / "reports" / "latest.html").read_text()
    assert "Calibration of the current model" in page and "Monitoring" in page
    assert "w5x1" not in page and "ICD10CM:I5" not in page


def test_a_note_after_the_prediction_time_changes_nothing_and_one_before_it_does(project):
    before = ask(project, RISKS)
    grave = "w5x0 w5x1 w5x2 w5x3 " * 5
    notes = [
        ["a", "e1", "p0", "2020-02-02 00:01", grave],
        ["b", "e2", "p1", "2020-01-01 23:59", grave],
    ]
    append(project / "source", "notes", notes)
    open_project(project).run()
    pairs = zip(before, ask(project, RISKS), strict=True)
    changed = {old[:2] for old, new in pairs if abs(old[2] - new[2]) > 1e-6}
    assert ("e2", "text") in changed
    assert changed <= {("e2", "text"), ("e2", "both")}


def test_evaluate_writes_both_experiments(project):
    open_project(project).evaluate("mortality", ["dcca", "linear"])
    rows = ask(
        project,
        """select experiment, model, labelling, count(auroc), max(folds), count(correlation)
        from outcome_report where flow = 'evaluate' group by all order by all""",
    )
    assert rows == [
        ("standard", "dcca", True, 3, 2, 3),
        ("standard", "linear", False, 3, 2, 0),
        ("unseen_codes", "dcca", False, 1, 1, 1),
        ("unseen_codes", "dcca", True, 1, 1, 1),
        ("unseen_codes", "linear", False, 1, 1, 0),
    ]


def test_a_new_version_is_shown_beside_the_current_recipe_and_does_not_replace_it(project):
    open_project(project).train("mortality", "linear")
    query = "select distinct model_version, model from outcome_report where flow = 'train'"
    assert sorted(ask(project, query)) == [("v1", "default"), ("v2", "linear")]
    assert not (project / "state" / "models" / "mortality" / "current").exists()
