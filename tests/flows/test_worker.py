"""deploy/prefect.yaml, on a Prefect server and a process worker."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pytest

from cohortml import open_project
from cohortml.flows.serving import own_server
from cohortml.warehouse.settings import PASSWORD_VARIABLE
from tests.commands import BIN, command, free_port, prefect_api, run_deployment
from tests.extracts import ask, make_project

pytestmark = pytest.mark.slow

LOGIN = "test:login"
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
        yield env


def load_into(postgres, url, source):
    with postgres.connect(url) as connection:
        for name in ("patients", "encounters", "codes", "notes", "labels"):
            rows = pd.read_csv(source / f"{name}.csv", dtype=str)
            connection.execute(f"create table {name} ({', '.join(f'{c} text' for c in rows)})")
            connection.append("public", name, pa.Table.from_pandas(rows).to_reader())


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
            watch = pool.submit(run_deployment, "train/scheduled", env)

            def wait_for(text):
                while text not in log.read_text() and not watch.done():
                    time.sleep(0.2)

            wait_for("reading labels")
            postgres.crash()
            wait_for("Retry 1/4")
            postgres.start()
            assert watch.result().returncode == 0, log.read_text()
        finally:
            # Prefect turns SIGTERM into SIGINT, which a shell's background job ignores.
            for process in [worker, *worker.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            worker.wait()
    tries = {
        run["name"]: run["run_count"] for run in prefect_api(env).post("/task_runs/filter").json()
    }
    assert [name for name, count in tries.items() if count > 1] == ["Publishing"]
    assert tries["Reading the source"] == 1
    assert open_project(tmp_path).models()["version"].tolist() == ["v1"]
    assert "s3cret" not in log.read_text()
    assert ask(tmp_path, "select max(model_version) from ppv_report") == [("v1",)]
