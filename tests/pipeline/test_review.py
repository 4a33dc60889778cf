"""From day one, with no labels and no model, to a corrected count."""

import csv
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cohortml.flows.cli import app
from cohortml.simulation.hospital import simulate
from tests.extracts import ask, make_project
from tests.review.clinic import CLOSURE
from tests.review.desk import fill, rows_of
from tests.review.serving import WITHOUT_SPARK

pytestmark = pytest.mark.slow


def test_draw_review_import_and_count(spark, tmp_path):
    extract, folder = tmp_path / "extract", tmp_path / "project"
    simulate(extract, patients=200, sample=0, registry=0, epilepsy_sample=0, routine_visits=1)
    make_project(folder, extract, "[phenotype.chd-asd]\nmin_labels = 30")
    with (extract / "truth/labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["phenotype"] == "chd-asd"]
    truth = {row["patient_id"]: row["label"] for row in rows}

    def cohortml(*arguments):
        result = CliRunner().invoke(app, ["-C", str(folder), *arguments], catch_exceptions=False)
        assert result.exit_code == 0
        assert not any(patient in result.output for patient in truth)
        return result.output

    assert "40 charts: asd ±" in cohortml("review", "draw", "chd-asd", "-n", "40")
    (files,) = (folder / "review").iterdir()
    patients = [row[1] for row in rows_of(files / "worksheet.xlsx")[1:]]
    packet = (files / "packet.html").read_text(encoding="utf-8")
    assert sorted(patients, key=packet.index) == patients and "<mark>" in packet
    shutil.rmtree(files)
    cohortml("review", "reprint", files.name)
    assert (files / "packet.html").read_text(encoding="utf-8") == packet

    sheet = fill(files / "worksheet.xlsx", ["Cannot tell", *map(truth.get, patients[1:])])
    command = [sys.executable, "-c", WITHOUT_SPARK, "-C", folder, "review", "import", sheet]
    assert "40 new" in subprocess.run(command, capture_output=True, text=True, check=True).stdout

    cohortml("run")
    whole = "label = 'asd' and stratifier = 'all'"
    columns = "reviewed, undecided, corrected_low, corrected_high"
    (row,) = ask(folder, f"select {columns} from case_counts where {whole} and year is null")
    assert row[:2] == (39, 1)
    assert row[2] <= list(truth.values()).count("asd") <= row[3]
    models = ask(folder, f"select model, n from ppv_report where {whole} order by 1")
    assert models == [("codes", 39), ("default", 39)]
    assert ask(folder, "select count(*) from cohort where basis = 'review'") == [(39,)]
    assert ask(folder, "select sample_id, decided from review_samples") == [(files.name, 39)]

    differing = "select patient_id from cohort where basis = 'review' and label != model_label"
    cohortml("review", "status", "chd-asd")
    (second,) = folder.glob("review/chd-asd-second-*/worksheet.xlsx")
    assert {p for (p,) in ask(folder, differing)} < {row[1] for row in rows_of(second)[1:]}

    before = sorted((folder / "review").iterdir())
    in_years = "select count(*) from cohort where year(index_date) >= 2015"
    within = ["review", "draw", "chd-asd", "-n", "5", "--where", "year=2015-2024"]
    assert "subgroup's counts" in cohortml(*within, "--dry-run")
    assert sorted((folder / "review").iterdir()) == before
    assert f"5 charts to read, of {ask(folder, in_years)[0][0]} candidates" in cohortml(*within)

    repaired = next(patient for patient in patients[1:] if truth[patient] == "no_chd")
    with (extract / "notes.csv").open("a") as notes:
        notes.write(f"new,{repaired},{CLOSURE},,2024-12-30 10:00:00,Echo,Cardiology\n")
    cohortml("run")
    outdated = "select patient_id, basis, label = model_label from cohort where review_outdated"
    assert ask(folder, outdated) == [(repaired, "model", True)]
    statuses = ask(folder, "select status, count(*) from reviews group by 1 order by 1")
    assert statuses == [("current", 39), ("outdated", 1)]
    assert "follow-up" in cohortml("review", "status", "chd-asd")
