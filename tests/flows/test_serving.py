"""`cohortml serve` with its real Prefect server, on an extract in which a marker is planted."""

import httpx
import pandas as pd
import pytest

from tests.commands import command, eventually, prefect_api, run_deployment, serving
from tests.extracts import ask, make_project

pytestmark = pytest.mark.slow

MARKER = "zqmarkerqz"
# With the default schedules, a test that lasted past 02:00 would see a run that it did not start.
SETTINGS = """
[phenotype.chd-asd]
model = "svm-svm"
[schedule]
run = "0 2 29 2 *"
train = ""
"""


def plant(simulated, source):
    """The marker goes into every id and note, and into a bad cell of each kind."""
    source.mkdir()
    bad_cells = {
        "patients": ["birth_date", "sex"],
        "encounters": ["started_at", "died"],
        "codes": ["code", "system"],
        "notes": ["written_at"],
        "labels": ["label"],
    }
    for name, columns in bad_cells.items():
        rows = pd.read_csv(simulated / f"{name}.csv", dtype=str)
        for column in {"patient_id", "encounter_id", "note_id", "text"} & set(rows):
            rows[column] = MARKER + (" " if column == "text" else "") + rows[column]
        for at, column in enumerate(columns):
            rows.loc[at, column] = MARKER
        rows.to_csv(source / f"{name}.csv", index=False)


@pytest.fixture(scope="module")
def served(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    plant(simulated, folder / "source")
    make_project(folder, "source", SETTINGS)
    with serving(folder) as env:
        yield folder, env


@pytest.fixture(scope="module")
def outputs(served):
    """A deployment's run that completes, then a command's that fails validation."""
    folder, env = served
    completed = run_deployment("surveillance/scheduled", env)
    (folder / "source" / "patients.csv").write_text(f"patient_id\n{MARKER}\n")
    return completed, command("cohortml", "-C", folder, "run", env=env)


def test_the_deployment_completes_and_rows_appear(served, outputs):
    folder, env = served
    completed, failed = outputs
    assert completed.returncode == 0, (folder / "serve.log").read_text()
    assert "Completed" in completed.stdout + completed.stderr
    assert ask(folder, "select count(*) > 400, min(model_version) from cohort") == [(True, "v1")]
    assert failed.returncode == 3
    assert ask(folder, "select status from runs order by started_at") == [
        ("completed",),
        ("failed",),
    ]
    api = prefect_api(env)
    assert "Validating" in {run["name"] for run in api.post("/task_runs/filter").json()}
    assert "chd-asd" in api.get("/artifacts/cohortml-summary/latest").json()["data"]


def test_the_marker_reaches_no_log_and_nothing_of_prefects(served, outputs):
    folder, _ = served
    assert MARKER in ask(folder, "select min(patient_id) from cohort")[0][0]
    files = [
        folder / "serve.log",
        *(folder / "prefect").rglob("*"),
        *(folder / "reports").iterdir(),
    ]
    assert folder / "prefect" / "prefect.db" in files
    seen = {file.name: file.read_bytes().decode("latin-1") for file in files if file.is_file()}
    seen |= {f"output {at}": done.stdout + done.stderr for at, done in enumerate(outputs)}
    seen["runs"] = repr(
        ask(folder, "select * from runs") + ask(folder, "select * from data_quality")
    )
    assert [name for name, text in seen.items() if MARKER in text.lower()] == []


def test_the_server_reports_no_usage(served):
    settings = prefect_api(served[1]).get("/admin/settings").json()
    assert settings["server"]["analytics_enabled"] is False
    assert settings["cloud"]["enable_orchestration_telemetry"] is False


def test_the_flow_runs_log_gives_warnings_the_run_id_and_the_report(served, outputs):
    folder, env = served
    logs = prefect_api(env).post("/logs/filter").json()
    ((run_id,),) = ask(folder, "select run_id from runs where status = 'completed'")
    said = [log["message"] for log in logs]
    assert f"Published run_id {run_id}." in said
    assert f"Report: {folder / 'reports' / run_id}.html" in said
    assert any(log["level"] == 30 and "Rows quarantined" in log["message"] for log in logs)


def test_the_server_needs_a_login_which_its_log_does_not_hold(served):
    folder, env = served
    assert httpx.post(f"{env['PREFECT_API_URL']}/deployments/filter").status_code == 401
    log = (folder / "serve.log").read_text()
    assert "prefect-login" in log and env["PREFECT_API_AUTH_STRING"].partition(":")[2] not in log
    refused = command("cohortml", "-C", folder, "run", env=env | {"PREFECT_API_AUTH_STRING": "a:b"})
    assert (refused.returncode, "refused the login" in refused.stderr) == (2, True)


def test_a_served_deployment_runs_no_other_project(served, tmp_path):
    folder, env = served
    make_project(tmp_path, folder / "source")
    done = run_deployment("surveillance/scheduled", env, "-p", f"project={tmp_path}")
    assert done.returncode != 0
    eventually(lambda: "and no other" in (folder / "serve.log").read_text())
    assert not (tmp_path / "state").exists()
