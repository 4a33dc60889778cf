"""`run` on 50,000 candidates against a plain script, and the commands that follow a run."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.extracts import count_words
from benchmarks.harness import Comparison, Timing, timed_command
from benchmarks.scale import first_run, train_on
from tests.extracts import ask

# A study's extract, in which everyone is a candidate.
STUDY = {"patients": 2500, "chd_share": 1.0, "epilepsy_share": 0.0}
COPIES, SHORT, LONG = 20, 64, 256
NEW_TERM = 'extends = "chd-asd"\nname = "chd-asd"\n[concepts.murmur]\nterms = ["murmur"]'


def _plain(action: str, folder: Path) -> Timing:
    script = "-m", "tests.reference.plain_run"
    return timed_command("python", *script, action, folder / "source", folder)


def _beside_plain(folder: Path, padding: int, target: float) -> Comparison:
    ours, theirs = first_run(folder, COPIES, padding), _plain("run", folder)
    candidates = set(pq.read_table(folder / "plain.parquet")["patient_id"].to_pylist())
    assert candidates == {key for (key,) in ask(folder, "select patient_id from cohort")}
    words = count_words(folder / "source")
    work = f"`run`: {len(candidates):,} candidates, {words / 1e6:.0f}M words, against a script"
    return Comparison(work, ours, theirs, target)


def _rewrite(path: Path, change: Callable[[pa.RecordBatch], pa.RecordBatch]) -> None:
    old = pq.ParquetFile(path.rename(path.with_name(".old")))
    with pq.ParquetWriter(path, old.schema_arrow) as writer:
        for rows in old.iter_batches(4096 if path.stem == "notes" else 1 << 16):
            writer.write(change(rows))
    path.with_name(".old").unlink()


def _with_suffix(rows: pa.RecordBatch, name: str, suffix: str, where: pa.Array) -> pa.RecordBatch:
    cells = pc.if_else(where, pc.binary_join_element_wise(rows[name], suffix, ""), rows[name])
    return rows.set_column(rows.column_names.index(name), name, cells)


def _one_in_a_hundred(source: Path) -> pa.Array:
    return pq.read_table(source / "patients.parquet")["patient_id"][::100].combine_chunks()


def _amend_notes(source: Path) -> None:
    chosen = _one_in_a_hundred(source)
    _rewrite(
        source / "notes.parquet",
        lambda rows: _with_suffix(rows, "text", " Signed.", pc.is_in(rows["patient_id"], chosen)),
    )


def _add_visits(source: Path) -> None:
    """Each has one of their encounters again, with its codes and notes."""
    chosen = pc.field("patient_id").isin(_one_in_a_hundred(source))
    visits = pq.read_table(source / "encounters.parquet", filters=chosen).group_by("patient_id")
    repeated = visits.aggregate([("encounter_id", "max")])["encounter_id_max"].combine_chunks()

    def with_visits(rows: pa.RecordBatch) -> pa.RecordBatch:
        added = rows.filter(pc.is_in(rows["encounter_id"], repeated))
        for name in {"encounter_id", "note_id"} & set(rows.column_names):
            added = _with_suffix(added, name, "-again", pa.repeat(True, len(added)))
        return pa.concat_batches([rows, added])

    for name in ("encounters", "codes", "notes"):
        _rewrite(source / f"{name}.parquet", with_visits)


def _afterwards(folder: Path, first: Comparison) -> Iterator[Comparison]:
    def cohortml(*words: object) -> Timing:
        return timed_command("cohortml", "-C", folder, *words)

    yield Comparison("A second `run`, against the first", cohortml("run"), first.ours, 1 / 0.3)
    drawing = cohortml("review", "draw", "chd-asd", "-n", 200)
    yield Comparison("`review draw`, against the first run", drawing, first.ours, 1 / 0.15)
    yield Comparison("`train`", cohortml("train"))
    yield Comparison("The first `diagnose`", cohortml("diagnose", "chd-asd"))
    (folder / "phenotypes").mkdir()
    (own := folder / "phenotypes" / "chd-asd.toml").write_text(NEW_TERM)
    again = cohortml("diagnose", "chd-asd")
    yield Comparison("`diagnose` with a new term, against the first run", again, first.ours, 10)
    own.unlink()
    for change, what in ((_amend_notes, "amended notes"), (_add_visits, "a new visit")):
        change(folder / "source")
        work = f"`run` after {what} for 1% of patients, against the script"
        yield Comparison(work, cohortml("run"), first.plain, 5)


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        train_on(folder := Path(scratch), STUDY, SHORT)
        _plain("train", folder)
        yield (first := _beside_plain(folder, SHORT, target=3))
        yield from _afterwards(folder, first)
        yield _beside_plain(folder, LONG, target=5)
