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
from tests.review.desk import fill, rows_of

# Importing must work where Spark cannot start.
WITHOUT_SPARK = (
    "import sys; sys.modules['pyspark'] = None; from cohortml.flows.cli import main; main()"
)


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
    columns = "reviewed, undecided, corrected_low, corrected_high, corrected / denominator, rate"
    (row,) = ask(folder, f"select {columns} from case_counts where {whole} and year is null")
    assert row[:2] == (39, 1)
    assert row[2] <= list(truth.values()).count("asd") <= row[3]
    assert 10_000 * row[4] == pytest.approx(row[5])
    models = ask(folder, f"select model, n from ppv_report where {whole} order by 1")
    assert models == [("codes", 39), ("default", 39)]
    assert ask(folder, "select count(*) from cohort where basis = 'review'") == [(39,)]
    assert ask(folder, "select sample_id, decided from review_samples") == [(files.name, 39)]

    plan = cohortml("review", "draw", "chd-asd", "-n", "20", "--dry-run")
    assert f"{len(truth) - 40} charts: asd ±0 " in plan
    assert list((folder / "review").iterdir()) == [files]
