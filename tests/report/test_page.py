import re
from html import unescape

import pytest

from cohortml.report.page import render
from tests.browser import visit
from tests.published import make_patients, make_project, release_of, results_of, with_values

HOSTILE = "</td></svg><img src=x.png onerror=alert(1)><script>alert(2)</script>{{7*7}}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("project"), 'outcomes = ["mortality"]')


@pytest.fixture(scope="module")
def tables():
    patients = make_patients(600, sites={"east": 0.5, HOSTILE: 0.5}, years=(2014, 2016, 2023))
    tables = results_of(patients)
    tables["drift"] = [
        {
            "name": "chd-asd",
            "signal": "volume",
            "site": HOSTILE,
            "alarm": True,
            "detail": HOSTILE,
            "value": 1,
        }
    ]
    trial = {"phenotype": "chd-asd", "model": "default", "classes": 2}
    figures = {"f1_train": 0.9, "f1_train_sd": 0.1, "f1_test": 0.6, "f1_test_sd": 0.1}
    tables["portability_report"] = [
        trial
        | figures
        | {"reference": "codes", "class_names": "asd / no_chd", "is_average": True}
        | {"train_site_count": 1, "train_per_class": 90, "test_per_class": 45}
        | {"f1_home": 0.88, "baseline": 0.5, "p_value": 0.2}
    ]
    tables["portability_verdict"] = [trial | {"travels": "no", "verdict": "It fails elsewhere."}]
    tables["portability_ngrams"] = [
        trial | {"kind": kind, "marks": HOSTILE, "rank": 1, "ngram": ngram, "patients": 40}
        for kind, ngram in (("shared", "left to right"), ("site", "dr jones"))
    ]
    return tables


def words(project, tables):
    body = render(project, tables).partition("</style>")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", "", body)).split())


@pytest.mark.slow
@pytest.mark.parametrize("released", [False, True])
def test_in_a_browser_nothing_loads_or_runs_and_names_stay_text(
    project, tables, tmp_path, released
):
    path = tmp_path / "report.html"
    path.write_text(render(project, release_of(tables) if released else tables), encoding="utf-8")
    with visit(path, width=400) as seen:
        assert seen.requests == seen.problems == []
        assert seen.page.locator("script, img").count() == 0
        assert seen.page.get_by_role("rowheader", name=HOSTILE).count() == 3
        assert seen.page.get_by_role("img").count() == 6
        assert seen.page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_methods_say_which_charts_agreement_leaves_out(project, tables):
    row = {"phenotype": "chd-asd", "charts": 15, "agreement": 1.0, "kappa": 1.0}
    said = words(project, tables | {"review_agreement": [row]})
    assert "read again for differing from the model, 15 charts were read by two" in said


def test_the_headline_is_the_corrected_count(project, tables):
    whole = tables["case_counts"][0]
    assert (
        f"Of 600 patients with a qualifying code, an estimated {whole['corrected']:.0f} truly "
        f"belong to the class asd (95% confidence interval {whole['corrected_low']:.0f}–"
        f"{whole['corrected_high']:.0f}). Billing codes alone would count {whole['coded']}."
    ) in words(project, tables)


def test_a_run_is_marked_internal_and_a_release_is_not(project, tables):
    internal, released = words(project, tables), words(project, release_of(tables))
    assert internal.startswith("Internal.") and released.startswith("For release.")
    assert "It fails elsewhere." in internal and "It does not generalise" in released
    assert "dr jones" in internal and "dr jones" not in released
    assert "left to right" in released


def test_the_caveats_and_code_lists_are_there(project, tables):
    text = words(project, tables)
    for needed in (
        "Cases that were never coded",
        "there is no denominator",
        "1 October 2015: ICD-10-CM replaced",
        "1 October 2022: Q21.11, Q21.12 came into use",
        "except 745.5, 746.86",
        "agreement with codes, not accuracy",
        "Drift alarm.",
    ):
        assert needed in text
    assert "prevalence" not in text.lower()


def test_labels_from_codes_give_agreement_and_never_accuracy(project, tables):
    rows = [row | {"reference": "codes"} for row in tables["ppv_report"] if row["is_current"]]
    text = words(project, tables | {"ppv_report": rows})
    assert "This is not accuracy." in text
    assert "Accuracy against" not in text and "PPV of the model" not in text


def test_cases_that_results_can_find_are_not_said_to_need_a_code(tmp_path, tables):
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes/chd-asd.toml").write_text(
        'extends = "chd-asd"\n'
        'code_sets.shunt = [{ system = "LOCAL", codes = ["QPQS"] }]\n'
        'candidates.any = [{ codes = "atrial_septum" }, { codes = "shunt", min_value = 1.5 }]\n'
    )
    text = words(make_project(tmp_path), tables)
    assert "who meet the criteria are in sight" in text and "never coded" not in text


@pytest.mark.parametrize(
    "narrower", ["at_least = 2", 'none = [{ codes = "atrial_septum" }]', 'where.sex = ["female"]']
)
def test_a_narrower_cohort_is_not_said_to_be_everyone_with_a_code(tmp_path, tables, narrower):
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes/chd-asd.toml").write_text(f'extends = "chd-asd"\ncandidates.{narrower}')
    text = words(make_project(tmp_path), tables)
    assert "Of 600 patients who met the criteria" in text
    assert "with a qualifying code" not in text and "of coded cases" not in text


def test_a_retrospective_risk_is_called_so(project, tables):
    row = {"outcome": "mortality", "experiment": "standard", "model": "default", "auroc": 0.912}
    row |= {"is_current": True, "view_name": "codes", "retrospective": True}
    text = words(project, tables | {"outcome_report": [row]})
    assert "Codes retrospective" in text and "0.91" in text


@pytest.mark.parametrize("size", [1, 40])
def test_day_one_has_no_model_and_is_not_validated(project, size):
    tables = results_of(make_patients(size, sampled=0, model=False), model=False)
    text = words(project, tables)
    assert "Not validated." in text and "There is no model," in text
    assert "Corrected" not in text and "None" not in text
    assert ("too few candidates" in words(project, release_of(tables))) == (size == 1)


def test_a_sample_too_small_to_correct_by_says_so(project):
    text = words(
        project, results_of(with_values(make_patients(40), sampled=[True] * 3 + [False] * 37))
    )
    assert "No corrected count. Too few sampled charts" in text and "Quote the" not in text


def test_undecided_charts_are_accounted_for(project, tables):
    rows = [row | {"undecided": 1, "outside_frame": 20} for row in tables["case_counts"]]
    assert (
        "allows for 1 sampled chart without a decision, whose case share may be 15 points from "
        "what their scores suggest, and for 20 candidates whom no sample"
    ) in words(project, tables | {"case_counts": rows})


def test_a_run_without_results_still_has_a_page(project, tables):
    empty = {name: [] for name in tables} | {"runs": tables["runs"]}
    assert "There are no candidates" in words(project, empty)
    assert "too few candidates" in words(project, release_of(empty))


@pytest.mark.parametrize("sampled", [0, 0.3])
def test_rates_are_named_for_what_they_are(project, sampled):
    years = range(2016, 2024)
    given = [
        {"year": year, "kind": kind, "persons": 9e4, "age_group": band, "sex": sex}
        for year in years
        for kind, band in (("population", "<1"), ("population", "1-10"), ("live_births", None))
        for sex in ("female", "male")
    ]
    tables = results_of(make_patients(900, sampled=sampled, years=years), denominators=given)
    for text in (words(project, tables), words(project, release_of(tables))):
        for measure in ("Incidence", "Period prevalence", "Birth prevalence"):
            assert measure in text and (f"{measure} by the code rule" in text) == (not sampled)
        assert "annual percent change in the age-standardised rate" in text
        assert "unfinished birth year" in text and "Rate ratio" in text
        assert "no denominator" not in text and "None" not in text.replace("None was", "")


def test_a_top_up_is_asked_for_when_it_is_due(project, tables):
    rows = [row | {"reviewed": 100, "outside_frame": 100} for row in tables["case_counts"]]
    assert "review draw chd-asd -n 20" in words(project, tables | {"case_counts": rows})
    assert "top-up" not in words(project, tables)
