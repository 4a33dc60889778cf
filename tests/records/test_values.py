import pytest

from cohortml.records.values import SPELLINGS, documented_value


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
        ("note_type", "Transthoracic Echocardiogram", "echo"),
        ("note_type", "H&P", "history_physical"),
        ("specialty", "Pediatric Cardiology", "cardiology"),
        ("specialty", "Cardiothoracic Surgery", "cardiac_surgery"),
        ("specialty", None, "unknown"),
    ],
)
def test_common_spellings(column, written, value):
    assert documented_value(column, written) == value
