"""Portability and drift through Spark and the warehouse."""

from cohortml.flows.drift import stage_drift
from cohortml.flows.portability import assess_portability
from cohortml.simulation.hospital import simulate
from tests import drifting
from tests.extracts import ask, extracted, make_project

LISTED = "phenotypes = ['epilepsy']"


def test_portability_on_labels_from_codes(spark, tmp_path, capsys):
    only_epilepsy = {"chd_share": 0, "epilepsy_share": 1, "epilepsy_sample": 0, "routine_visits": 0}
    simulate(tmp_path / "extract", patients=400, **only_epilepsy)
    folder = make_project(tmp_path / "project", tmp_path / "extract", top=LISTED).folder
    assess_portability(folder, "epilepsy", "ngram-svm", train_per_class=8, test_per_class=8)
    query = "select classes, reference, count(*) from portability_report group by all order by 1"
    assert ask(folder, query) == [(2, "codes", 8), (3, "codes", 8)]
    assert "agreement with codes" in capsys.readouterr().out
    ngrams = [ngram for (ngram,) in ask(folder, "select ngram from portability_ngrams")]
    assert ngrams
    assert not any("intractable" in ngram for ngram in ngrams)


def test_a_silent_site_raises_one_alarm_without_a_model(spark, simulated, tmp_path):
    extract = drifting.changed(simulated, tmp_path / "extract", drifting.SILENCE)
    project = make_project(tmp_path / "project", extract, top=LISTED)
    with extracted(project) as (job, records):
        for name in ("epilepsy", "chd-asd"):
            stage_drift(job, records, project.phenotype(name), None, None)
    (alarm,) = job.alarms
    assert alarm.startswith(f"volume at {drifting.SITE}: encounters since 2024")
