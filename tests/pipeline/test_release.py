import csv
import shutil

import pyarrow as pa
import pytest

from cohortml import open_project
from cohortml.config.project import Project
from cohortml.disclosure.release import RELEASED
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.pipeline.report import write_report
from cohortml.pipeline.stores import registry_of, warehouse_of
from cohortml.report.results import read_rows
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.warehouse.connect import Result
from cohortml.warehouse.settings import PASSWORD_VARIABLE
from tests.cohorts import CHD
from tests.published import make_patients, make_project, publish, results_of


@pytest.fixture(scope="module")
def tables():
    return results_of(make_patients(300, sites={"=cmd()": 0.5, "Zürich": 0.5}))


@pytest.fixture
def project(tmp_path, tables):
    project = make_project(tmp_path)
    publish(project, tables)
    return project


def files(project):
    return {path.name: path.read_bytes() for path in (project.folder / "release").iterdir()}


def released(project, table):
    return read_rows(warehouse_of(project), f"SELECT * FROM release.{table}")


def test_the_files_hold_the_schema_and_no_formula(project):
    open_project(project.folder).release()
    assert set(files(project)) == {
        "report.html",
        "chd-asd.toml",
        *(f"{name}.csv" for name in RELEASED),
    }
    rows = list(csv.DictReader(files(project)["case_counts.csv"].decode("utf-8-sig").splitlines()))
    stored = released(project, "case_counts")
    assert [int(row["candidates"]) for row in rows] == [row["candidates"] for row in stored]
    assert {row["stratum"] for row in rows if row["stratifier"] == "site"} == {"'=cmd()", "Zürich"}


@pytest.mark.slow
def test_releasing_again_tells_nothing_new(project):
    open_project(project.folder).release()
    first = files(project)
    open_project(project.folder).release()
    assert files(project) == first


@pytest.mark.slow
def test_postgresql_gives_the_same_release_and_report(project, tables, postgres, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, postgres.password)
    open_project(project.folder).release()
    embedded = files(project), write_report(project).read_text()
    project = make_project(project.folder, f'[warehouse]\nurl = "{postgres.new_database()}"')
    publish(project, tables)
    open_project(project.folder).release()
    assert (files(project), write_report(project).read_text()) == embedded

    # The transaction fails at its very end, and neither the schema nor the files change.
    before = released(project, "case_counts")
    publish(project, results_of(make_patients(100), run_id="run-2"))
    settings = (
        f'[warehouse]\nurl = "{project.settings.warehouse.url}"\nrelease_readers = ["nobody"]'
    )
    with pytest.raises(SettingsError, match="no role"):
        open_project(make_project(project.folder, settings).folder).release()
    assert (files(project), released(project, "case_counts")) == (embedded[0], before)


@pytest.mark.slow
def test_the_methods_give_the_operating_point_of_the_model_that_classified(project):
    for min_ppv in (0.85, 0.6):
        settings = PhenotypeSettings(operating_point={"label": "asd", "min_ppv": min_ppv})
        state = {"settings": settings.model_dump(mode="json")}
        registry_of(project).register(CHD.name, "default", state, CHD, "", {})
    registry_of(project).promote(CHD.name, "v2")
    open_project(project.folder).release()
    for page in (write_report(project).read_bytes(), files(project)["report.html"]):
        assert b"of asd at a PPV of at least 85%." in page


@pytest.mark.slow
def test_a_later_failed_run_is_not_reported(project, tables):
    failed = {"runs": [tables["runs"][0] | {"run_id": "run-2", "status": "failed"}]}
    rule = {"table_name": "notes", "rule": "from_the_failed_run", "rows_failed": 99}
    publish(project, failed | {"data_quality": [rule]})
    path = write_report(project)
    assert path.name == "run-1.html" and "from_the_failed_run" not in path.read_text()
    assert path.with_name("latest.html").read_text() == path.read_text()


@pytest.mark.slow
def test_a_users_file_in_the_folder_is_not_deleted(project):
    open_project(project.folder).release()
    (project.folder / "release" / "cover letter.docx").write_text("Dear")
    with pytest.raises(SettingsError, match="did not write cover letter"):
        open_project(project.folder).release()


def test_a_changed_definition_needs_a_run_first(project):
    cohort = pa.table({"phenotype": ["chd-asd"], "definition_hash": ["older"]})
    warehouse_of(project).publish("run-1", "surveillance", [Result("cohort", "", cohort)])
    with pytest.raises(SettingsError, match="has changed since the last run"):
        open_project(project.folder).release()


def test_a_newly_listed_phenotype_needs_a_run_first(project):
    make_project(project.folder, 'phenotypes = ["chd-asd", "epilepsy"]')
    with pytest.raises(SettingsError, match="epilepsy is new"):
        open_project(project.folder).release()


def test_there_is_no_release_before_a_run(tmp_path):
    with pytest.raises(UnavailableError, match="cohortml run"):
        open_project(make_project(tmp_path).folder).release()
    assert not (tmp_path / "release").exists()


def test_nothing_of_a_patient_leaves_a_real_run(surveilled, tmp_path):
    project = Project.open(shutil.copytree(surveilled, tmp_path / "project", symlinks=True))
    open_project(project.folder).release()
    pages = [*files(project).values(), (project.folder / "reports" / "latest.html").read_bytes()]
    text = b"\n".join(pages).decode()
    warehouse = warehouse_of(project)
    ids = read_rows(warehouse, "SELECT patient_id FROM cohort")
    passages = read_rows(
        warehouse, "SELECT passage FROM cohort_evidence WHERE length(passage) > 40"
    )
    assert ids and passages and released(project, "case_counts")
    assert not [value for row in ids + passages[:500] for value in row.values() if value in text]


@pytest.mark.slow
@pytest.mark.parametrize("on_server", [False, True])
def test_a_release_and_its_run_are_kept_for_good(tmp_path, tables, request, monkeypatch, on_server):
    settings = "[warehouse]\nhistory_days = 0\n"
    if on_server:
        postgres = request.getfixturevalue("postgres")
        monkeypatch.setenv(PASSWORD_VARIABLE, postgres.password)
        settings += f'url = "{postgres.new_database()}"'
    config, project = make_project(tmp_path, settings), open_project(tmp_path)
    publish(config, tables)
    project.release("annual-2019")
    first = files(config)
    for run_id, size in (("run-2", 100), ("run-3", 400)):
        publish(config, results_of(make_patients(size), run_id=run_id))
    with pytest.raises(SettingsError, match="never changes"):
        project.release("Annual-2019")
    assert "Revisions since release annual-2019" in write_report(config).read_text()
    project.release("annual-2020")

    assert {
        path.name: path.read_bytes() for path in (tmp_path / "releases/annual-2019").iterdir()
    } == first
    kept = "select release_name, count(*) n from {} group by 1 order by 1"
    assert len(project.query(kept.format("release_history.case_counts"))) == 2
    behind = project.query(kept.format("reference_labels_history join releases using (run_id)"))
    assert behind["n"][0] == len(tables["reference_labels"])
    assert project.query("select * from case_counts_history where run_id = 'run-2'").empty
    assert {row["previous_release"] for row in released(config, "revisions")} == {"annual-2019"}


@pytest.mark.parametrize("name", ["", "../up", "a b", "x.", "a" * 64])
def test_a_name_must_be_safe_as_a_folders(project, name):
    with pytest.raises(SettingsError, match="annual-2024"):
        open_project(project.folder).release(name)
