"""`run` on a hospital with many encounters, with a trained `svm-svm` and nothing kept."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.extracts import enlarge
from benchmarks.harness import Comparison, Timing, forget_kept, timed_command
from cohortml.simulation.hospital import simulate
from tests.extracts import ask, make_project

SVM = "[phenotype.chd-asd]\nmodel = 'svm-svm'"
HOSPITAL = {"patients": 6000, "chd_share": 0.1, "epilepsy_share": 0.0}


def train_on(folder: Path, plan: dict, padding: int) -> None:
    simulate(folder / "simulated", **plan, seed=2, file_format="parquet")
    enlarge(folder / "simulated", folder / "source", padding=padding)
    make_project(folder, "source", SVM)
    timed_command("cohortml", "-C", folder, "train")


def first_run(folder: Path, copies: int, padding: int) -> Timing:
    shutil.rmtree(folder / "source")
    forget_kept(folder)
    enlarge(folder / "simulated", folder / "source", copies, padding)
    # The source may be smaller than the last one.
    return timed_command("cohortml", "-C", folder, "run", "--accept-changes")


def _rows(folder: Path, table: str) -> int:
    return pq.read_metadata(folder / f"{table}.parquet").num_rows


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        train_on(folder := Path(scratch), HOSPITAL, padding=0)
        for wanted in (1_000_000, 10_000_000):
            ours = first_run(folder, round(wanted / _rows(folder / "simulated", "encounters")), 0)
            [(candidates,)] = ask(folder, "select count(*) from cohort")
            tables = ("encounters", "codes", "notes")
            sizes = [f"{_rows(folder / 'source', table):,} {table}" for table in tables]
            yield Comparison(f"`run`: {', '.join(sizes)}, {candidates:,} candidates", ours)
