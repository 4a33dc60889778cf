"""One OMOP extract, read as CDM 5.4 and THEMIS mean it. Each id names its case."""

from datetime import date, datetime

import pytest

from tests.extracts import rows_of, validated, write_extract

pytestmark = pytest.mark.slow

VISITS = {
    # Visit concept, discharge concept and its source value; then the type, death and disposition.
    "home": ("9201, 0,", "inpatient", False, "home"),
    "dead-at-0": ("9201, 0,", "inpatient", True, "died"),
    "dead-at-unknown": ("9201, 999,", "inpatient", True, "died"),
    "expired": ("9201, 32218,", "inpatient", True, "died"),
    "in-words": ("9201, 0, Expired", "inpatient", True, "died"),
    "dead-in-hospice": ("9201, 8546,", "inpatient", False, "other"),
    "moved": ("262, 8717,", "inpatient", False, "transfer"),
    "left": ("9203, 4021968,", "emergency", False, "against_advice"),
    "left-by-pcornet": ("9201, 44814692,", "inpatient", False, "against_advice"),
    "moved-by-name": ("9201, 7006,", "inpatient", False, "transfer"),
    "unmapped": ("0, ,", "other", None, "unknown"),
    "observed": ("581385, 0,", "other", False, "home"),
}
STARTS = {"home": ".", "moved": "1900-01-01 10:00", "left": "14:30", "expired": "2020-01-01 09:00"}
PEOPLE = [*VISITS, "a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]
RACES = {"a": 1546847, "b": 38003574, "c": 7001}
SOURCE = {
    "person": "person_id, gender_concept_id, year_of_birth, race_concept_id, location_id, "
    "month_of_birth, birth_datetime\n"
    + "\n".join(f"{who}, 8532, 1980, {RACES.get(who, 0)}, 1, ., 1900-01-01" for who in PEOPLE),
    "location": "location_id, county\n1, Fulton",
    "death": "person_id, death_date\n"
    + "\n".join(f"{who}, 2020-01-05" for who in VISITS if who.startswith("dead")),
    "visit_occurrence": "visit_occurrence_id, person_id, visit_start_date, visit_end_date, "
    "visit_concept_id, discharged_to_concept_id, discharged_to_source_value, visit_start_datetime\n"
    + "\n".join(
        f"{who}, {who}, 2020-01-01, 2020-01-05, {v[0]}, {STARTS.get(who, '')}"
        for who, v in VISITS.items()
    ),
    "concept": """
        concept_id, vocabulary_id, concept_code, concept_name
        0,          None,          None,         No matching concept
        1,          ICD10CM,       Q21.11,       Secundum defect
        2,          ICD10,         Q21.1,        Atrial septal defect
        3,          SNOMED,        70142008,     Atrial septal defect
        4,          ICD10CM,       Z82.79,       Family history of other malformations
        5,          LOINC,         4548-4,       Hemoglobin A1c
        6,          UCUM,          %,            percent
        7,          RxNorm,        860975,       Metformin 500 MG Tablet
        8,          NDC,           00093104801,  Glucophage
        7001,       Race,          X,            Native Hawaiian
        7002,       LOINC,         42148-7,      Echocardiogram report
        7003,       LOINC,         34109-9,      Note
        7005,       Local,         R,            Ruled out
        7006,       UB04,          05,           Transferred to a cancer hospital
        7004,       ABMS,          Y,            Pediatric Cardiology
    """,
    "condition_occurrence": """
        person_id, condition_start_date, condition_concept_id, condition_source_concept_id, condition_source_value, condition_status_concept_id, condition_status_source_value
        a,         2020-01-02,           3,                    1,                           anything,               32902,
        b,         2020-01-02,           3,                    2,                           ,                       ,
        c,         2020-01-02,           3,                    3,                           Q21.12,                 ,
        d,         2020-01-02,           3,                    0,                           Hole in the heart,      ,
        e,         2020-01-02,           3,                    0,                           ICD10CM:Q21.10,         ,
        f,         2020-01-02,           3,                    0,                           Septal defect | Q21.19, ,
        g,         2020-01-02,           3,                    1,                           ,                       32899,
        g,         2020-01-02,           3,                    1,                           ,                       0,     Rule out
        g,         2020-01-02,           3,                    1,                           ,                       0,     RULED_OUT
        g,         2020-01-02,           3,                    1,                           ,                       7005,
        g,         2020-01-02,           3,                    0,                           R/O septal defect,      ,
        g,         2020-01-02,           4167217,              1,                           ,                       ,
        h,         2020-01-02,           99,                   0,                           Hole in the heart,      ,
        h,         2020-01-02,           99,                   2000000001,                  745,                    ,
        j,         2020-01-02,           3,                    0,                           25000,                  ,
        j,         2014-01-02,           3,                    0,                           7455,                   ,
    """,
    "observation": """
        person_id, observation_date, observation_concept_id, observation_source_concept_id
        i,         2020-01-02,       4167217,                1
        i,         2020-01-02,       4167217,                4
        i,         2020-01-02,       4275495,                0
    """,
    "provider": """
        provider_id, specialty_concept_id, specialty_source_value
        1,           38004458,             13
        2,           7004,                 X1
        3,           0,                    Radiology
    """,
    "note": """
        note_id, person_id, note_date,  note_class_concept_id, note_type_concept_id, note_title, provider_id, note_text
        class,   a,         2020-01-02, 7002,                  32817,                RPT-9,      2,           One.
        vague,   a,         2020-01-02, 7003,                  32817,                EEG,        1,           Two.
        type,    a,         2020-01-02, 0,                     44814641,             ,           3,           Three.
    """,
    "drug_exposure": """
        person_id, drug_exposure_start_date, drug_concept_id, drug_source_concept_id, drug_source_value
        a,         2020-01-02,               7,               8,                      00093104801
        b,         2020-01-02,               0,               0,                      METFORMIN ER
        c,         2020-01-02,               0,               0,                      aspirin
    """,
    "measurement": """
        person_id, measurement_date, measurement_concept_id, measurement_source_value, operator_concept_id, value_as_number, unit_concept_id
        a,         2020-01-02,       5,                      A1C,                      4172703,             7.2,             6
        b,         2020-01-02,       5,                      ,                         4171756,             7,               6
        c,         2020-01-02,       0,                      2160-0,                   ,                    1.1,             0
    """,
}


@pytest.fixture(scope="module")
def omop(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("omop")
    source = write_extract(folder / "source", **SOURCE)
    return validated(spark, source, {"4548-4"}, {"metformin"}, layout="omop", attributes=["county"])


def test_visits(omop):
    found = rows_of(
        omop.records.encounters, "encounter_id", "encounter_type", "died", "disposition"
    )
    assert found == {(who, *visit[1:]) for who, visit in VISITS.items()}


def test_a_datetime_of_no_use_leaves_the_date(omop):
    starts = dict(rows_of(omop.records.encounters, "encounter_id", "started_at"))
    assert starts == {who: datetime(2020, 1, 1, 9 * (who == "expired")) for who in VISITS}
    assert rows_of(omop.records.patients, "birth_date") == {(date(1980, 1, 1),)}


def test_the_billed_code_comes_before_a_standard_concept(omop):
    assert rows_of(omop.records.codes, "patient_id", "system", "code") == {
        ("a", "ICD10CM", "Q2111"),
        ("b", "ICD10CM", "Q211"),
        ("c", "ICD10CM", "Q2112"),
        ("d", "SNOMED", "70142008"),
        ("e", "ICD10CM", "Q2110"),
        ("f", "ICD10CM", "Q2119"),
        ("i", "ICD10CM", "Z8279"),
        ("j", "SNOMED", "70142008"),
        ("j", "ICD9CM", "7455"),
    }


def test_each_reason_for_skipping_has_its_count(omop):
    assert omop.broken == {
        ("codes", "skipped_unconfirmed"): 5,
        ("codes", "skipped_family_history"): 2,
        ("codes", "skipped_no_code"): 1,
        ("codes", "skipped_local_concept"): 1,
    }


def test_race_note_class_and_specialty_come_from_concepts(omop):
    people = omop.records.patients.where("race <> 'unknown'")
    assert rows_of(people, "patient_id", "race", "county") == {
        ("a", "multiple", "Fulton"),
        ("b", "asian", "Fulton"),
        ("c", "pacific_islander", "Fulton"),
    }
    assert rows_of(omop.records.note_index, "note_id", "note_type", "specialty") == {
        ("class", "echo", "cardiology"),
        ("vague", "eeg", "neurology"),
        ("type", "imaging", "radiology"),
    }


def test_named_drugs_and_results(omop):
    assert rows_of(omop.records.measurements.where("comparator = '<'"), "patient_id") == {("b",)}
    assert rows_of(omop.records.medications, "patient_id", "system", "code") == {
        ("a", "RXNORM", "860975"),
        ("a", "NDC", "00093104801"),
        ("b", "LOCAL", "METFORMINER"),
    }
    assert rows_of(omop.records.measurements, "patient_id", "code", "value", "unit") == {
        ("a", "4548-4", 7.2, "%"),
        ("b", "4548-4", 7, "%"),
    }
