"""Monitoring on simulated risks: its sums, its limits and its alarms."""

from dataclasses import replace
from datetime import date, datetime

import pandas as pd
import pytest
from scipy import stats

from cohortml.engine.queries import run_sql
from cohortml.outcomes.evaluation.monitoring import Cell, monitoring_rows, standing_alarms
from cohortml.pipeline.outcomes.monitoring import monitoring_results
from tests.reference.monitoring import THRESHOLD, cells_of, simulated_risks


def test_sparks_sums_are_scikit_learns_and_a_capped_sample_does_not_bias_them(spark):
    risks = simulated_risks(0, quarters=3, per_quarter=400)
    # Training kept every event and half of the rest, and never saw one site.
    risks["in_training"] &= (risks["label"] | (risks.index % 2 == 0)) & (risks["site"] != "west")
    mistyped = risks[risks["in_training"]].head(1)
    mistyped = mistyped.assign(encounter_id="mistyped", predicted_at=datetime(2051, 2, 1))
    frame = spark.createDataFrame(pd.concat([risks, mistyped]))
    values = {"has_calendar": True, "data_through": date(2017, 8, 20), "days_to_mature": 30}
    found = run_sql(
        "outcomes/monitoring",
        values | {"trained_on": date(2017, 1, 1), "text": THRESHOLD, "codes": None, "both": None},
        risks=frame.drop("site", "label"),
        eligible=frame.select("encounter_id", "site"),
        labels=frame.selectExpr("encounter_id", "label", "boolean(null) as died_instead"),
    )
    found = {(row["period"], row["site"]): row for row in found.toArrow().to_pylist()}
    mature = cells_of(risks[risks["predicted_at"] < "2017-08"])
    assert len(found) == len(mature)
    for cell in mature:
        sums = Cell(**found[cell.period, cell.site])
        assert (sums.expected, sums.concordant) == pytest.approx(
            (cell.expected, cell.concordant), rel=1e-9
        )
        assert replace(sums, expected=cell.expected, concordant=cell.concordant) == cell
    assert found["2015-Q1", "east"]["n"] < 0.3 * found["2017-Q1", "east"]["n"]


def test_twenty_stable_periods_raise_no_alarm_although_sites_differ():
    rows = monitoring_rows(cells_of(simulated_risks(0, quarters=20)))
    (north,) = (row for row in rows if (row["period"], row["site"]) == ("all", "north"))
    assert north["observed_expected_low"] > 1.25
    assert not any(row["alarm"] for row in rows)


@pytest.mark.parametrize(
    ("decay", "said"),
    [
        ({"shift": 1}, "observed over expected rose"),
        ({"shift": -1.5}, "observed over expected fell"),
        ({"signal": 0}, "AUROC fell"),
    ],
)
def test_a_decay_raises_the_alarm_at_its_site(decay, said):
    _, alarms = monitoring_results("mortality", "v1", cells_of(simulated_risks(0, 2, **decay)))
    raised = {row["site"]: row for row in alarms.rows.to_pylist()}
    assert set(raised) - {None} == {"east"}
    assert (raised["east"]["kind"], raised["east"]["name"]) == ("decay", "mortality")
    assert "2017-Q2" in raised["east"]["message"] and said in raised["east"]["message"]


CELL = Cell("text", "2020-Q1", None, 2000, 100, None, 100.0, 90, 60, 0.9 * 100 * 1900, later=2000)


def test_a_fall_in_ppv_or_sensitivity_alone_raises_the_alarm():
    cells = [replace(CELL, period="tested"), replace(CELL, true_positives=20)]
    (row,) = monitoring_rows(cells)
    assert row["detail"] == "PPV fell from 0.67 to 0.22; sensitivity fell from 0.60 to 0.20"


def test_an_alarm_stands_through_the_next_period_only():
    def standing(*alarms):
        shared = {"view_name": "text", "site": "all"}
        rows = [shared | {"period": f"2020-Q{n}", "alarm": on} for n, on in enumerate(alarms, 1)]
        return [row["period"] for row in standing_alarms(rows)]

    assert standing(True, False) == ["2020-Q1"]
    assert standing(True, True) == ["2020-Q2"]
    assert standing(True, False, False) == []


def test_limits_are_the_exact_ones_and_what_is_undefined_is_left_out():
    (row,) = monitoring_rows([CELL])
    assert (row["ppv_low"], row["ppv_high"]) == pytest.approx(
        stats.binomtest(60, 90).proportion_ci()
    )
    limits = row["observed_expected_low"], row["observed_expected_high"]
    assert limits == pytest.approx((0.8136, 1.2163), abs=1e-4)
    assert 0.85 < row["auroc_low"] < 0.9 < row["auroc_high"] < 0.94
    (row,) = monitoring_rows([Cell("text", None, None, 2, 1, None, 0.5, 1, 1, 1.0, 0)])
    assert row["auroc_low"] < 0.3 and row["auroc_high"] == 1
    (row,) = monitoring_rows([Cell("text", None, None, 9, 0, None, 0.5, 0, 0, 0.0, 0)])
    assert row["observed_expected"] == 0 and not {"auroc", "ppv", "sensitivity"} & set(row)
