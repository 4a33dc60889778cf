"""Changes to a simulated extract, and drift on it without Spark."""

from importlib.resources import files

import pyarrow as pa

from cohortml.drift.baseline import Baseline
from cohortml.drift.monitor import drift_rows
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.default.model import DefaultModel
from tests.charts import load_charts, load_labels, read_tables

SITE = "Children's Hospital"
# The simulation ends with 2024. Models are trained before this day, and changes begin on it.
CHANGE = "2024-10-01"
_AFTER = f"select encounter_id from encounters where started_at >= '{CHANGE}'"
_AT_SITE = "site = 'Children''s Hospital'"
_HEADINGS = {
    "Date of service": "Encounter date",
    "Reason for visit": "Presenting concern",
    "History of Present Illness": "Subjective",
    "Patient Active Problem List": "Diagnoses addressed",
    "Past Medical History": "Background",
    "Review of Systems": "Symptom screen",
    "Physical Exam": "Objective findings",
    "Assessment and Plan": "Clinical decisions",
}
_BANNER = "This note is shared with you in the patient portal. Ask your care team about any term. "


def _without(encounters):
    tables = ("notes", "codes", "encounters")
    return "; ".join(f"delete from {t} where encounter_id in ({encounters})" for t in tables)


def _rewritten(text):
    return f"update notes set text = {text} where encounter_id in ({_AFTER} and {_AT_SITE})"


BEFORE = _without(_AFTER)
SILENCE = _without(f"{_AFTER} and {_AT_SITE}")
NEW_HEADINGS = "; ".join(_rewritten(f"replace(text, '{a}', '{b}')") for a, b in _HEADINGS.items())
NEW_BANNER = _rewritten(f"'{_BANNER}' || text")


def changed(source, folder, change):
    """A copy of the extract, after some SQL."""
    db = read_tables(source)
    db.execute(change)
    folder.mkdir()
    for table in ("patients", "encounters", "codes", "notes"):
        db.table(table).write_parquet(str(folder / f"{table}.parquet"))
    db.table("labels").write_csv(str(folder / "labels.csv"))
    return folder


def train(folder, phenotype):
    """`default`, and its baseline, on the labels: a review sample and a registry."""
    charts = load_charts(folder, phenotype)
    rows, labels = load_labels(folder / "labels.csv", phenotype, charts)
    folds = Folds(charts.take(rows), labels)
    model = CrossFit.fit(lambda: DefaultModel(phenotype), folds)
    return model, Baseline.fit(folds.charts)


def watch(folder, phenotype, model, baseline):
    charts = load_charts(folder, phenotype)
    cohort = charts.patients.select(["site", "index_date"])
    cohort = cohort.append_column("observation", baseline.observe(charts).to_struct_array())
    scores = pa.array(list(model.predict(charts).probabilities))
    query = files("cohortml.sql").joinpath("drift/daily.sql").read_text()
    daily = read_tables(folder).sql(query.format(encounters="encounters", notes="notes"))
    cohort = cohort.append_column("probabilities", scores)
    return drift_rows(phenotype, daily.to_arrow_table(), baseline, cohort)
