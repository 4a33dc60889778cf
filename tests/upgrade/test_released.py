"""What users stored with a release opens whole. `write_project.py` says what the project holds."""

import numpy as np
import pytest

from tests.upgrade.write_project import MODELS

# What each version gave under the release, and gives now.
PROBABILITIES = """
    select then_.probability as before, now_.probability as after
    from cohort_probabilities now_
    join cohort_probabilities_history then_ using (phenotype, patient_id, label)
    where then_.run_id = (select min(run_id) from cohort_history where model_version = $1)
"""
RISKS = """
    select then_.risk as before, now_.risk as after
    from outcome_predictions now_
    join outcome_predictions_history then_ using (encounter_id, view_name, model_version)
    where then_.run_id = (
        select min(run_id) from outcome_predictions_history where model_version = $1
    )
"""
REVIEWED = "select patient_id, label from cohort where basis = 'review' order by 1"
OWN = (
    "select patient_id, label, definition_hash from cohort where phenotype = 'seizures' order by 1"
)


def test_it_can_be_queried_before_anything_is_run(released):
    assert len(released.query(REVIEWED)) == 69
    assert len(released.query("select * from release.case_counts")) > 0
    versions = released.models()
    assert versions["model"].tolist() == [pair[at] for at in (0, 1) for pair in MODELS]
    assert versions.query("current")["version"].tolist() == ["v1", "v1"]


@pytest.mark.slow
def test_it_runs_trains_and_releases(spark, released):
    key = released.folder / "state" / "rounding-key.json"
    before = [released.query(REVIEWED), released.query(OWN)], key.read_bytes()
    runs = len(released.query("select * from runs"))
    released.run()
    assert released.query(REVIEWED).equals(before[0][0])
    assert released.query(OWN).equals(before[0][1])
    assert "records" not in released.query("select cause from cohort_changes")["cause"].tolist()
    # `default` may read notes better than it did, but its weights must still mean the same.
    now = released.query(PROBABILITIES, ["v1"])
    assert len(now) > 300 and np.corrcoef(now["before"], now["after"])[0, 1] > 0.85
    risks = released.query(RISKS, ["v1"])
    assert len(risks) > 300
    np.testing.assert_allclose(risks["after"], risks["before"], atol=1e-4)

    released.train("chd-asd")
    assert "v6" in released.models()["version"].tolist()
    assert (released.release() / "report.html").exists()
    assert len(released.query("select * from runs")) == runs + 2
    assert key.read_bytes() == before[1]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["v2", "v3", "v4", "v5"])
def test_every_other_kind_of_model_scores_as_it_did(spark, released, version):
    for name in ("chd-asd", "mortality"):
        released.promote(name, version)
    released.run()
    for query in (PROBABILITIES, RISKS):
        rows = released.query(query, [version])
        assert len(rows) > 300
        np.testing.assert_allclose(rows["after"], rows["before"], atol=1e-4)
