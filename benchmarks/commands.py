"""Whole commands on simulated patients, start-up included."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Comparison, Timing, timed
from cohortml.simulation.hospital import PRESETS, simulate
from tests.commands import BIN
from tests.extracts import make_project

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


def _process(*words: object) -> Timing:
    return timed(lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True))


def _cohortml(project: Path, *words: str) -> Timing:
    return _process(BIN / "cohortml", "-C", project, *words)


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        simulate(small / "source", patients=1000, seed=1)
        make_project(small, "source")
        yield Comparison(
            "First `run`, 1,000 patients, with training", _cohortml(small, "run"), None
        )
        bare = _process(sys.executable, "-c", BARE_START)
        work = "Next `run`, against one bare Spark job in a bare Prefect flow"
        yield Comparison(work, _cohortml(small, "run"), bare, target=1 / 3)
        yield Comparison("`query`", _cohortml(small, "query", "select count(*) from cohort"), None)
        yield Comparison("`release`", _cohortml(small, "release"), None)

        simulate(large / "source", **PRESETS["paper"], file_format="parquet")
        make_project(large, "source")
        work = "`train --model svm-svm`, 3,778 patients, 400M words"
        yield Comparison(work, _cohortml(large, "train", "--model", "svm-svm"), None)
