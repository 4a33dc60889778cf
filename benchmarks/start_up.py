"""`run` on 1,000 patients, against what any program on Prefect and Spark takes to start."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Comparison, Timing, forget_kept, timed, timed_command
from benchmarks.scale import first_run, train_on
from tests.commands import run_deployment, serving

BARE_START = """
import os
import cohortml  # Turns telemetry off.
from prefect import flow
from pyspark.sql import SparkSession

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"

@flow
def bare():
    SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate().range(10).count()

bare()
"""
AGAINST = "against one bare Spark job in a bare Prefect flow"


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        train_on(folder := Path(scratch), {"patients": 1000}, padding=64)
        ours, bare = first_run(folder, 1, padding=64), timed_command("python", "-c", BARE_START)
        yield Comparison(f"`run`, {AGAINST}", ours, bare, target=1 / 3)
        forget_kept(folder)
        with serving(folder) as env:
            bare = timed_command("python", "-c", BARE_START, env=env)
            ours = timed(lambda: run_deployment("surveillance/scheduled", env), elsewhere=True)
        assert ours.result.returncode == 0, ours.result.stdout
        # The server is a child too, so no one process is the driver.
        ours = Timing(ours.seconds, ours.peak_bytes)
        yield Comparison(f"`run` as a deployment, {AGAINST}", ours, bare, target=1 / 3)
