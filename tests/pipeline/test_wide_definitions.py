import re

import pandas as pd
import pytest

from cohortml import open_project
from cohortml.simulation.hospital import simulate
from tests.extracts import make_project

WIDE = """
extends = "chd-asd"

[candidates]
any = [{ codes = "atrial_septum" }, { mentions = ["secundum_asd", "asd"] }]
where = { county = ["Fulton", "DeKalb"] }
"""


@pytest.mark.slow
def test_uncoded_cases_and_a_catchment_reach_the_report_and_the_release(spark, tmp_path):
    source = tmp_path / "source"
    plan = {"chd_share": 0.9, "epilepsy_share": 0, "routine_visits": 1, "registry": 0}
    simulate(source, patients=500, uncoded_share=0.35, sample=300, **plan)
    patients = pd.read_csv(source / "patients.csv")
    patients["county"] = [("Fulton", "DeKalb", "Fulton", "Cobb")[n % 4] for n in patients.index]
    patients.to_csv(source / "patients.csv", index=False)
    make_project(
        tmp_path, source, "attributes = ['county']", "phenotypes = ['chd-asd', 'diabetes']"
    )
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes" / "chd-asd.toml").write_text(WIDE)
    project = open_project(tmp_path)
    report = project.run().report

    cohort = project.query("select * from cohort where phenotype = 'chd-asd'")
    assert (set(cohort.county), set(cohort.found_by)) == ({"Fulton", "DeKalb"}, {"codes", "notes"})
    ways = project.query("select distinct found_by from cohort where phenotype = 'diabetes'")
    assert set(ways.found_by) >= {"codes", "measurements"}
    pages = report, project.release() / "report.html"
    for schema, page in zip(("", "release."), pages, strict=True):
        for table in ("case_counts", "ppv_report"):
            strata = project.query(f"select distinct stratum from {schema}{table}")
            assert {"Fulton", "DeKalb", "notes"} < set(strata.stratum)
        text = " ".join(re.sub("<[^>]+>", "", page.read_text()).split())
        assert re.search(r"codes miss at least \d+ true cases of asd", text)
        assert "or a note that affirms secundum_asd or asd" in text
