"""A damaged extract, from the run that it stops to the release that tells of it."""

import shutil

import pytest

from cohortml import DataError, open_project
from cohortml.pipeline.continuity import ACCEPTED
from tests.continuity.nights import read, without_patients, write
from tests.extracts import make_project

pytestmark = pytest.mark.slow


def test_a_loss_stops_every_run_until_it_is_accepted(surveilled, simulated, tmp_path):
    folder = shutil.copytree(surveilled, tmp_path / "project", symlinks=True)
    settings = (folder / "cohortml.toml").read_text()
    (folder / "cohortml.toml").write_text(settings.replace(str(simulated), "source"))
    tables, project = read(simulated), open_project(folder)
    cohort = project.query("select * from cohort order by all")
    cut = tables["notes"].assign(text=tables["notes"]["text"].str[:200])
    write(tables | {"notes": cut}, folder / "source")
    with pytest.raises(DataError, match=r"notes: \d+% of the bytes of text are gone"):
        project.run()
    assert project.query("select * from cohort order by all").equals(cohort)
    assert "A later run was stopped" in (project.release() / "report.html").read_text()

    tables["codes"] = tables["codes"].sample(frac=0.8, random_state=0)
    # Too few to be missed among all notes.
    others = tables["notes"].query("note_type != 'EEG'")
    write(tables | {"notes": others}, folder / "source")
    checked = project.check()
    assert not checked.passed and "codes: 20% of the rows are gone" in " ".join(checked.problems)
    assert "notes: 100% of the eeg notes are gone" in " ".join(checked.problems)
    write(tables, folder / "source")
    # Without the profile, the warehouse's totals still show a loss of rows.
    (folder / "state" / ACCEPTED).write_text("damaged")
    with pytest.raises(DataError, match="codes: 20% of the rows are gone"):
        project.run()
    assert "codes: 20%" in project.run(accept_changes=True).alarms[0]
    assert "accepted_change,codes" in (project.release() / "alarms.csv").read_text()


def test_moved_ids_stop_a_run_and_a_few_deletions_or_a_new_definition_do_not(
    spark, simulated, tmp_path
):
    tables = read(simulated) | {"labels": read(simulated)["labels"][:0]}
    project = open_project(make_project(tmp_path, write(tables, tmp_path / "source")).folder)
    project.run()
    write(
        without_patients(tables, tables["notes"]["patient_id"].value_counts().index[:5]),
        tmp_path / "source",
    )
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes" / "chd-asd.toml").write_text(NARROWER)
    assert not any("accepted" in alarm for alarm in project.run().alarms)
    assert len(project.query("select * from cohort_changes where cause = 'definition'")) > 200

    for rows in tables.values():
        if "patient_id" in rows:
            rows["patient_id"] = "0" + rows["patient_id"]
    write(tables, tmp_path / "source")
    for _ in range(2):
        with pytest.raises(DataError, match="100% of the candidates' ids are gone"):
            project.run()


NARROWER = """
name = "chd-asd"
title = "Since ICD-10"
classes = ["asd", "no_chd"]
code_sets.asd = [{ system = "ICD10CM", codes = ["Q21.11"] }]
candidates.codes = "asd"
levels = [{ name = "asd", positive = ["asd"], negative = ["no_chd"] }]
rule = [{ label = "asd" }]
"""
