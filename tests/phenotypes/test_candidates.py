from datetime import date

import pytest

from cohortml.phenotypes.candidates import chart_rows, coded_patients
from cohortml.phenotypes.charts import CHART
from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.cohort import attrition_rows
from cohortml.phenotypes.definition import Candidates, load_phenotype
from cohortml.records.code_lists import titles
from tests.extracts import extracted, make_project, write_extract

CHD = load_phenotype("chd-asd")

# patient: codes in time order, then the rule's label, whether isolated, and the label from codes.
PATIENTS = {
    "old_code": (["745.5"], "asd", True, None),
    "with_vsd": (["Q21.0", "Q21.1"], "asd", False, None),
    "heart_block": (["Q21.1", "Q24.6"], "asd", True, None),
    "secundum": (["Q21.11"], "asd", True, "asd"),
    "pfo": (["Q21.12"], "no_chd", True, "no_chd"),
    "pfo_and_vsd": (["Q21.12", "Q21.0"], "other_chd", False, "other_chd"),
    "disagreeing": (["Q21.12", "Q21.11"], "asd", True, None),
    "sinus_venosus": (["Q21.14"], "other_chd", False, None),
    "vsd_alone": (["Q21.0"], None, None, None),
}


@pytest.fixture(scope="module")
def records(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("candidates")
    visits = [
        (who, at, code) for who, (codes, *_) in PATIENTS.items() for at, code in enumerate(codes)
    ]
    source = write_extract(
        folder / "source",
        patients="\n".join(["patient_id,birth_date", *(f"{who},2005-01-02" for who in PATIENTS)]),
        encounters="\n".join(
            ["encounter_id,patient_id,started_at,site"]
            + [f"{who}{at},{who},2023-01-0{at + 1},site{at}" for who, at, _ in visits]
        ),
        codes="\n".join(
            ["encounter_id,patient_id,code"] + [f"{w}{at},{w},{c}" for w, at, c in visits]
        ),
        notes="""
            note_id, patient_id, written_at, text
            a,       with_vsd,   2023-02-01, Later.
            b,       with_vsd,   2023-01-01, Earlier.
            c,       vsd_alone,  2023-01-01, Not a candidate.
        """,
    )
    with extracted(make_project(folder, source)) as (_, extract):
        records = extract.records
        yield records


def test_the_rule_isolation_and_labels_from_codes(records):
    found = coded_patients(CHD, records).collect()
    assert {row.patient_id: (row.rule_label, row.isolated, row.code_label) for row in found} == {
        who: tuple(answers) for who, (_, *answers) in PATIENTS.items() if answers[0]
    }
    # The first qualifying code, not the first code, gives the date, the site and the age.
    index = {row.patient_id: (row.index_date, row.site, row.age_group) for row in found}
    assert index["with_vsd"] == (date(2023, 1, 2), "site1", "18-44")
    assert index["disagreeing"] == (date(2023, 1, 1), "site0", "11-17")


def test_limits_move_the_index_and_show_in_attrition(records):
    limits = Candidates(codes="atrial_septum", min_age=18, period_end=date(2023, 12, 31))
    adults = CHD.model_copy(update={"candidates": limits})
    coded = coded_patients(adults, records).toArrow()
    within = {row["patient_id"]: row["index_date"] for row in coded.to_pylist() if row["in_age"]}
    assert within == {"with_vsd": date(2023, 1, 2), "disagreeing": date(2023, 1, 2)}
    steps = attrition_rows(adults, *records.patient_counts, coded)
    assert [step["patients"] for step in steps] == [9, 9, 8, 8, 2, 2]


def test_charts_hold_codes_and_notes_in_time_order(records):
    rows = (
        chart_rows(coded_patients(CHD, records), records).toArrow().select(CHART.names).cast(CHART)
    )
    charts = {chart["patient_id"]: chart for chart in rows.to_pylist()}
    assert [note["text"] for note in charts["with_vsd"]["notes"]] == ["Earlier.", "Later."]
    assert [code["code"] for code in charts["pfo_and_vsd"]["codes"]] == ["Q2112", "Q210"]
    assert charts["pfo"]["notes"] == []
    assert len(charts) == 8


def test_a_set_of_50_000_codes_finds_the_same_candidates(records):
    others = [code for code in titles("ICD10CM") if not code.startswith("Q")][:50_000]
    parts = (*CHD.code_sets["atrial_septum"], CodeRange(system="ICD10CM", codes=others))
    large = CHD.model_copy(update={"code_sets": CHD.code_sets | {"atrial_septum": parts}})
    assert coded_patients(large, records).count() == 8
