"""Charts written by hand in a line or two, and a small simulated hospital."""

import tempfile
from datetime import date
from functools import cache
from pathlib import Path

import pyarrow as pa

from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.definition import load_phenotype
from cohortml.simulation.hospital import simulate
from tests.charts import chart_table, load_labels

HEART = load_phenotype("chd-asd")
ASD, OTHER_CHD, NO_CHD = range(3)


def echo(text):
    return {"text": text, "note_type": "echo", "specialty": "cardiology"}


def visit(text):
    return {"text": text, "note_type": "progress", "specialty": "primary_care"}


def chart(*notes, codes=("Q211",), site="north"):
    return {
        "index_date": date(2020, 1, 1),
        "site": site,
        "codes": [{"system": "ICD10CM", "code": code} for code in codes],
        "notes": [note | {"note_id": f"n{number}"} for number, note in enumerate(notes)],
    }


def charts_of(*charts):
    rows = [own | {"patient_id": f"patient-{number}"} for number, own in enumerate(charts)]
    return Charts.from_arrow(pa.Table.from_pylist(rows, CHART))


@cache
def hospital():
    """A table of charts, the same as Charts, and their true labels."""
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), patients=900, seed=100, routine_visits=1)
        table = chart_table(folder, HEART)
        charts = Charts.from_arrow(table)
        return table, charts, load_labels(Path(folder, "truth/labels.csv"), HEART, charts)[1]
