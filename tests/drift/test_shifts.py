from datetime import date, timedelta

import pyarrow as pa
import pytest

from cohortml.drift.baseline import Baseline
from cohortml.drift.monitor import drift_rows
from cohortml.drift.observation import OBSERVATION
from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.definition import load_phenotype
from cohortml.registry.state import pack, unpack

END = date(2024, 12, 31)
OLD = "Reason for visit: follow up. History of present illness, as told by the family."
NEW = "Presenting concern: follow up. Subjective findings, as told by the family."
USUAL = [0.5, 0.3, 0.2]


def patients(ago, site="north", text=OLD, types=("eeg", "progress"), code="I10"):
    """Sixty, seen on sixty days."""
    days = [END - timedelta(ago + n) for n in range(60)]
    return [
        {
            "site": site,
            "index_date": day,
            "codes": [{"system": "ICD10CM", "code": code, "coded_on": day}],
            "notes": [{"written_on": day, "note_type": t, "text": f"{day} {text}"} for t in types],
        }
        for day in days
    ]


def charts_of(rows):
    return Charts.from_arrow(pa.Table.from_pylist(rows, CHART))


def fitted(rows):
    baseline = Baseline.fit(charts_of(rows))
    return Baseline.from_state(unpack(pack(baseline.to_state())))


def alarms(rows, baseline):
    charts = charts_of(rows)
    cohort = charts.patients.append_column(
        "observation", baseline.observe(charts).to_struct_array()
    )
    cohort = cohort.append_column("probabilities", pa.array([USUAL] * len(rows)))
    sites = {row["site"] for row in rows}
    daily = pa.Table.from_pylist([{"site": s, "day": END, "records": 1} for s in sites])
    daily = daily.append_column("note_type", pa.nulls(len(daily), pa.string()))
    found = drift_rows(load_phenotype("epilepsy"), daily, baseline, cohort)
    return {(row["site"], row["signal"]) for row in found if row["alarm"]}


TRAINING = patients(400)


@pytest.mark.parametrize(
    ("recent", "expected"),
    [
        (patients(0), set()),
        (patients(0, text=NEW), {("north", "vocabulary")}),
        (patients(0, text="Reason for visit: follow up."), {("north", "vocabulary")}),
        (patients(0, code="U071"), {("north", "unseen_codes")}),
        (patients(0, site="new"), set()),
        (patients(0, site="new", text=NEW), {("new", "vocabulary")}),
        (patients(0, text=NEW)[:10], set()),
    ],
)
def test_recent_patients_are_set_against_training(recent, expected):
    assert alarms(TRAINING + recent, fitted(TRAINING)) == expected


def test_training_again_accepts_a_new_template():
    rows = TRAINING + patients(0, text=NEW)
    assert alarms(rows, fitted(rows)) == set()


def test_what_has_left_the_source_with_all_its_history():
    baseline = fitted(TRAINING + patients(400, site="south"))
    left = patients(400, types=("progress",))
    assert alarms(left, baseline) == {("north", "note_types"), ("south", "volume")}


def test_an_observation_needs_no_notes_and_does_not_depend_on_its_batch():
    bare = {"site": "north", "codes": [], "notes": []}
    undated = bare | {"codes": [{"system": "CPT", "code": "1"}], "notes": [{"text": None}]}
    rows, baseline = [bare, *patients(0, text=NEW)[:2], undated, bare], fitted(TRAINING)
    together = baseline.observe(charts_of(rows))
    assert together.schema == OBSERVATION
    assert together.to_pylist() == [baseline.observe(charts_of([r])).to_pylist()[0] for r in rows]
    assert together["noted_on"].to_pylist() == [None, END, END - timedelta(1), None, None]
    assert fitted([bare] * 3).everyone.noted == 0
