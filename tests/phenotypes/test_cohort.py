import pyarrow as pa
import pytest

from cohortml.phenotypes.cohort import change_rows, share_lost
from tests.cohorts import CHD


def cohort_of(patients, definition=CHD.digest):
    same = {"label": "asd", "basis": "model", "model_version": "v1", "definition_hash": definition}
    return pa.Table.from_pylist([same | {"patient_id": str(patient)} for patient in patients])


@pytest.mark.parametrize(
    ("before", "now", "share"),
    [
        (cohort_of(range(400)), range(200), 0.5),
        (cohort_of(range(400)), range(400, 800), 1.0),
        (cohort_of(range(400)), range(30, 900), None),
        (cohort_of(range(30)), range(15), None),
        (cohort_of(range(400), "an earlier definition"), range(200), None),
    ],
)
def test_a_large_loss_of_records_is_noticed(before, now, share):
    assert share_lost(before, change_rows(CHD, before, cohort_of(now))) == share
