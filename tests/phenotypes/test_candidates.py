from datetime import date

import pyarrow.parquet as pq
import pytest

from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.criteria import Candidates
from cohortml.phenotypes.definition import load_phenotype
from cohortml.pipeline.candidates import find_candidates
from cohortml.records.code_lists import titles
from cohortml.runtime.progress import keeping_notes
from tests.extracts import extracted, make_project, write_extract

CHD = load_phenotype("chd-asd")
WIDE = """
extends = "chd-asd"

[code_sets]
lab = [{ system = "LOINC", codes = ["4548-4"] }]
drug = [{ names = ["metformin"] }]
typo = [{ system = "ICD10CM", codes = ["Q21.77"] }]

[candidates]
any = [
    { codes = "secundum" },
    { codes = "lab", min_value = 6.5, unit = "%" },
    { codes = "drug" },
    { mentions = ["asd"] },
]
where = { county = ["fulton", "Fluton"] }
none = [{ codes = "foramen_ovale" }]
"""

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
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("candidates")
    (folder / "phenotypes").mkdir()
    (folder / "phenotypes" / "wide.toml").write_text(WIDE)
    visits = [
        (who, at, code) for who, (codes, *_) in PATIENTS.items() for at, code in enumerate(codes)
    ]
    source = write_extract(
        folder / "source",
        patients="\n".join(
            ["patient_id,birth_date,county", *(f"{who},2005-01-02,Fulton" for who in PATIENTS)]
        ),
        encounters="\n".join(
            ["encounter_id,patient_id,started_at,site,county"]
            + [
                f"{who}{at},{who},2023-01-0{at + 1},site{at},{'Cobb' * (who == 'with_vsd')}"
                for who, at, _ in visits
            ]
        ),
        codes="\n".join(
            ["encounter_id,patient_id,code"] + [f"{w}{at},{w},{c}" for w, at, c in visits]
        ),
        notes="""
            note_id, patient_id, written_at, text
            a,       with_vsd,   2023-02-01, Later.
            b,       with_vsd,   2023-01-01, Earlier.
            c,       vsd_alone,  2023-01-01, She has an atrial septal defect.
            d,       secundum,   2022-12-01, An atrial septal defect.
            e,       heart_block, 2023-01-01, No atrial septal defect.
        """,
        measurements="""
            patient_id,    code,   system, value, unit,     measured_at
            old_code,      4548-4, LOINC,  7.1,   %,        2023-03-01
            old_code,      2160-0, LOINC,  9,     mg/dL,    2023-03-01
            sinus_venosus, 4548-4, LOINC,  31,    mmol/mol, 2023-03-01
        """,
        medications="""
            patient_id,    name,                encounter_id
            heart_block,   Glipizide-Metformin,
            with_vsd,      METFORMIN 500MG,     with_vsd0
            sinus_venosus, Notmetformin,
        """,
    )
    return make_project(
        folder, source, "attributes = ['county']", "phenotypes = ['wide', 'chd-asd']"
    )


@pytest.fixture(scope="module")
def extract(spark, project):
    with extracted(project) as (_, extract):
        yield extract


@pytest.fixture(scope="module")
def found(extract):
    return find_candidates(CHD, extract)


def by_patient(candidates, *columns):
    return {r["patient_id"]: tuple(r[c] for c in columns) for r in candidates.rows.to_pylist()}


def charts_of(candidates):
    folder = candidates.write_charts(candidates.rows["patient_id"], "charts")
    return {chart["patient_id"]: chart for chart in pq.read_table(folder).to_pylist()}


def test_the_rule_isolation_and_labels_from_codes(found):
    assert by_patient(found, "rule_label", "isolated", "code_label") == {
        who: tuple(answers) for who, (_, *answers) in PATIENTS.items() if answers[0]
    }
    # The first qualifying code, not the first code, gives the date, the site and the age.
    index = by_patient(found, "index_date", "site", "age_group", "last_seen")
    assert index["with_vsd"] == (date(2023, 1, 2), "site1", "18-44", date(2023, 1, 2))
    assert index["disagreeing"] == (date(2023, 1, 1), "site0", "11-17", date(2023, 1, 2))


def test_charts_hold_codes_and_notes_in_time_order(found):
    charts = charts_of(found)
    assert [note["text"] for note in charts["with_vsd"]["notes"]] == ["Earlier.", "Later."]
    assert [code["code"] for code in charts["pfo_and_vsd"]["codes"]] == ["Q2112", "Q210"]
    assert charts["pfo"]["notes"] == []
    assert len(charts) == 8


@pytest.mark.slow
def test_limits_move_the_index_and_50_000_codes_work(extract):
    others = [code for code in titles("ICD10CM") if not code.startswith("Q")][:50_000]
    parts = (*CHD.code_sets["atrial_septum"], CodeRange(system="ICD10CM", codes=others))
    limits = Candidates(codes="atrial_septum", min_age=18, period_end=date(2023, 12, 31))
    changes = {"candidates": limits, "code_sets": CHD.code_sets | {"atrial_septum": parts}}
    adults = find_candidates(CHD.model_copy(update=changes), extract)
    assert by_patient(adults, "index_date", "first_date") == {
        "with_vsd": (date(2023, 1, 2), date(2023, 1, 2)),
        "disagreeing": (date(2023, 1, 2), date(2023, 1, 1)),
    }
    assert [step["patients"] for step in adults.attrition] == [9, 9, 8, 8, 2, 2]


@pytest.mark.slow
def test_those_who_qualified_only_before_the_period_are_known(extract, found):
    limits = Candidates(codes="atrial_septum", period_start=date(2023, 1, 2))
    later = find_candidates(CHD.model_copy(update={"candidates": limits}), extract)
    assert later.left_out() == [2023] * (len(found.rows) - len(later.rows)) != []
    assert found.left_out() == []


def test_labs_drugs_notes_and_a_catchment(project, extract):
    with keeping_notes(notes := []):
        found = find_candidates(project.phenotype("wide"), extract)
    assert by_patient(found, "found_by", "index_date", "county") == {
        "secundum": ("codes", date(2022, 12, 1), "Fulton"),
        "old_code": ("measurements", date(2023, 3, 1), "Fulton"),
        "heart_block": ("medications", None, "Fulton"),
        "vsd_alone": ("notes", date(2023, 1, 1), "Fulton"),
    }
    assert [
        (row["step"], row["patients"], row["is_alternative"]) for row in found.attrition[2:]
    ] == [
        ("With a code from secundum", 2, True),
        ("With a result from lab of 6.5% or more", 1, True),
        ("With a medication from drug", 2, True),
        ("With a note that affirms asd", 2, True),
        ("Meeting any of the criteria", 6, False),
        ("Whose county was fulton or Fluton", 5, False),
        ("Without a code from foramen_ovale", 4, False),
        ("Candidates, all classified", 4, False),
    ]
    for words, note in zip(["ICD10CM Q21.77", "(mmol/mol: 1)", "'Fluton'"], notes, strict=True):
        assert words in note
    charts = charts_of(found)
    assert [(c["code"], c["value"], c["unit"]) for c in charts["old_code"]["codes"]] == [
        ("7455", None, None),
        ("4548-4", 7.1, "%"),
    ]
    assert "METFORMIN" in [code["code"] for code in charts["heart_block"]["codes"]]
