import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from filelock import FileLock

from cohortml.config.project import Project
from tests.commands import BIN, command
from tests.extracts import ask, make_project


def cohortml(*arguments, **options):
    return command("cohortml", *arguments, **options)


@pytest.mark.parametrize("arguments", [["--help"], ["query", "select count(*) from cohort"]])
def test_quick_commands_load_no_engine(surveilled, arguments):
    done = cohortml("-C", surveilled, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = set(re.findall(r"\| +(\w+)$", done.stderr, re.M))
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {"pyspark", "torch", "prefect", "sklearn", "great_expectations", "numba"}


def test_query_formats(surveilled):
    sql = "select 'a' as name, sum(2) as n, 0.5::double as share, date '2020-01-02' as day, null as empty"
    printed = {
        form: cohortml("-C", surveilled, "query", sql, "--format", form).stdout
        for form in ("table", "csv", "json")
    }
    assert json.loads(printed["json"]) == [
        {"name": "a", "n": 2, "share": 0.5, "day": "2020-01-02", "empty": None}
    ]
    assert printed["csv"] == "name,n,share,day,empty\na,2,0.5,2020-01-02,\n"
    assert printed["table"].splitlines()[2].split() == ["a", "2", "0.5", "2020-01-02", "NULL"]


def test_query_takes_a_file_that_opens_with_a_comment(surveilled):
    sql = "-- How many?\nselect 7 as n"
    query = "-C", surveilled, "query", "--format", "csv"
    assert cohortml(*query, sql).stdout == cohortml(*query, "-", input=sql).stdout == "n\n7\n"


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_command_stopped_along_with_its_java_leaves_quietly(simulated, tmp_path, number):
    make_project(tmp_path, simulated)
    check = subprocess.Popen(
        [BIN / "cohortml", "-C", tmp_path, "run"],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    assert any("Reading the source" in line for line in check.stderr)
    os.killpg(check.pid, number)
    said = check.communicate()[1]
    assert (check.returncode, "Traceback" in said, "fault" in said) == (128 + number, False, False)
    assert list((tmp_path / "state" / "work").glob("*/extract")) == []


def test_models_list_and_promote(surveilled, tmp_path):
    folder = shutil.copytree(surveilled, tmp_path / "project", symlinks=True)
    shutil.copytree(folder / "state/models/chd-asd/v1", folder / "state/models/chd-asd/v2")
    assert cohortml("-C", folder, "models", "promote", "chd-asd", "v2").returncode == 0
    listed = cohortml("-C", folder, "models", "list").stdout
    assert re.findall(r"^(\S+) +(v\d) +yes", listed, re.M) == [
        ("chd-asd", "v2"),
        ("epilepsy", "v1"),
        ("mortality", "v1"),
    ]


def test_init_keeps_awkward_paths_and_never_overwrites(tmp_path):
    source = tmp_path / 'the "ward\'s" d\\ata é'
    source.mkdir()
    assert cohortml("init", "project", "--source", source.name, cwd=tmp_path).returncode == 0
    assert Project.open(tmp_path / "project").settings.source.location == str(source)
    again = cohortml("init", "project", "--source", source.name, cwd=tmp_path)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)


def test_a_new_project_takes_another_list_of_phenotypes(tmp_path):
    assert cohortml("init", "project", "--source", ".", cwd=tmp_path).returncode == 0
    file = tmp_path / "project" / "cohortml.toml"
    file.write_text(file.read_text().replace('["chd-asd"]', '["epilepsy"]'))
    assert Project.open(file.parent).settings.phenotypes == ("epilepsy",)


@pytest.mark.parametrize(
    ("settings", "arguments", "code", "message"),
    [
        ("[validation]\nmax_bad_shar = 1", ["run"], 2, "did you mean 'max_bad_share'?"),
        ("[schedule]\nrun = 'nightly'", ["check"], 2, "write a cron expression"),
        ("[phenotype.chd-asd]\nmodel = 'svm'", ["check"], 2, "as in svm-svm"),
        ("[phenotype.chd-ads]\nseed = 1", ["check"], 2, "whichever is misspelt"),
        ("", ["train", "chd_asd"], 2, "did you mean 'chd-asd'?"),
        ("", ["train", "--model", "svm"], 2, "as in svm-svm"),
        ("", ["run", "--as-of", "03/04/2020"], 2, "--as-of"),
        ("", ["query", "select 1"], 5, "Start with `cohortml run`"),
        pytest.param("", ["run"], 5, "nowhere", marks=pytest.mark.slow),
    ],
)
def test_expected_errors_are_short_and_have_their_exit_code(
    tmp_path, settings, arguments, code, message
):
    (tmp_path / "cohortml.toml").write_text(f"[source]\nlocation = 'nowhere'\n{settings}")
    done = cohortml("-C", tmp_path, *arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_second_run_at_once_is_refused(surveilled):
    with FileLock(surveilled / "state" / "surveillance.lock"):
        done = cohortml("-C", surveilled, "run")
    assert (done.returncode, "under way" in done.stderr) == (5, True)
    assert len(ask(surveilled, "select * from runs")) == 1


@pytest.mark.slow
def test_check_lists_every_problem_and_publishes_nothing(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id,birth_date\np1,2000-01-01\np2,never\n")
    (tmp_path / "encounters.csv").write_text(
        "encounter_id,patient_id,started_at\ne1,p3,2020-01-01\n"
    )
    make_project(tmp_path, ".")
    done = cohortml("-C", tmp_path, "check")
    assert done.returncode == 3
    for problem in (
        "birth_date is not a date, and counts as empty (1 of 2 rows; first at patients.csv, line 3)",
        "patient_id is not in patients",
        "codes: the table is missing, or has no usable rows",
    ):
        assert problem in done.stderr
    assert (
        re.search("Not given: .*notes", done.stdout)
        and "patients: no column for sex" in done.stdout
    )
    assert not (tmp_path / "warehouse.duckdb").exists()
