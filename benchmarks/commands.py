"""Each command and each deployment on 1,000 patients, start-up included."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.extracts import enlarge
from benchmarks.harness import Comparison, Timing, forget_kept, timed, timed_command
from cohortml.simulation.hospital import simulate
from tests.commands import run_deployment, serving
from tests.extracts import fill_in, make_project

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
DEPLOYMENTS = {
    "surveillance/scheduled": [],
    "train/scheduled": [],
    "evaluate/on-demand": ["--param", "name=chd-asd"],
    "portability/on-demand": ["--param", "name=epilepsy"],
}


def _commands(project: Path) -> Iterator[Comparison]:
    def cohortml(*words: object) -> Timing:
        return timed_command("cohortml", "-C", project, *words)

    def row(line: str, *more: object) -> Comparison:
        return Comparison(f"`{line}`", cohortml(*line.split(), *more))

    yield row("--help")
    yield row("simulate", project / "timed", "--patients", 1000)
    simulate(simulated := project / "simulated", patients=1000, seed=1, file_format="parquet")
    enlarge(simulated, project / "source", padding=64)
    yield row("init", project, "--source", project / "source")
    _list(project, "chd-asd")
    yield row("check")
    yield Comparison("The first `run`, which trains", cohortml("run"))
    forget_kept(project)
    yield Comparison(
        "`run`, scoring everyone, against one bare Spark job in a bare Prefect flow",
        cohortml("run"),
        timed_command("python", "-c", BARE_START),
        target=1 / 3,
    )
    yield Comparison("`run` again, with nothing changed", cohortml("run"))
    yield Comparison("The first `diagnose`", cohortml("diagnose", "chd-asd"))
    for line in ("diagnose chd-asd", "train", "evaluate chd-asd", "models list", "release"):
        yield row(line)
    yield row("query", "select count(*) from cohort")
    _list(project, "epilepsy")
    yield row("portability epilepsy")


def _deployments(project: Path) -> Iterator[Comparison]:
    with serving(project) as env:
        bare = timed_command("python", "-c", BARE_START, env=env)
        for name, parameters in DEPLOYMENTS.items():
            forget_kept(project)
            _list(project, "epilepsy" if "name=epilepsy" in parameters else "chd-asd")
            ours = timed(partial(run_deployment, name, env, *parameters), elsewhere=True)
            assert ours.result.returncode == 0, ours.result.stdout
            # The server is a child too, so no one process is the driver.
            ours = Timing(ours.seconds, ours.peak_bytes)
            if name != "surveillance/scheduled":
                yield Comparison(f"Deployment `{name}`", ours)
            else:
                work = f"Deployment `{name}`, against the bare flow on the same server"
                yield Comparison(work, ours, bare)


def _review(project: Path) -> Iterator[Comparison]:
    def review(*words: object) -> Timing:
        return timed_command("cohortml", "-C", project, "review", *words)

    _list(project, "chd-asd")
    (project / "source" / "labels.parquet").unlink()
    yield Comparison("`review draw -n 100`", review("draw", "chd-asd", "-n", 100))
    [worksheet] = project.glob("review/*/worksheet.xlsx")
    fill_in(worksheet, project / "simulated" / "truth" / "labels.csv")
    yield Comparison("`review import`", review("import", worksheet))
    yield Comparison("`review status`", review("status", "chd-asd"))


def _list(project: Path, phenotype: str) -> None:
    make_project(project, "source", top=f"phenotypes = ['{phenotype}']")


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        for part in (_commands, _deployments, _review):
            yield from part(Path(scratch))
        yield Comparison("`demo`", timed_command("cohortml", "demo", Path(scratch, "demo")))
