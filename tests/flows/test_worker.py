"""deploy/prefect.yaml, on a Prefect server and a process worker."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pytest

from cohortml import open_project
from cohortml.flows.serving import own_server
from cohortml.warehouse.server import _PUBLISHER_LOCK
from cohortml.warehouse.settings import PASSWORD_VARIABLE
from tests.commands import BIN, command, eventually, free_port, prefect_api, run_deployment
from tests.extracts import ask, make_project

pytestmark = pytest.mark.slow

LOGIN = "test:login"
WAITING = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
MANIFEST = Path(__file__).parents[2] / "deploy" / "prefect.yaml"
SAVE_SECRET = (
    "import os; from prefect.blocks.system import Secret; Secret(value=os.environ['P']).save('ehr')"
)


@pytest.fixture
def env(postgres, tmp_path):
    """Not `cohortml serve`'s server: `serve` would race the worker for runs of the same name."""
    with own_server(tmp_path / "prefect", free_port(), LOGIN) as url:
        env = {
            "PREFECT_API_URL": url,
            "PREFECT_API_AUTH_STRING": LOGIN,
            "PREFECT_HOME": str(tmp_path / "prefect"),
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "COHORTML_PROJECT": str(tmp_path),
        }
        prefect_api(env).post(
            "/work_pools/", json={"name": "cohortml", "type": "process"}
        ).raise_for_status()
        command("python", "-c", SAVE_SECRET, env=env | {"P": postgres.password}).check_returncode()
        deploy = "--no-prompt", "deploy", "--all", "--prefect-file", MANIFEST
        deployed = command("prefect", *deploy, env=env, cwd=tmp_path)
        assert deployed.returncode == 0, deployed.stdout + deployed.stderr
        # Otherwise a test that lasted past 02:00 would see a run that it did not start.
        api = prefect_api(env)
        for each in api.post("/deployments/filter").json():
            for schedule in each["schedules"]:
                path = f"/deployments/{each['id']}/schedules/{schedule['id']}"
                api.delete(path).raise_for_status()
        yield env


def load_into(postgres, url, source):
    with postgres.connect(url) as connection:
        for name in ("patients", "encounters", "codes", "notes", "labels"):
            rows = pd.read_csv(source / f"{name}.csv", dtype=str)
            connection.execute(f"create table {name} ({', '.join(f'{c} text' for c in rows)})")
            connection.append("public", name, pa.Table.from_pandas(rows).to_reader())


def finished_tasks(env):
    """Each task's number of tries, once the server has recorded the end of publishing."""
    runs = prefect_api(env).post("/task_runs/filter").json()
    tries = {run["name"]: run["run_count"] for run in runs if run["state_type"] == "COMPLETED"}
    return tries if "Publishing" in tries else None


def test_a_warehouse_lost_while_publishing_repeats_only_the_publishing(
    env, simulated, postgres, tmp_path, monkeypatch
):
    source, warehouse = postgres.new_database(), postgres.new_database()
    load_into(postgres, source, simulated)
    settings = f"""
        password_secret = "ehr"
        [warehouse]
        url = "{warehouse}"
        [schedule]
        retry_seconds = [8, 8, 8, 8]
    """
    make_project(tmp_path, source, settings)
    monkeypatch.setenv(PASSWORD_VARIABLE, postgres.password)

    log = tmp_path / "worker.log"
    with log.open("w") as output, ThreadPoolExecutor() as pool:
        worker = psutil.Popen(
            [BIN / "prefect", "worker", "start", "--pool", "cohortml"],
            env=os.environ | env,
            stdout=output,
            stderr=output,
        )
        try:
            # Holding the publishers' lock keeps the run in its publishing until the crash.
            with postgres.connect(warehouse) as holder:
                holder.execute(f"SELECT pg_advisory_lock({_PUBLISHER_LOCK})")
                watch = pool.submit(run_deployment, "train/scheduled", env)
                eventually(lambda: watch.done() or holder.fetch(WAITING).num_rows)
                postgres.crash()
            postgres.start()
            assert watch.result().returncode == 0, log.read_text()
            tries = eventually(lambda: finished_tasks(env))
        finally:
            # Prefect turns SIGTERM into SIGINT, which a shell's background job ignores.
            for process in [worker, *worker.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            worker.wait()
    assert [name for name, count in tries.items() if count > 1] == ["Publishing"]
    assert tries["Reading the source"] == 1
    assert open_project(tmp_path).models()["version"].tolist() == ["v1"]
    assert "s3cret" not in log.read_text()
    assert ask(tmp_path, "select max(model_version) from ppv_report") == [("v1",)]
