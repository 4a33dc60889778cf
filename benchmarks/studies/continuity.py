"""Which nights stop a run: ordinary ones, each kind of loss, and slow losses. All is simulated.

python -m benchmarks.studies.continuity [nights] [year]

`nights` lands and validates each extract, finds its candidates and compares both, as a run does.
Its losses are taken from the last night's valid rows, so that validation stops none of them first.
`year` counts rows and text with pandas instead, and gives them to the same comparison.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd
from pyspark.sql import functions as F

from cohortml import DataError, init_project
from cohortml.config.project import Project
from cohortml.continuity.accepted import Accepted, Profile
from cohortml.continuity.losses import BUCKETS, CELL, ROWS, TEXT
from cohortml.engine.session import start_spark
from cohortml.engine.settings import SparkSettings
from cohortml.pipeline.candidates import find_candidates
from cohortml.pipeline.continuity import ACCEPTED, compare_candidates, compare_source
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.extraction import read_extract
from cohortml.pipeline.stores import warehouse_of
from cohortml.pipeline.workspace import open_workspace
from cohortml.quality.validated import Records
from cohortml.runtime.cache import Cache
from cohortml.simulation.hospital import simulate
from cohortml.warehouse.connect import Result
from tests.continuity.nights import ORDERS, TABLES, nights, read, write

NIGHTS, WEEKS = 30, 52
Tables = dict[str, pd.DataFrame]


def why_stopped(compare: Callable[..., object], *arguments: object) -> str | None:
    try:
        compare(*arguments)
    except DataError as error:
        return str(error).splitlines()[1].strip()
    return None


def judge_candidates(project: Project, extract: Extract, run_id: str = "") -> None:
    """With a `run_id`, candidates who pass become the last run's."""
    warehouse, phenotype = warehouse_of(project), project.phenotype("chd-asd")
    candidates = find_candidates(phenotype, extract)
    keep, _ = compare_candidates(candidates, project.state, warehouse, accept=False)
    if run_id:
        rows = candidates.rows.select(["patient_id", "site", "note_count"]).to_pylist()
        own = {"phenotype": phenotype.name, "definition_hash": phenotype.digest}
        warehouse.publish(run_id, "surveillance", [Result.of("cohort", rows, "chd-asd", **own)])
        keep()


def run_night(project: Project, run_id: str) -> None:
    with open_workspace(project, "study") as workspace:
        extract = read_extract(project, workspace)
        accepted, _ = compare_source(extract, project.state, warehouse_of(project))
        judge_candidates(project, extract, run_id)
    accepted.save(project.state / ACCEPTED)


def damaged(records: Records) -> Iterator[tuple[str, Records]]:
    """Each way of losing records that must stop a run, by name."""
    for name in TABLES + ORDERS:
        rows, field = records.table(name), "note_index" if name == "notes" else name
        for which, order in (("a random", rows.orderBy(F.rand(0))), ("the last", rows)):
            kept = order.limit(round(0.8 * rows.count())).localCheckpoint()
            yield f"{which} fifth of {name}", replace(records, **{field: kept})
    notes = records.note_index
    sites = sorted(row.site for row in notes.select("site").dropna().distinct().collect())
    for name, rows in {
        **{f"the notes of {site}": notes.where(~notes.site.eqNullSafe(site)) for site in sites},
        "the echoes": notes.where("note_type != 'echo'"),
        "the ends of notes": notes.withColumn("text_bytes", F.expr("least(text_bytes, 255)")),
    }.items():
        yield name, replace(records, note_index=rows)
    unborn = records.patients.withColumn("birth_date", F.expr("date(null)"))
    yield "birth dates", replace(records, patients=unborn)


def study_nights(whole: Tables, folder: Path) -> None:
    start_spark(SparkSettings(), small=True)
    source, stops = folder / "source", []
    # The second definition names medications and measurements, which are otherwise not read.
    listed = ["chd-asd", "diabetes"]
    project = init_project(folder / "project", write(whole, source), phenotypes=listed).config
    for night, tables in enumerate(nights(whole, NIGHTS)):
        write(tables, source)
        stops.append(why_stopped(run_night, project, str(night)))
    print(f"Ordinary nights stopped: {sum(map(bool, stops))} of {NIGHTS}", *filter(None, stops))
    with open_workspace(project, "study") as workspace:
        extract, warehouse = read_extract(project, workspace), warehouse_of(project)
        for name, records in damaged(extract.whole):
            # A copy that keeps nothing, with these in place of the records that it would read.
            lacking = replace(extract, cache=Cache(None))
            vars(lacking)["whole"] = records
            arguments = lacking, project.state, warehouse
            print(f"Without {name}: {why_stopped(compare_source, *arguments) or 'NOT STOPPED'}")
            if name.startswith("the notes of"):
                why = why_stopped(judge_candidates, project, lacking)
                print(f"  By the candidates alone: {why or 'NOT STOPPED'}", flush=True)


def counted(tables: Tables) -> Profile:
    visits, parts = tables["encounters"].set_index("encounter_id"), {}
    for name in ("patients", "encounters", "codes", "notes"):
        rows = tables[name]
        visit = visits.reindex(rows.get("encounter_id", rows["patient_id"]))
        cells = {
            "site": visit["site"].fillna("").to_numpy(),
            "month": visit["started_at"].str[:7].fillna("").to_numpy(),
            "bucket": pd.util.hash_array(rows["patient_id"].to_numpy(object)) % BUCKETS,
        }
        text = {TEXT: rows["text"].str.len().to_numpy()} if "text" in rows else {}
        parts[name] = pd.DataFrame(cells | {ROWS: 1} | text).groupby(CELL).sum()
    return Profile(parts, {})


def first_stop(extracts: Iterable[Tables]) -> int | None:
    accepted = Accepted()
    for night, profile in enumerate(map(counted, extracts)):
        if accepted.losses(profile):
            return night
        accepted = accepted.after(profile)
    return None


def study_year(whole: Tables, folder: Path) -> None:
    print(f"The first of {WEEKS} weekly extracts to be stopped: {first_stop(nights(whole, WEEKS))}")
    notes = whole["notes"].sample(frac=1, random_state=0)
    for share in (0.04, 0.02, 0.01):
        kept = (notes[: round(len(notes) * (1 - share) ** night)] for night in count())
        night = first_stop(whole | {"notes": rows} for rows in kept) or 0
        gone = 1 - (1 - share) ** night
        print(f"Losing {share:.0%} of the notes each night stops night {night}, at {gone:.0%}")


STUDIES = {"nights": study_nights, "year": study_year}


def main(names: Iterable[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        simulate(Path(scratch, "whole"), patients=800, seed=11, sample=150, routine_visits=2)
        whole = read(Path(scratch, "whole"), TABLES + ORDERS)
        for name in names:
            STUDIES[name](whole, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:] or STUDIES)
