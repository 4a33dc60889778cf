import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from cohortml.estimation.characteristics import characteristic_rows
from tests.cohorts import CHD, gather, labels_of, make_cohort


def table_one(cohort, store, labels):
    rows = characteristic_rows(CHD, cohort, gather(cohort, store, labels).labels).to_pylist()
    return {(r["compared_by"], r["group_name"], r["variable"], r["level"]): r for r in rows}


def test_the_published_table_is_reproduced_from_its_counts(tmp_path):
    # Table 1 of "Machine Learning and Natural Language Processing to Improve Classification of
    # Atrial Septal Defects in Electronic Health Records": a reviewed sample beside a registry.
    races = ["white", "black", "other", "unknown"]
    published = {
        "sex": np.repeat(["male", "female"] * 2, [279, 318, 1633, 1623]),
        "race": np.repeat(races * 2, [349, 190, 27, 31, 1934, 1055, 172, 95]),
        "truth": np.repeat(["asd", "no_chd", "other_chd"] * 2, [110, 324, 163, 322, 33, 2901]),
        "isolated": np.repeat([True, False] * 2, [365, 232, 340, 2916]),
    }
    cohort = pa.table(make_cohort(3853).to_pydict() | published)
    labels = labels_of(cohort, range(597)) + labels_of(cohort, range(597, 3853), origin="registry")
    rows = table_one(cohort, tmp_path, labels)

    def sample(variable, level):
        return rows["origin", "random", variable, level]

    assert round(sample("sex", "male")["p_value"], 2) == 0.12
    assert round(sample("race", "black")["p_value"], 2) == 0.03
    assert round(sample("chd", "true")["percent"], 1) == 45.7
    assert round(sample("isolated_code_correct", "true")["percent"], 1) == 30.1
    ages = np.asarray(cohort["age"])
    assert sample("age", "all")["sd"] == pytest.approx(ages[:597].std(ddof=1))
    assert sample("age", "all")["p_value"] == pytest.approx(
        stats.ranksums(ages[:597], ages[597:])[1]
    )


@pytest.mark.parametrize("size", [0, 1, 30])
def test_unknown_ages_and_no_labels_leave_the_rest(tmp_path, size):
    cohort = make_cohort(30)[:size].drop_columns("age")
    rows = table_one(cohort.append_column("age", pa.nulls(size, pa.float64())), tmp_path, [])
    assert rows["all", "all", "patients", "all"]["n"] == size
    assert not [key for key in rows if key[0] == "origin" or key[2] == "age"]
