from cohortml.disclosure.rounding import Rounding
from cohortml.report.findings import Findings
from cohortml.report.headline import summarise
from tests.cohorts import CHD
from tests.published import make_patients, results_of, with_values


def summary(patients, **options):
    tables = results_of(patients, **options)
    return summarise(Findings(CHD, tables), Rounding(10, b"key")), tables


def cells(text, label):
    (line,) = (line for line in text.splitlines() if line.startswith(f"| {label} "))
    return [cell.strip() for cell in line.strip("|").split("|")]


def test_the_codes_stand_beside_the_model():
    text, tables = summary(make_patients(503))
    assert text.startswith("chd-asd: 503 candidates")
    assert cells(text, "Class")[-2:] == ["PPV of codes", "PPV of model"]
    whole = tables["case_counts"][0]
    assert cells(text, "asd")[1:3] == [str(whole["coded"]), str(whole["classified"])]


def test_one_small_count_has_the_others_rounded():
    rule = ["asd"] * 200 + ["no_chd"] * 3
    patients = with_values(make_patients(203, sampled=0), rule_label=rule, model_label=rule)
    text, _ = summary(patients, model=False)
    assert cells(text, "no_chd") == ["no_chd", "<15"]
    assert "203" not in text and "Not validated" in text
