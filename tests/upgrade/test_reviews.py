"""The released project's reviews: migrated, tied to their patients, and missed when they are lost."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from cohortml.pipeline.labels import candidate_cohort
from cohortml.runtime.errors import DataError
from tests.extracts import extracted, make_project
from tests.review.clinic import CLOSURE

REVIEWED = "select patient_id, label from cohort where basis = 'review' order by 1"


def stored(project):
    with closing(sqlite3.connect(project.folder / "state/reviews/reviews.sqlite")) as database:
        tables = {"samples": 5, "members": 6, "imports": 3, "answers": 8}
        return [
            [row[:n] for row in database.execute(f"SELECT * FROM {t}")] for t, n in tables.items()
        ]


def edit(project, table, change):
    path = project.folder / "extract" / f"{table}.csv"
    change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)


def move_ids(project, patients):
    moved = dict(zip(patients, patients[1:] + patients[:1], strict=True))
    for table in ("patients", "encounters", "codes", "notes"):
        edit(project, table, lambda rows: rows.replace({"patient_id": moved}))


def reference(project):
    with extracted(project.config) as (_, extract):
        return candidate_cohort(project.config, "chd-asd", extract).reference


def test_the_store_is_migrated_with_every_row_as_it_was(released):
    before = stored(released)
    (row,) = released.review_status("chd-asd").status.samples
    assert row[1:5] == ["random", 70, 69, 1] and stored(released) == before


def test_a_deleted_store_is_missed_though_only_the_warehouse_shows_it(released):
    shutil.rmtree(released.folder / "state/reviews")
    with pytest.raises(DataError, match=r"reviews\.sqlite is missing.* chd-asd-1-.* Restore"):
        released.review_status("chd-asd")


def test_a_project_that_has_lost_all_its_state_does_not_start_afresh_in_silence(released):
    shutil.rmtree(released.folder / "state")
    with pytest.raises(DataError, match=r"results\.duckdb is missing.* Restore"):
        released.run()
    (released.folder / "warehouse.duckdb").unlink()
    assert not released.review_status("chd-asd").status.samples


@pytest.mark.slow
def test_a_deleted_rounding_key_stops_a_release(released):
    # A shipped definition has changed since, and would need a run first.
    make_project(released.folder, "extract", top='phenotypes = ["seizures"]')
    key = released.folder / "state/rounding-key.json"
    key.unlink()
    for _ in ("with the folder", "with the schema alone"):
        with pytest.raises(DataError, match=r"rounding-key\.json is missing.* Restore"):
            released.release()
        shutil.rmtree(released.folder / "release", ignore_errors=True)
    assert not key.exists()
    released.release(new_key=True)
    assert key.exists()


@pytest.mark.slow
def test_the_first_run_sees_what_changed_just_before_it(spark, released):
    labels = dict(released.query(REVIEWED).values)
    first, second, corrected, repaired, *_ = (p for p in labels if labels[p] == "no_chd")
    move_ids(released, [first, second])
    flip = {"sex": lambda rows: rows.sex.mask(rows.patient_id == corrected, "U")}
    edit(released, "patients", lambda rows: rows.assign(**flip))

    def add_closure(notes):
        last = notes[notes.patient_id == repaired].tail(1)
        return pd.concat([notes, last.assign(note_id="new", text=CLOSURE, written_at="2024-12-30")])

    edit(released, "notes", add_closure)
    rows = reference(released).labels.to_pylist()
    assert {row["patient_id"] for row in rows if row["outdated"]} == {repaired}
    standing = {row["patient_id"]: row["label"] for row in rows if row["label"]}
    assert standing == {p: labels[p] for p in labels.keys() - {first, second, repaired}}


@pytest.mark.slow
def test_ids_that_moved_just_before_the_first_run_stop_it(spark, released):
    candidates = released.query("select patient_id from cohort where phenotype = 'chd-asd'")
    move_ids(released, sorted(candidates["patient_id"]))
    with pytest.raises(DataError, match="70 of 70 reviewed patient ids"):
        reference(released)
    released.run(accept_changes=True)
    assert released.query(REVIEWED).empty
    assert released.query("select distinct status from reviews").values.tolist() == [["set_aside"]]
    assert released.query("select * from alarms where message like '%set aside%'").shape[0] == 1


@pytest.mark.slow
def test_notes_that_were_cut_just_before_the_first_run_stop_it(spark, released):
    edit(released, "notes", lambda notes: notes.assign(text=notes["text"].str[:255]))
    with pytest.raises(DataError, match="of the passages that the last run quoted are gone"):
        released.run()
