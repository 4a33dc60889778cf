import numpy as np
import pytest
from statsmodels.stats.rates import confint_poisson

from cohortml.disclosure.accuracy import ppv_report
from cohortml.disclosure.rates import FEW_FOR_RATE, FEW_FOR_TREND, rates
from cohortml.disclosure.release import RELEASED
from cohortml.disclosure.rounding import Rounding
from cohortml.estimation.intervals import Z
from cohortml.phenotypes.definition import load_phenotype
from cohortml.report.page import render
from cohortml.report.results import first, where
from cohortml.warehouse.schema import declared_tables
from tests.published import make_patients, make_project, release_of, results_of, with_values

WHOLE = {"label": "asd", "stratifier": "all", "year": None}
BIRTHS = [{"year": year, "kind": "population", "persons": 20_001} for year in (2018, 2019)]


@pytest.fixture(scope="module")
def tables():
    return results_of(make_patients(900, signal=1.5), denominators=BIRTHS)


@pytest.fixture(scope="module")
def release(tables):
    return release_of(tables)


def test_every_released_count_is_a_multiple_of_five_above_the_threshold(tables):
    in_patients = {"corrected", "corrected_low", "corrected_high", "denominator"}
    counts = {
        row[column.name]
        for name, rows in release_of(tables, redact_up_to=20).items()
        if name != "revisions"
        for column in declared_tables()[name].columns
        if column.name in RELEASED[name]["derived"] and column.name != "point"
        if column.type == "integer" or column.name in in_patients
        for row in rows
    } - {None, 0}
    assert len(counts) > 30
    assert all(count % 5 == 0 and count > 20 for count in counts)


def test_no_derived_figure_is_the_exact_one(tables):
    """Each column of every source table is given a value that no rounding would leave."""
    marked = {
        name: [
            {
                column: value + 1e-9 if type(value) is float else value
                for column, value in row.items()
            }
            | {"reason": "7 charts", "added_later": 7}
            for row in rows
        ]
        for name, rows in tables.items()
    }
    values = [v for rows in release_of(marked).values() for row in rows for v in row.values()]
    assert all(value == round(value, 2) for value in values if isinstance(value, float))
    assert "7 charts" not in values


def test_only_listed_columns_leave_and_none_names_a_patient(release):
    for name, rows in release.items():
        listed = ["run_id", *RELEASED[name]["copied"], *RELEASED[name]["derived"]]
        assert all(list(row) == listed for row in rows)
        assert name == "revisions" or "patient_id" not in declared_tables()[name].arrow_schema.names


def test_a_count_is_the_same_in_every_table(release):
    whole = first(release["case_counts"], **WHOLE)
    assert whole["candidates"] == first(release["attrition"], step="Candidates")["patients"]
    for row in where(release["case_counts"], label="asd", stratifier="site", year=None):
        same = first(release["cohort_characteristics"], compared_by="all", level=row["stratum"])
        assert same["n"] == row["candidates"]
        assert same["percent"] == round(100 * same["n"] / whole["candidates"], 1)


def test_shares_and_rates_follow_from_the_released_counts(release):
    row = first(release["ppv_report"], model="default", label="asd", stratifier="all")
    assert row["ppv"] == round(row["tp"] / (row["tp"] + row["fp"]), 2)
    assert row["sensitivity"] == round(row["tp"] / (row["tp"] + row["fn"]), 2)
    whole = first(release["case_counts"], **WHOLE)
    assert whole["rate"] == float(f"{10_000 * whole['corrected'] / whole['denominator']:.3g}")


def test_a_released_count_stays_useful_and_honest(tables, release):
    exact, shown = (first(source["case_counts"], **WHOLE) for source in (tables, release))
    assert abs(shown["corrected"] - exact["corrected"]) < 5
    assert 0 <= exact["corrected_low"] - shown["corrected_low"] + 0.5 < 15
    assert 0 <= shown["corrected_high"] - exact["corrected_high"] + 0.5 < 15


def test_the_limits_hold_the_count_when_the_candidates_are_rounded_down_below_it():
    patients = make_patients(153, sampled=1)
    tables = results_of(with_values(patients, **dict.fromkeys(("truth", "label"), ["asd"] * 153)))
    assert first(tables["case_counts"], **WHOLE)["corrected"] == pytest.approx(153)
    shown = [first(release_of(tables, seed)["case_counts"], **WHOLE) for seed in range(6)]
    assert {row["candidates"] for row in shown} == {150, 155}
    assert all(row["corrected_low"] <= 153 <= row["corrected_high"] for row in shown)


def test_a_small_site_is_not_even_named():
    patients = make_patients(200)
    tables = results_of(with_values(patients, site=["Tiny clinic"] * 3 + ["east"] * 197))
    tables["drift"] = [
        {"name": "chd-asd", "signal": "volume", "site": site, "alarm": False, "value": value}
        for site, value in [("Tiny clinic", 0), ("east", 0), ("east", None)]
    ]
    release = release_of(tables)
    assert "Tiny clinic" not in repr(release)
    assert [row["site"] for row in release["drift"]] == ["east"]


def test_a_census_gives_no_interval_that_narrows_the_count():
    tables = results_of(make_patients(300, sampled=1))
    exact = first(tables["case_counts"], **WHOLE)
    assert exact["corrected_low"] == exact["corrected_high"] == exact["confirmed"]
    shown = first(release_of(tables)["case_counts"], **WHOLE)
    assert shown["corrected"] == shown["confirmed"]
    assert shown["corrected_low"] + 5 == shown["corrected"] == shown["corrected_high"] - 5


@pytest.mark.parametrize("cases", [3, 97])
def test_a_weighted_count_does_not_give_away_the_charts_behind_it(cases):
    patients = with_values(
        make_patients(3000, model=False),
        truth=["asd"] * cases + ["no_chd"] * (3000 - cases),
        sampled=np.arange(3000) < 100,
        rule_label=["asd"] * 3000,
        model_label=["asd"] * 3000,
        probabilities=[[1.0, 0.0, 0.0]] * 3000,
    )
    tables = results_of(patients, model=False)
    assert first(tables["case_counts"], **WHOLE)["corrected"] == pytest.approx(30 * cases)
    assert first(release_of(tables)["case_counts"], **WHOLE)["corrected"] is None


def test_a_curve_keeps_only_steps_of_many_patients(tables, release):
    whole = first(tables["ppv_report"], model="default", label="asd", stratifier="all")
    points = where(release["model_curves"], label="asd", curve="roc")
    points.sort(key=lambda point: point["point"])
    passed = [
        point["y"] * (whole["tp"] + whole["fn"]) + point["x"] * (whole["tn"] + whole["fp"])
        for point in points
    ]
    assert len(points) >= 3
    assert np.diff([0, *passed, whole["n"]]).min() > 10


def test_p_values_and_few_disagreements_stay_behind(tables):
    agreement = {"phenotype": "chd-asd", "charts": 60, "kappa": 0.5}
    few, many = (
        release_of(tables | {"review_agreement": [agreement | {"agreement": share}]})
        for share in (57 / 60, 40 / 60)
    )
    assert "p_value" not in few["cohort_characteristics"][0]
    assert few["review_agreement"][0]["agreement"] is None
    assert many["review_agreement"][0]["agreement"] == 0.67


def test_an_outcome_with_few_events_is_left_out(tables):
    figures = dict.fromkeys(RELEASED["outcome_report"]["derived"], 0.81234) | {"n": 500}
    rows = [figures | {"outcome": str(events), "events": events} for events in (4, 80, 496)]
    (row,) = release_of(tables | {"outcome_report": rows})["outcome_report"]
    assert (row["outcome"], row["auroc"]) == ("80", 0.81)


def test_a_stratified_sample_keeps_its_weights():
    patients = make_patients(3000, signal=1.5)
    inclusion = np.where(np.array(patients["model_label"]) == "asd", 0.6, 0.12)
    sampled = np.random.default_rng(0).random(3000) < inclusion
    tables = results_of(with_values(patients, sampled=sampled), inclusion=inclusion)
    exact, shown = (
        first(source["ppv_report"], model="default", label="asd", stratifier="all")
        for source in (tables, release_of(tables))
    )
    assert shown["sensitivity"] == pytest.approx(exact["sensitivity"], abs=0.02)
    assert shown["tp"] / (shown["tp"] + shown["fn"]) > shown["sensitivity_high"]
    assert shown["sensitivity_low"] <= exact["sensitivity_low"]


@pytest.mark.parametrize(("reference", "basis"), [("review", "sample"), ("codes", "labels")])
def test_curves_and_matrices_say_what_they_are_judged_against(reference, basis):
    release = release_of(results_of(make_patients(300), reference=reference))
    for table in ("confusion_matrix", "model_curves"):
        assert {(row["reference"], row["basis"]) for row in release[table]} == {(reference, basis)}


def test_kappa_leaves_without_counting_the_disagreements(tables):
    def released(different):
        row = {"phenotype": "chd-asd", "charts": 100, "agreement": 1 - different / 100}
        row["kappa"] = 1 - different / 50
        (shown,) = release_of(tables | {"review_agreement": [row]})["review_agreement"]
        assert shown["kappa_least"] <= row["kappa"] <= shown["kappa_most"]
        return shown["kappa"]

    assert {released(different) for different in range(8)} == {0.93}


def test_the_middle_of_a_wide_range_is_not_released_as_kappa(tables):
    row = {"phenotype": "chd-asd", "charts": 15, "agreement": 1.0, "kappa": 1.0}
    (shown,) = release_of(tables | {"review_agreement": [row]})["review_agreement"]
    assert (shown["kappa"], shown["kappa_most"]) == (None, 1)


@pytest.fixture(scope="module")
def annual():
    """As in an ordinary annual report: many years, and few charts in each."""
    years = range(2015, 2025)
    persons = [{"year": year, "kind": "population", "persons": 500_000} for year in years]
    patients = make_patients(2200, sampled=0.06, years=years, signal=6)
    return results_of(patients, denominators=persons)


def test_yearly_counts_and_the_headline_accuracy_survive_few_charts(annual):
    release = release_of(annual)
    yearly = where(release["case_counts"], label="asd", stratifier="all")
    assert len(yearly) == 11 and all(row["corrected"] and row["standard_error"] for row in yearly)
    row = first(release["ppv_report"], model="default", label="asd", stratifier="all")
    assert (row["fp"], row["smoothed"]) == (None, "ppv sensitivity")
    assert row["ppv_low"] <= row["ppv"] <= row["ppv_high"] < row["ppv_low"] + 0.25
    trend = first(release["trends"], label="asd", measure="incidence")
    assert trend["annual_percent_change_low"] < 0 < trend["annual_percent_change_high"]


def test_a_released_rate_follows_from_its_rounded_count_alone(annual):
    figures = {}
    for count in range(8, 40):
        ratio = {"ratio_to": "west", "rate_ratio": count / 100}
        ratio["rate_ratio_high"] = count / 100 * np.exp(Z * (1 / count + 1 / 100) ** 0.5)
        rows = [coded_rate(annual, count, "east") | ratio, coded_rate(annual, 100, "west")]
        shown, _ = rates({"rates": rows, "case_counts": []}, Rounding(10, b"key"))
        figures.setdefault(shown["coded"], set()).add(
            tuple(shown[name] for name in RELEASED["rates"]["derived"])
        )
        if (shown["coded"] or 0) >= 25:
            assert shown["rate"] == shown["coded"] / 50 == pytest.approx(count / 50, rel=0.2)
            assert shown["rate_ratio_low"] < count / 100 < shown["rate_ratio_high"]
        elif shown["coded"]:
            assert (shown["rate"], shown["reason"]) == (None, FEW_FOR_RATE)
    assert {None, 15, 20, 25} < figures.keys()
    assert {len(found) for found in figures.values()} == {1}


def coded_rate(annual, count, site):
    exact = np.array([count, *confint_poisson(count, 1, "exact-c")]) / 50
    row = first(annual["rates"], label="asd", measure="incidence") | {"coded": count}
    row |= {"reference": "codes", "stratifier": "site", "stratum": site}
    return row | dict(zip(("rate", "rate_low", "rate_high"), exact, strict=True))


def test_rounding_does_not_pass_for_an_effect_of_age(annual):
    for count in range(30, 60):
        row = coded_rate(annual, count, "east")
        row |= {f"standardised{end}": 1.03 * row[f"rate{end}"] for end in ("", "_low", "_high")}
        (shown,) = rates({"rates": [row], "case_counts": []}, Rounding(10, b"key"))
        assert shown["standardised"] == shown["rate"]


def test_a_trend_that_is_withheld_says_why(annual, tmp_path):
    few = [row | {"corrected": row["corrected"] and 12} for row in annual["rates"]]
    release = release_of(annual | {"rates": few})
    shown = where(release["trends"], label="asd")
    assert first(shown, measure="incidence")["p_value"] is not None
    prevalence = first(shown, measure="period_prevalence")
    assert (prevalence["p_value"], prevalence["reason"]) == (None, FEW_FOR_TREND)
    assert FEW_FOR_TREND in render(make_project(tmp_path), release)


def test_a_few_missed_cases_leave_a_sensitivity_that_does_not_count_them(annual):
    def released(missed):
        own = {"tp": 200, "fn": missed, "sensitivity": 200 / (200 + missed)}
        own |= {"sensitivity_low": 0.91, "sensitivity_high": 0.999}
        smoothed = [row | own for row in annual["smoothed_accuracy"]]
        rows = ppv_report(annual | {"smoothed_accuracy": smoothed}, Rounding(10, b"key"))
        row = first(list(rows), model="default", label="asd", stratifier="all")
        return row["sensitivity"], row["sensitivity_low"], row["sensitivity_high"]

    assert {released(missed) for missed in range(1, 8)} == {(0.98, 0.9, 1)}
    assert {released(missed) for missed in range(8, 11)} == {(0.95, 0.9, 1)}


@pytest.mark.parametrize("size", [500, 700, 900, 1100])
def test_a_rule_that_calls_everyone_a_case_misses_exactly_nobody(size):
    tables = results_of(with_values(make_patients(size), rule_label=["asd"] * size))
    row = first(tables["smoothed_accuracy"], label="asd", classified_by="rule_label")
    assert (row["fn"], row["sensitivity"], row["sensitivity_high"]) == (0, 1, 1)


def test_the_number_of_patients_has_no_percentage(release):
    rows = where(release["cohort_characteristics"], variable="patients")
    assert {row["percent"] for row in rows} == {None}


def test_a_limit_is_never_rounded_up_past_one(annual):
    own = {"fn": 0.0, "sensitivity": 1.0, "sensitivity_high": np.nextafter(1, 2)}
    smoothed = [row | own for row in annual["smoothed_accuracy"]]
    rows = ppv_report(annual | {"smoothed_accuracy": smoothed}, Rounding(10, b"key"))
    row = first(list(rows), model="default", label="asd", stratifier="all")
    assert row["sensitivity_high"] == 1 and row["f1_high"] <= 1


def test_a_class_without_a_case_does_not_cost_the_others_their_figures(annual):
    empty = first(annual["case_counts"], **WHOLE | {"label": "other_chd"}) | {"corrected": 0.0}
    release = release_of(annual | {"case_counts": [empty, first(annual["case_counts"], **WHOLE)]})
    assert first(release["ppv_report"], model="default", label="asd", stratifier="all")["ppv"]


def test_cells_do_not_add_up_to_a_weighted_count_of_charts():
    def yearly(cases):
        truth = (["asd"] * cases + ["no_chd"] * (100 - cases)) * 30
        same = {"rule_label": "asd", "model_label": "asd", "probabilities": [1.0, 0.0, 0.0]}
        same = {name: [value] * 3000 for name, value in same.items()}
        patients = with_values(
            make_patients(3000), truth=truth, sampled=np.arange(3000) < 100, **same
        )
        rows = where(
            release_of(results_of(patients, model=False))["case_counts"],
            label="asd",
            stratifier="all",
        )
        return [row["corrected"] for row in sorted(rows, key=lambda row: row["year"] or 0)]

    assert yearly(3) == [None] * 3
    whole, *years = yearly(42)
    assert abs(sum(years) - whole) <= 10 < abs(sum(years) - 42 * 30)


def test_the_released_definition_is_the_same_in_another_project(release, tmp_path):
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes/chd-asd.toml").write_text(release["definitions"][0]["definition"])
    assert (
        load_phenotype("chd-asd", tmp_path).digest == release["definitions"][0]["definition_hash"]
    )


def test_many_years_of_a_few_prevalent_patients_are_no_large_count(annual):
    keys = {"label": "asd", "measure": "period_prevalence", "first_year": 2015, "last_year": 2024}
    row = first(annual["rates"], **keys)
    few = row | {"stratifier": "site", "stratum": "Tiny clinic", "candidates": 30}
    (shown,) = release_of(annual | {"rates": [row | {"coded": 30, "corrected": 30}, few]})["rates"]
    assert (shown["coded"], shown["corrected"], shown["rate"]) == (None, None, None)


@pytest.mark.parametrize(("moved", "is_listed"), [(5, False), (-5, False), (10, True)])
def test_one_step_of_rounding_is_no_revision(tables, release, moved, is_listed):
    before = [
        row | {"release_name": "earlier", "coded": row["coded"] + moved}
        for row in where(release["case_counts"], stratifier="all")
        if row["year"] and row["coded"]
    ]
    assert before
    assert bool(release_of(tables | {"last_release": before})["revisions"]) == is_listed
