"""Writes the small project that later releases must open. Run it in a checkout of a release.

    python -m tests.upgrade.write_project tests/upgrade/0.1.0.tar.xz

It uses documented commands only. Every patient is simulated, and the reviewers' answers are the
simulator's truth.
"""

import csv
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from typer.testing import CliRunner

from cohortml.engine.session import start_spark
from cohortml.engine.settings import SparkSettings
from cohortml.flows.cli import app
from cohortml.simulation.hospital import simulate
from tests.review.desk import fill, rows_of
from tests.text.tiny_transformer import tiny_transformer

# Each pair becomes one version of chd-asd and of mortality, and is run once.
MODELS = [
    ("default", "default"),
    ("svm-xgboost", "dcca"),
    ("nb-noskill", "plain"),
    ("ngram-svm", "linear"),
    ("roberta-svm", "bert"),
]
SETTINGS = """\
format = 1
phenotypes = ["chd-asd", "seizures"]
outcomes = ["mortality"]

[source]
location = "./extract"

[warehouse]
history_days = 36500

[phenotype.chd-asd.paper]
ngrams = 100
costs = [2.0]
transformer = { name = "tiny", window = 16, epochs = 1, windows_per_document = 2 }

[outcome_training]
min_events = 10
network = { word_size = 8, hidden_size = 8, block_words = 5, graph_layers = 2 }
dcca = { dimensions = 4, batch_size = 128, epochs = 2, teaching = true }
fine_tuning = { epochs = 2 }
bert = { name = "tiny", window = 16, epochs = 1 }
"""
DEFINITION = """\
format = 1
name = "seizures"
title = "Focal seizures"
classes = ["focal", "other"]

[code_sets]
epilepsy = [{ system = "ICD9CM", codes = ["345*"] }, { system = "ICD10CM", codes = ["G40*"] }]
focal = [{ system = "ICD10CM", codes = ["G40.0*", "G40.1*", "G40.2*"] }]

[candidates]
codes = "epilepsy"

[[levels]]
name = "focal"
positive = ["focal"]
negative = ["other"]

[[rule]]
label = "focal"
codes = "focal"

[[rule]]
label = "other"
"""


def cohortml(*arguments):
    print(*arguments, flush=True)
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


def column(file, name, **only):
    with Path("extract", file).open() as lines:
        return [row[name] for row in csv.DictReader(lines) if only.items() <= row.items()]


def write():
    sizes = {"patients": 420, "chd_share": 0.3, "epilepsy_share": 0.05, "routine_visits": 0}
    simulate(Path("extract"), **sizes, sample=0, registry=0, epilepsy_sample=0)
    Path("cohortml.toml").write_text(SETTINGS)
    Path("phenotypes").mkdir()
    Path("phenotypes/seizures.toml").write_text(DEFINITION)
    tiny_transformer(Path("tiny"), column("notes.csv", "text")[:20])
    known = (column("truth/labels.csv", c, phenotype="chd-asd") for c in ("patient_id", "label"))
    truth = dict(zip(*known, strict=True))

    cohortml("review", "draw", "chd-asd", "-n", "70")
    (sheet,) = Path("review").glob("*/worksheet.xlsx")
    answers = ["Cannot tell", *(truth[row[1]] for row in rows_of(sheet)[2:])]
    cohortml("review", "import", str(fill(sheet, answers)))
    for phenotype_model, outcome_model in MODELS:
        cohortml("train", "chd-asd", "--model", phenotype_model, "--promote")
        cohortml("train", "mortality", "--model", outcome_model, "--promote")
        cohortml("run")
    for name in ("chd-asd", "mortality"):
        cohortml("models", "promote", name, "v1")
    cohortml("run")
    cohortml("release")
    # None of these is a stored format, and they are most of the bytes.
    for folder in ("extract/truth", "review", "reports", "tiny"):
        shutil.rmtree(folder)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    start_spark(SparkSettings(), small=True)
    os.chdir(tempfile.mkdtemp())
    write()
    with tarfile.open(target, "w:xz") as archive:
        archive.add(".")
