"""Which nights stop a run: thirty ordinary ones, and each kind of loss. All is simulated.

Each night is landed, validated and compared with the night before, as a run would do it.
"""

import tempfile
from pathlib import Path

import numpy as np

from cohortml import DataError, init_project
from cohortml.config.project import Project
from cohortml.engine.session import start_spark
from cohortml.engine.settings import SparkSettings
from cohortml.pipeline.continuity import ACCEPTED, compare_source
from cohortml.pipeline.extraction import read_extract
from cohortml.pipeline.stores import warehouse_of
from cohortml.pipeline.workspace import open_workspace
from cohortml.simulation.hospital import simulate
from tests.continuity.nights import damaged, nights, read, write

NIGHTS = 30


def why_stopped(project: Project, accept: bool) -> str | None:
    with open_workspace(project, "study") as workspace:
        try:
            extract = read_extract(project, workspace)
            profile, _ = compare_source(extract, project.state, warehouse_of(project))
        except DataError as error:
            return str(error).splitlines()[1]
    if accept:
        profile.save(project.state / ACCEPTED)
    return None


def main(folder: Path) -> None:
    start_spark(SparkSettings(), small=True)
    simulate(folder / "whole", patients=800, seed=11, sample=150, routine_visits=2)
    first, *later = nights(read(folder / "whole"), NIGHTS)
    project = init_project(folder / "project", write(first, folder / "source")).config
    why_stopped(project, accept=True)
    stops = []
    for tables in later:
        write(tables, folder / "source")
        stops.append(why_stopped(project, accept=True))
    print(f"Ordinary nights stopped: {sum(map(bool, stops))} of {NIGHTS}", *filter(None, stops))
    for name, tables in damaged(later[-1], np.random.default_rng(0)):
        write(tables, folder / "source")
        print(f"Without {name}: {why_stopped(project, accept=False) or 'NOT STOPPED'}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
