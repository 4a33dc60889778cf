"""`run` on large sources, with a trained `svm-svm` and no score kept from an earlier run."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.extracts import count_words, enlarge
from benchmarks.harness import Comparison, Timing, forget_scores, timed_command
from cohortml.simulation.hospital import simulate
from tests.extracts import ask, make_project

SVM = "[phenotype.chd-asd]\nmodel = 'svm-svm'"
# A hospital has many patients for each candidate; a study's extract has none besides.
HOSPITAL = {"patients": 6000, "chd_share": 0.1, "epilepsy_share": 0.0}
STUDY = {"patients": 2500, "chd_share": 1.0, "epilepsy_share": 0.0}
PADDINGS = (64, 256)


def _trained(folder: Path, plan: dict) -> None:
    simulate(folder / "simulated", **plan, seed=2, file_format="parquet")
    enlarge(folder / "simulated", folder / "source", padding=PADDINGS[0])
    make_project(folder, "source", SVM)
    timed_command("cohortml", "-C", folder, "train")


def _run(folder: Path, copies: int, padding: int) -> Timing:
    shutil.rmtree(folder / "source")
    forget_scores(folder)
    enlarge(folder / "simulated", folder / "source", copies, padding)
    return timed_command("cohortml", "-C", folder, "run")


def _rows(folder: Path, table: str) -> int:
    return pq.read_metadata(folder / f"{table}.parquet").num_rows


def _by_encounters(folder: Path) -> Iterator[Comparison]:
    _trained(folder, HOSPITAL)
    for wanted in (300_000, 3_000_000):
        ours = _run(folder, round(wanted / _rows(folder / "simulated", "encounters")), PADDINGS[0])
        [(candidates,)] = ask(folder, "select count(*) from cohort")
        sizes = [f"{_rows(folder / 'source', t):,} {t}" for t in ("encounters", "codes", "notes")]
        yield Comparison(f"`run`: {', '.join(sizes)}, {candidates:,} candidates", ours)


def _by_words(folder: Path) -> Iterator[Comparison]:
    def plain(action: str) -> Timing:
        script = "-m", "tests.reference.plain_run"
        return timed_command("python", *script, action, folder / "source", folder)

    _trained(folder, STUDY)
    plain("train")
    found = []
    for padding in PADDINGS:
        ours, theirs = _run(folder, 20, padding), plain("run")
        candidates = set(pq.read_table(folder / "plain.parquet")["patient_id"].to_pylist())
        assert candidates == {key for (key,) in ask(folder, "select patient_id from cohort")}
        words = count_words(folder / "source")
        found.append((words, ours.seconds, theirs.seconds))
        work = f"`run`: {len(candidates):,} candidates, {words / 1e6:.0f}M words, against a script"
        yield Comparison(work, ours, theirs, target=3)
    words, *seconds = (after - before for before, after in zip(*found, strict=True))
    added = (Timing(each / words * 1e8) for each in seconds)
    yield Comparison("Each added 100M words", *added, target=8)


def measure() -> Iterator[Comparison]:
    for part in (_by_encounters, _by_words):
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(Path(scratch))
