import csv
import shutil

import numpy as np
import pytest

from cohortml import open_project, pool
from cohortml.estimation.pooling import Part, heterogeneity, total
from cohortml.runtime.errors import SettingsError
from tests.cohorts import true_count
from tests.published import make_patients, make_project, publish, results_of

PERSONS = [{"year": year, "kind": "population", "persons": 1e5} for year in (2018, 2019)]
PATIENTS = {
    "North": make_patients(900, seed=1, sampled=0.2),
    "<b>South</b>": make_patients(900, seed=2, sampled=0.2, shares=(0.6, 0.1, 0.3)),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    found = []
    for name, patients in PATIENTS.items():
        project = make_project(tmp_path_factory.mktemp("site"), f'[report]\nsource_name = "{name}"')
        publish(project, results_of(patients, denominators=PERSONS, run_id=name))
        found.append(open_project(project.folder).release())
    return found


def rows(report, name):
    return list(csv.DictReader(report.with_name(f"{name}.csv").open(encoding="utf-8-sig")))


@pytest.mark.slow
def test_releases_pool_to_totals_a_forest_plot_and_heterogeneity(folders):
    report = pool(folders, folders[0].parent / "pooled")
    cases = sum(map(true_count, PATIENTS.values()))
    (whole,) = (r for r in rows(report, "pooled_counts") if (r["label"], r["year"]) == ("asd", ""))
    assert int(whole["corrected_low"]) < cases < int(whole["corrected_high"]) < cases + 150
    spans = {
        (r["label"], r["measure"], r["first_year"], r["last_year"]): r
        for r in rows(report, "pooled_rates")
    }
    assert float(spans["asd", "incidence", "2018", "2019"]["rate"]) == pytest.approx(
        int(whole["corrected"]) / 40, rel=0.01
    )
    spread = [row for row in rows(report, "heterogeneity") if row["label"] == "asd"]
    assert len(spread) == 3 and all(float(row["i_squared"]) > 0.9 for row in spread)
    page = report.read_text()
    assert "Random-effects mean" in page and "&lt;b&gt;South" in page and "<b>South" not in page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("definitions", lambda text: text.replace(",asd,", ",asd,0", 1), "different definitions"),
        ("runs", lambda text: text.replace(",10,2,", ",10,1,"), "has format 1"),
        ("runs", lambda text: text.replace("<b>South</b>", "North"), "would count twice"),
        ("case_counts", lambda text: text.replace(",", ";"), "A spreadsheet changes"),
        ("rates", None, "has no rates.csv"),
    ],
)
def test_what_cannot_be_pooled_is_refused(folders, tmp_path, file, change, message):
    path = shutil.copytree(folders[1], tmp_path / "copy") / f"{file}.csv"
    if change:
        path.write_text(change(path.read_text()))
    else:
        path.unlink()
    with pytest.raises(SettingsError, match=message):
        pool([folders[0], path.parent], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_sampling_errors_average_out_and_allowances_do_not():
    assert total([Part(100, 10)] * 4) == (400, 20)
    assert total([Part(100, 10, 10)] * 4) == (400, 40)


def test_equal_institutions_have_no_heterogeneity():
    found = heterogeneity(np.ones(4), np.full(4, 0.2))
    assert (found["i_squared"], found["tau_squared"], found["p_value"]) == (0, 0, 1)
    assert found["mean_high"] == pytest.approx(1 + 1.96 * 0.1, abs=1e-3)
