import pytest

from cohortml.records.values import SPELLINGS
from tests.reference.values import documented_value


@pytest.mark.parametrize("column", SPELLINGS)
def test_each_documented_value_stands_for_itself(column):
    assert [documented_value(column, value) for value in SPELLINGS[column]] == list(
        SPELLINGS[column]
    )


@pytest.mark.parametrize(
    ("column", "written", "value"),
    [
        ("sex", "FEMALE ", "female"),
        ("sex", "1", "unknown"),
        ("race", "BLACK/AFRICAN AMERICAN", "black"),
        ("race", "ASIAN - ASIAN INDIAN", "asian"),
        ("race", "WHITE - OTHER EUROPEAN", "white"),
        ("race", "Middle Eastern or North African", "other"),
        ("race", "Non-white", "unknown"),
        ("race", "White; Asian", "multiple"),
        ("race", "Native Hawaiian or Other Pacific Islander", "pacific_islander"),
        ("race", "PATIENT DECLINED TO ANSWER", "unknown"),
        ("ethnicity", "Not Hispanic or Latino", "non_hispanic"),
        ("ethnicity", "Hispanic or Latino", "hispanic"),
        ("encounter_type", "Office Visit", "outpatient"),
        ("encounter_type", "Emergency Room and Inpatient Visit", "inpatient"),
        ("race", "American Indian or Alaska Native; White", "multiple"),
        ("encounter_type", "Observation admission", "other"),
        ("encounter_type", "Observation to inpatient", "inpatient"),
        ("encounter_type", "Support OP Encounter", "outpatient"),
        ("encounter_type", "Inpatient Obstetrics", "inpatient"),
        ("encounter_type", "Emergency, not admitted", "emergency"),
        ("encounter_type", "Hospitalization follow-up", "outpatient"),
        ("encounter_type", "Newborn office visit", "outpatient"),
        ("encounter_type", "Emergency room admission (procedure)", "emergency"),
        ("encounter_type", "Outpatient admission", "outpatient"),
        ("encounter_type", "Emergency admission", "inpatient"),
        ("disposition", "Expired - place unknown", "died"),
        ("disposition", "Refused care, left AMA", "against_advice"),
        ("disposition", "Not expired", "other"),
        ("disposition", "02", "transfer"),
        ("disposition", "Discharged/transferred to home with home health", "home"),
        ("disposition", "Transferred to skilled nursing facility", "other"),
        ("disposition", "Hospice - home", "other"),
        ("disposition", "Short term hospital", "transfer"),
        ("disposition", "Discharged from hospital", "other"),
        ("disposition", "Transferred to another type of health care institution", "other"),
        ("disposition", "Left AMA", "against_advice"),
        ("disposition", "Expired at home", "died"),
        ("note_type", "Transthoracic Echocardiogram", "echo"),
        ("note_type", "H&P", "history_physical"),
        ("specialty", "Pediatric Cardiology", "cardiology"),
        ("specialty", "Cardiothoracic Surgery", "cardiac_surgery"),
        ("specialty", "Pediatric Pulmonology", "pulmonology"),
        ("specialty", "Endocrinology, Diabetes & Metabolism", "endocrinology"),
        ("specialty", "Heme/Onc", "hematology_oncology"),
        ("specialty", "OB/GYN", "obstetrics_gynecology"),
        ("specialty", "Pediatric Neurology", "neurology"),
        ("specialty", "General Pediatrics", "pediatrics"),
        ("specialty", "Anesthesiology", "other"),
        ("specialty", None, "unknown"),
    ],
)
def test_common_spellings(column, written, value):
    assert documented_value(column, written) == value
