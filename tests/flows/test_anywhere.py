"""The same population gives the same results wherever Spark runs and however it is laid out."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from cohortml import open_project
from cohortml.simulation.hospital import simulate
from tests.commands import BIN, command, eventually, free_port
from tests.extracts import ask, make_project

pytestmark = pytest.mark.slow

COHORT = "select patient_id, label, basis, round(probability, 6), index_date, site, age_group, sex from cohort order by 1"
# Nothing here needs an optimised JVM, and each would take seconds to become one.
QUICK_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}


@pytest.fixture(scope="module")
def local(spark, surveilled, tmp_path_factory):
    """A way to make projects with a trained model on a small population, and its cohort."""
    population = tmp_path_factory.mktemp("population")
    simulate(population, patients=120, sample=20, routine_visits=1)

    def project(folder, settings=""):
        make_project(folder, population, settings)
        shutil.copytree(surveilled / "state" / "models", folder / "state" / "models")
        return folder

    open_project(folder := project(tmp_path_factory.mktemp("local"))).run()
    cohort = ask(folder, COHORT)
    assert len(cohort) > 40
    return project, cohort


def test_two_executor_jvms(local, tmp_path):
    project, cohort = local
    settings = """
        [spark]
        master = "local-cluster[2,1,1024]"
        config."spark.sql.shuffle.partitions" = 2
        config."spark.driver.host" = "127.0.0.1"
    """
    env = QUICK_JAVA | {"SPARK_LOCAL_IP": "127.0.0.1"}
    done = command("cohortml", "-C", project(tmp_path, settings), "run", env=env)
    assert done.returncode == 0, done.stderr
    assert ask(tmp_path, COHORT) == cohort
    assert list((tmp_path / "state" / "scores" / "chd-asd").glob("part-*")), "scored in executors"


def test_spark_connect(local, tmp_path):
    project, cohort = local
    port = free_port()
    options = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "ui.enabled": "false",
        "sql.shuffle.partitions": 1,
    }
    server = subprocess.Popen(
        [BIN / "spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        + [f"--conf=spark.{key}={value}" for key, value in options.items()],
        env=os.environ
        | QUICK_JAVA
        | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable},
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.5)
        done = command(
            "cohortml", "-C", project(tmp_path, f"[spark]\nmaster = 'sc://127.0.0.1:{port}'"), "run"
        )
    finally:
        server.terminate()
        server.wait()
    assert done.returncode == 0, done.stderr
    assert ask(tmp_path, COHORT) == cohort


def test_a_killed_run_is_recorded_and_cleared_up_by_the_next(local, tmp_path):
    project, cohort = local
    run = psutil.Popen(
        [BIN / "cohortml", "-C", project(tmp_path), "run"], stderr=subprocess.PIPE, text=True
    )
    assert any("Reading the source" in line for line in run.stderr)
    # Spark starts in a thread of its own, while the source is read.
    java = eventually(lambda: run.children(recursive=True))
    run.kill()
    run.communicate()
    assert java and psutil.wait_procs(java, timeout=120)[1] == []
    open_project(tmp_path).run()
    assert ask(tmp_path, "select status from runs order by started_at") == [
        ("failed",),
        ("completed",),
    ]
    assert ask(tmp_path, COHORT) == cohort
    assert list((tmp_path / "state" / "work").iterdir()) == []
