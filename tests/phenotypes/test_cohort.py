import pyarrow as pa
import pytest

from cohortml.phenotypes.cohort import change_rows
from tests.cohorts import CHD


def cohort_of(patients, **changed):
    same = {"label": "asd", "basis": "model", "model_version": "v1", "definition_hash": CHD.digest}
    return pa.Table.from_pylist(
        [same | changed | {"patient_id": str(patient)} for patient in patients]
    )


@pytest.mark.parametrize(
    ("changed", "upgraded", "cause"),
    [
        ({}, False, "records"),
        ({}, True, "software"),
        ({"definition_hash": "earlier"}, True, "software"),
        ({"definition_hash": "earlier"}, False, "definition"),
        ({"model_version": "v0"}, True, "model"),
        ({"basis": "review"}, True, "review"),
    ],
)
def test_a_change_of_class_has_the_first_cause_that_could_explain_it(changed, upgraded, cause):
    before = cohort_of([1, 2], label="no_chd", **changed)
    rows = change_rows(CHD, before, cohort_of([2, 3]), upgraded).sort_by("patient_id")
    others = "definition" if "definition_hash" in changed else "records"
    assert rows["cause"].to_pylist() == [others, cause, others]
