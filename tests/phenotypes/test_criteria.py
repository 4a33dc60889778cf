import re
import tomllib
from datetime import date, timedelta
from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cohortml.phenotypes.criteria import Criterion
from cohortml.phenotypes.criteria_words import candidates_in_words, rule_in_words
from cohortml.phenotypes.definition import Phenotype, load_phenotype, load_with_tests
from cohortml.phenotypes.definition_files import phenotype_files
from cohortml.phenotypes.sample_patients import SamplePatient
from cohortml.phenotypes.sample_runs import failed_tests, sample_answers
from cohortml.phenotypes.units import check_units
from cohortml.runtime.errors import SettingsError
from tests.reference.criteria import days_met

RECIPES = Path(__file__).parents[2] / "docs" / "recipes.md"
START = date(2020, 1, 1)
BASE = tomllib.loads(
    """
    name = "random"
    title = "Random"
    classes = ["yes", "no"]
    rule = [{ label = "no" }]

    [code_sets]
    wide = [{ system = "ICD10CM", codes = ["E08-E13"] }]
    narrow = [{ system = "ICD10CM", codes = ["E10*"] }]
    rare = [{ system = "ICD10CM", codes = ["O24*"] }]
    lab = [{ system = "LOINC", codes = ["4548-4"] }]
    drug = [{ names = ["metformin"] }]
    """
)
# An event's keys, the sets that it is in, its table, and how common it is.
KINDS = [
    ({"system": "ICD10CM", "code": "E11.9"}, ["wide"], "codes", 4),
    ({"system": "ICD10CM", "code": "E10.9"}, ["wide", "narrow"], "codes", 3),
    ({"system": "ICD10CM", "code": "O24.410"}, ["rare"], "codes", 0.4),
    ({"system": "ICD10CM", "code": "I10"}, [], "codes", 1),
    ({"system": "LOINC", "code": "4548-4", "value": 6.5, "unit": "%"}, ["lab"], "measurements", 2),
    ({"system": "LOINC", "code": "4548-4", "value": 5.0, "unit": "%"}, ["lab"], "measurements", 2),
    ({"system": "LOINC", "code": "4548-4", "value": 31, "unit": "mmol/mol"}, ["lab"], "measurements", 1),
    ({"name": "MetFORMIN HCl 500mg"}, ["drug"], "medications", 3),
]  # fmt: skip


def random_criterion(rng, depth):
    group = rng.choice(["codes", "any", "all"] if depth == 1 else ["any", "all"]) if depth else "codes"  # fmt: skip
    if group == "codes":
        criterion = {"codes": rng.choice(["wide", "narrow", "lab", "drug"])}
        if criterion["codes"] == "lab":
            criterion |= {rng.choice(["min_value", "max_value"]): 6.5, "unit": "%"}
    else:
        criterion = {group: [random_criterion(rng, depth - 1) for _ in range(rng.randint(1, 3))]}
    if group != "all" and rng.random() < 0.35:
        criterion |= {"at_least": rng.randint(2, 3), "days_apart": rng.choice([0, 1, 5])}
    if (group == "all" or "at_least" in criterion) and rng.random() < 0.6:
        criterion["within_days"] = rng.choice([10, 15, 25] + [0, 3] * (group == "all"))
    if rng.random() < 0.15:
        criterion["encounter_types"] = rng.sample(["inpatient", "outpatient", "emergency"], 2)
    if rng.random() < 0.15:
        criterion["none"] = [rng.choice([{"codes": "rare"}, {"codes": "drug", "at_least": 4}])]
    return criterion


def random_history(rng):
    return [
        keys
        | {
            "date": START + timedelta(days=rng.randrange(40)),
            "encounter_type": rng.choice(["inpatient", "outpatient", "emergency"]),
            "sets": sets,
            "table": table,
        }
        for keys, sets, table, _ in rng.choices(KINDS, [k[3] for k in KINDS], k=rng.randint(1, 22))
    ]


def as_sample(history):
    events = [{k: v for k, v in event.items() if k not in ("sets", "table")} for event in history]
    return SamplePatient(name="random", events=events, expect={})


def expected_answer(criterion, clause, period_start, history):
    def days(tables):
        counted = [event for event in history if event["table"] in tables]
        return [day for day in days_met(criterion, history, counted) if day >= period_start]

    ways = ["codes", "measurements", "medications"]
    if not days(ways):
        return (None,) * 4
    way = next(way for place, way in enumerate(ways) if days(ways[: place + 1]))
    label = "yes" if days_met(clause, history) else "no"
    return min(days(ways)), min(days_met(criterion, history)), way, label


# Each example is a Spark job over 150 patients, so there are few, and none is shrunk.
@settings(max_examples=4, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_spark_gives_the_candidates_and_index_dates_of_plain_python(spark, seed):
    rng = Random(seed)
    criterion, clause = random_criterion(rng, 2), random_criterion(rng, 1)
    period_start = START + timedelta(days=rng.choice([0, 15]))
    rule = [clause | {"label": "yes"}, {"label": "no"}]
    candidates = criterion | {"period_start": period_start}
    phenotype = Phenotype(**BASE | {"candidates": candidates, "rule": rule})
    histories = [random_history(rng) for _ in range(150)]
    answers = sample_answers(spark, phenotype, [as_sample(history) for history in histories])
    columns = "index_date", "first_date", "found_by", "rule_label"
    assert [tuple(map(answer.get, columns)) for answer in answers] == [
        expected_answer(criterion, clause, period_start, history) for history in histories
    ]


@pytest.mark.slow
def test_shipped_test_patients_pass_and_a_wrong_expectation_is_named(spark):
    wrong = SamplePatient(
        name="wrong",
        events=[{"date": START, "name": "Aspirin"}],
        expect={"index_date": START},
    )
    for phenotype, patients in map(load_with_tests, phenotype_files()):
        if patients:
            where = f"{phenotype.name}, tests.{len(patients)} (wrong)"
            assert failed_tests(spark, phenotype, [*patients, wrong]) == [
                f"{where}: candidate is false, and true was expected.",
                f"{where}: index_date is none, and 2020-01-01 was expected.",
            ]


@pytest.mark.slow
@pytest.mark.slow
def test_the_manuals_recipes_pass_their_test_patients(spark, tmp_path):
    (tmp_path / "phenotypes").mkdir()
    recipes = re.findall(r"```toml\n(.*?)```", RECIPES.read_text(), re.S)
    assert len(recipes) == 4
    for recipe in recipes:
        name = tomllib.loads(recipe)["name"]
        (tmp_path / "phenotypes" / f"{name}.toml").write_text(recipe)
        phenotype, patients = load_with_tests(name, tmp_path)
        assert patients and failed_tests(spark, phenotype, patients) == []


def defined(**candidates):
    return Phenotype(**BASE | {"candidates": candidates})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "say who is a candidate"),
        ({"none": [{"codes": "rare"}]}, "say who is a candidate"),
        ({"any": [{"codes": "wide"}, {"codes": "narow"}]}, "candidates.any.1.codes: no code set 'narow': did you mean 'narrow'"),
        ({"any": [{"mentions": ["t1"]}]}, r"candidates.any.0.mentions: no concept 't1'"),
        ({"any": [{"codes": "wide", "atleast": 2}]}, "did you mean 'at_least'"),
        ({"any": [{"at_least": 2}]}, "say what is counted"),
        ({"any": [{"none": [{"codes": "rare"}]}]}, "each criterion needs one of"),
        ({"codes": "wide", "any": [{"codes": "lab"}]}, "cannot stand together"),
        ({"codes": "wide", "days_apart": 30}, "needs `at_least`"),
        ({"codes": "wide", "at_least": 3, "days_apart": 30, "within_days": 59}, "must be 60 or more"),
        ({"all": [{"codes": "wide"}], "at_least": 2}, "cannot be counted"),
        ({"codes": "wide", "encounter_types": ["in-patient"]}, "did you mean 'inpatient'"),
        ({"codes": "lab", "unit": "%"}, "needs `min_value`"),
        ({"codes": "lab", "min_value": 7, "max_value": 4}, "is above"),
        ({"codes": "wide", "min_age": 65, "max_age": 18}, "`min_age` is past `max_age`"),
        ({"codes": "wide", "where": {"sex": "F"}}, "did you mean 'female'"),
    ],
)  # fmt: skip
def test_a_wrong_criterion_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        defined(**keys)


def test_without_levels_each_class_is_asked_for_in_turn():
    three = Phenotype(**BASE | {"classes": ["a", "b", "no"], "candidates": {"codes": "wide"}})
    assert [(level.positive, level.negative) for level in three.levels] == [
        (("a",), ("b", "no")),
        (("b",), ("no",)),
    ]


def test_a_result_in_another_unit_is_named_and_an_open_limit_refused():
    results = [("lab", "Percent", 5), ("lab", "mmol/mol", 2), ("lab", "Jane Doe", 1)]
    (sentence,) = check_units(defined(codes="lab", min_value=6.5, unit="%"), results)
    assert "not compared, being in another unit (other: 1, mmol/mol: 2)" in sentence
    assert check_units(defined(codes="lab", min_value=6.5), results[:1]) == []
    with pytest.raises(SettingsError, match="candidates: the results in lab come in several units"):
        check_units(defined(codes="lab", min_value=6.5), results)


@pytest.mark.parametrize("unit", ["mL/min/{1.73_m2}", "mm[Hg]", "kg/m2", "10*3/uL", "120/80"])
def test_a_unit_is_named_as_written_and_a_value_is_not(unit):
    (sentence,) = check_units(defined(codes="lab", min_value=1, unit="%"), [("lab", unit, 1)])
    assert (unit in sentence) == (unit != "120/80")


def test_a_note_that_needs_a_code_beside_it_finds_no_uncoded_case():
    code, note = {"codes": "wide"}, {"mentions": ["t1"]}
    assert Criterion(any=[code, note]).can_be_met_by("mentions")
    assert not Criterion(any=[code, {"all": [code, note]}]).can_be_met_by("mentions")
    assert not Criterion(all=[code, note]).can_be_met_by("codes")


def test_criteria_are_stated_in_words():
    phenotype = defined(
        any=[
            {"codes": "wide", "encounter_types": ["inpatient"]},
            {"codes": "wide", "at_least": 2, "days_apart": 30, "within_days": 730},
            {"all": [{"codes": "lab", "min_value": 6.5, "unit": "%"}, {"codes": "drug"}], "within_days": 365},
        ],
        none=[{"codes": "rare"}],
        where={"county": ["Fulton", "DeKalb"]},
        min_age=18,
    )  # fmt: skip
    assert candidates_in_words(phenotype) == (
        "Candidates were patients with a code from wide at an inpatient encounter, a code from wide "
        "on at least 2 days that are 30 or more days apart within 730 days, or (a result from lab "
        "of 6.5% or more and a medication from drug, within 365 days), at age 18 or over. The "
        "first day on which they qualified gave each patient's index date and site. At that date, "
        "their county was Fulton or DeKalb. Patients who ever had a code from rare were excluded."
    )
    assert rule_in_words(load_phenotype("chd-asd")) == (
        "The code-only rule gave asd for a code from asd; otherwise other_chd for a code from "
        "other_chd; otherwise no_chd."
    )
