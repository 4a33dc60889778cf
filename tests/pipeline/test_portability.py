"""Portability and drift through Spark and the warehouse."""

import pytest

from cohortml import open_project
from cohortml.pipeline.drift import count_daily_records, drift_alarms, monitor_drift
from cohortml.simulation.hospital import simulate
from tests import drifting
from tests.extracts import ask, extracted, make_project

pytestmark = pytest.mark.slow

LISTED = "phenotypes = ['epilepsy']"


def test_portability_on_labels_from_codes(spark, tmp_path):
    only_epilepsy = {"chd_share": 0, "epilepsy_share": 1, "epilepsy_sample": 0, "routine_visits": 0}
    simulate(tmp_path / "extract", patients=400, **only_epilepsy)
    folder = make_project(tmp_path / "project", tmp_path / "extract", top=LISTED).folder
    result = open_project(folder).portability(
        "epilepsy", "ngram-svm", train_per_class=8, test_per_class=8
    )
    query = "select classes, reference, count(*) from portability_report group by all order by 1"
    assert ask(folder, query) == [(2, "codes", 8), (3, "codes", 8)]
    assert "agreement with codes" in result.summary
    ngrams = [ngram for (ngram,) in ask(folder, "select ngram from portability_ngrams")]
    assert ngrams
    assert not any("intractable" in ngram for ngram in ngrams)


def test_a_silent_site_raises_one_alarm_without_a_model(spark, simulated, tmp_path):
    extract = drifting.changed(simulated, tmp_path / "extract", drifting.SILENCE)
    project = make_project(tmp_path / "project", extract, top=LISTED)
    with extracted(project) as (_, extract):
        daily = count_daily_records(extract)
    drift = [
        monitor_drift(project.phenotype(n), daily, None, None) for n in ("epilepsy", "chd-asd")
    ]
    (alarm,) = drift_alarms(drift).rows["message"].to_pylist()
    assert alarm.startswith(f"volume at {drifting.SITE}: encounters since 2024")
