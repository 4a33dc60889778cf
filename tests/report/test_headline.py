from cohortml.report.findings import Findings
from cohortml.report.headline import summarise
from tests.cohorts import CHD
from tests.published import make_patients, results_of, with_values


def summary(patients, **options):
    tables = results_of(patients, **options)
    return summarise(Findings(CHD, tables), redact_up_to=10), tables


def cells(text, label):
    (line,) = (line for line in text.splitlines() if line.startswith(f"| {label} "))
    return [cell.strip() for cell in line.strip("|").split("|")]


def test_the_codes_stand_beside_the_model():
    text, tables = summary(make_patients(503))
    assert text.startswith("chd-asd: 503 candidates")
    assert cells(text, "Class")[-2:] == ["PPV of codes", "PPV of model"]
    whole = tables["case_counts"][0]
    assert cells(text, "asd")[1:3] == [str(whole["coded"]), str(whole["classified"])]


def test_one_small_count_has_its_column_rounded():
    rule = ["asd"] * 201 + ["no_chd"] * 3
    patients = with_values(make_patients(204, sampled=0), rule_label=rule, model_label=rule)
    text, _ = summary(patients, model=False)
    assert cells(text, "no_chd") == ["no_chd", "<13"]
    assert cells(text, "asd") == ["asd", "180–205"]
    assert "Not validated" in text


def test_the_rest_of_the_table_does_not_give_a_small_count_away():
    def printed(small):
        rule = ["asd"] * (519 - small) + ["other_chd"] * 118 + ["no_chd"] * small
        return summary(with_values(make_patients(637), rule_label=rule))[0]

    texts = [printed(small) for small in (1, 2, 10)]
    assert all(text.startswith("chd-asd: 635 candidates") for text in texts)
    for label, shown in {"asd": "505–520", "other_chd": "120", "no_chd": "<13"}.items():
        assert {cells(text, label)[1] for text in texts} == {shown}


def test_the_owners_terminal_has_exact_counts():
    rule = ["asd"] * 201 + ["no_chd"] * 3
    tables = results_of(with_values(make_patients(204), rule_label=rule))
    assert cells(summarise(Findings(CHD, tables), redact_up_to=0), "no_chd")[1] == "3"
