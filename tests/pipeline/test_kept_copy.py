"""Commands start from the last validated copy, and never from a stale or damaged one."""

import os
import re
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from cohortml import open_project
from cohortml.pipeline import chart_scores, extraction
from cohortml.pipeline.workspace import Workspace, open_workspace
from cohortml.runtime.cache import Cache
from cohortml.runtime.errors import UnavailableError
from tests.extracts import ask, extracted, make_project
from tests.pipeline.test_increments import results
from tests.pipeline.test_label_free import extract

TERMS = "select * exclude (run_id) from term_diagnostics order by all"
NEW_TERM = 'extends = "chd-asd"\nname = "chd-asd"\n[concepts.referral]\nterms = ["referred"]'


class StartedSpark(BaseException):
    pass


@pytest.fixture
def no_spark(monkeypatch):
    def refuse(_):
        raise StartedSpark

    monkeypatch.setattr(Workspace, "start_spark", refuse)
    return monkeypatch


@pytest.fixture(scope="module")
def has_run(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept [1]")
    make_project(folder / "project", extract(folder, with_labels=True))
    open_project(folder / "project").run()
    open_project(folder / "project").diagnose("chd-asd")
    return folder / "project"


@pytest.fixture
def project(has_run, tmp_path):
    return open_project(shutil.copytree(has_run, tmp_path / "copy", symlinks=True))


def test_after_a_run_no_command_needs_spark(project, no_spark):
    before = results(project.folder)
    project.run()
    assert results(project.folder) == before
    project.train("chd-asd")
    project.evaluate("chd-asd", "nb-nb")
    assert project.charts("chd-asd")["notes"].map(len).sum() == 40

    (project.folder / "phenotypes").mkdir()
    (project.folder / "phenotypes" / "chd-asd.toml").write_text(NEW_TERM)
    project.diagnose("chd-asd")
    hits = "select patients from term_diagnostics where term = 'referred' and status is null"
    assert ask(project.folder, f"{hits} and year is null and site is null") == [(20,)]
    with pytest.raises(StartedSpark):
        project.train("chd-asd", refresh=True)


def test_an_edited_draft_is_diagnosed_as_from_scratch(project, no_spark):
    def diagnosed():
        result = project.diagnose("chd-asd")
        return result.summary, result.report.read_text(), ask(project.folder, TERMS)

    (project.folder / "phenotypes").mkdir()
    (project.folder / "phenotypes" / "chd-asd.toml").write_text(NEW_TERM)
    going_on = diagnosed()
    for entry in ("notes", "hits", "sample"):
        shutil.rmtree(project.folder / "state" / "copy" / f"{entry}.chd-asd")
    assert diagnosed() == going_on


def test_threads_give_what_one_group_gives(project, no_spark):
    before = results(project.folder)
    shutil.rmtree(project.folder / "state" / "scores")
    no_spark.setattr("cohortml.phenotypes.chart_store._GROUP_BYTES", 10_000)
    project.run()
    scores = pq.read_metadata(project.folder / "state" / "scores" / "chd-asd" / "fresh.parquet")
    assert scores.num_row_groups > 5 and results(project.folder) == before


def test_executors_give_what_the_driver_gives(project, monkeypatch):
    before = results(project.folder)
    shutil.rmtree(project.folder / "state" / "scores")
    monkeypatch.setattr(chart_scores, "_MOST_BYTES_IN_DRIVER", 0)
    monkeypatch.setattr("cohortml.phenotypes.chart_store._GROUP_BYTES", 30_000)
    project.run()
    assert list((project.folder / "state" / "scores" / "chd-asd").glob("part-*"))
    assert results(project.folder) == before


@pytest.mark.parametrize("change", ["damaged", "gone", "setting"])
def test_the_source_is_read_again_if_the_copy_cannot_be_trusted(project, no_spark, change):
    kept = project.folder / "state" / "copy"
    if change == "damaged":
        next(kept.glob("candidates.*/notes/*.parquet")).write_bytes(b"PAR1")
    elif change == "gone":
        next(kept.glob("extract/landed/notes/*")).unlink()
    else:
        source = project.config.settings.source.location
        make_project(project.folder, source, "[validation]\nmax_bad_share = 0")
    with pytest.raises(StartedSpark):
        project.charts("chd-asd")


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_missing_folder_is_refused_before_spark_starts(tmp_path, no_spark, command):
    make_project(tmp_path / "project", tmp_path / "absent")
    with pytest.raises(UnavailableError, match=r"Cannot open the source folder .*absent: No such"):
        getattr(open_project(tmp_path / "project"), command)()


@pytest.mark.slow
def test_a_change_that_keeps_a_files_size_and_time_is_noticed(spark, tmp_path, capsys):
    source = extract(tmp_path)
    project = open_project(make_project(tmp_path, source).folder)
    project.charts("chd-asd")
    file, was = source / "notes.csv", (source / "notes.csv").stat()
    file.write_text(file.read_text().replace("Large", "Small"))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert project.charts("chd-asd")["notes"][0][0]["text"] == "Small secundum ASD."
    assert "Unchanged files, not read again: 3." in capsys.readouterr().err

    make_project(tmp_path, source, "keep_copy = false")
    assert project.plan_review("chd-asd", 10).candidates == 60
    assert not (tmp_path / "state" / "copy").exists()


@pytest.mark.slow
def test_tables_that_are_carried_over_are_as_if_checked_again(spark, tmp_path, capsys):
    def checked(freshness):
        with open_workspace(project, "test") as workspace:
            read = extraction.read_extract(project, workspace, freshness=freshness)
            tables = {each.name: pq.read_table(each) for each in read.folder.glob("checked/*")}
        rows = {name: sorted(map(repr, table.to_pylist())) for name, table in tables.items()}
        return rows, read.summary.findings, read.summary.columns

    def carried_after(table, change):
        file = source / f"{table}.csv"
        file.write_text(change(file.read_text()))
        capsys.readouterr()
        going_on, said = checked("current"), capsys.readouterr().err
        assert going_on == checked("new")
        return re.findall("not checked again: (.*)[.]", said)

    source = extract(tmp_path, with_labels=True)
    project = make_project(tmp_path / "project", source)
    checked("new")
    assert carried_after("notes", lambda text: text.replace("Large", "Small")) == [
        "patients, encounters, codes, labels"
    ]
    assert carried_after("encounters", lambda text: text.replace("2020-", "2070-", 1)) == [
        "patients, labels"
    ]
    # Whether that encounter still lies ahead depends on the day.
    assert carried_after("labels", str) == ["patients, codes, notes"]
    assert carried_after("patients", lambda text: text.rstrip().rpartition("\n")[0]) == []


@pytest.mark.slow
def test_a_databases_copy_serves_for_a_day_and_never_a_run(spark, postgres, tmp_path, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("COHORTML_SOURCE_PASSWORD", postgres.password)

    def add_patient(who):
        with postgres.connect(url) as database:
            for table, columns in {
                "patients": f"'{who}'::text as patient_id",
                "encounters": f"'{who}'::text as patient_id, '{who}'::text as encounter_id,"
                " date '2020-01-01' as started_at",
                "codes": f"'{who}'::text as patient_id, 'Q21.1'::text as code",
            }.items():
                database.execute(f"create table if not exists {table} as select {columns} limit 0")
                database.execute(f"insert into {table} select {columns}")

    class Later(datetime):
        @classmethod
        def now(cls, zone=UTC):
            return datetime.now(zone) + ahead

    project = open_project(make_project(tmp_path, url).folder)
    add_patient("a")
    assert len(project.charts("chd-asd")) == 1
    add_patient("b")
    monkeypatch.setattr(extraction, "datetime", Later)
    ahead = timedelta(hours=23, minutes=1)
    assert "is 23 h" in project.diagnose("chd-asd").notes[0]
    assert len(project.charts("chd-asd")) == 1
    ahead = timedelta(hours=25)
    assert len(project.charts("chd-asd")) == 2
    add_patient("c")
    with extracted(project.config) as (_, read):
        assert len(pq.read_table(read.folder / "checked" / "patients")) == 3


def test_a_copy_with_an_encounter_ahead_serves_a_run_on_its_own_day_only(project, spark):
    with extracted(project.config) as (_, read):
        assert (read.data_through, read.is_timeless) == (date(2020, 1, 1), True)
        ahead = replace(read, cache=Cache(None))
        later = F.expr("if(patient_id = 'a0', now() + interval 9 days, started_at)")
        encounters = read.whole.encounters.withColumn("started_at", later)
        vars(ahead)["whole"] = replace(read.whole, encounters=encounters)
        assert (ahead.data_through, ahead.is_timeless) == (date(2020, 1, 1), False)


def test_a_file_that_a_power_cut_left_as_zeros_is_not_restored(tmp_path):
    cache = Cache(tmp_path / "cache")
    cache.fetch("entry", "key", tmp_path / "a", lambda to: (to / "rows").write_bytes(b"x" * 9000))
    assert cache.restore("entry", tmp_path / "b") == "key"
    was = (file := tmp_path / "cache" / "entry" / "rows").stat()
    file.write_bytes(b"x" * 8192 + bytes(808))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert cache.restore("entry", tmp_path / "b") is None
