from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import cohen_kappa_score

from cohortml.review.agreement import measure_agreement
from tests.cohorts import gather, labels_of, make_cohort
from tests.review.desk import Desk

COHORT = make_cohort(1000)


def weights(store, supplied):
    return gather(COHORT, store, supplied).labels["weight"].to_pylist()


def test_simple_samples_pool_to_one_weight_even_when_they_overlap(tmp_path):
    first = labels_of(COHORT, range(30), sample_id="a")
    second = labels_of(COHORT, range(25, 100), sample_id="b")
    assert weights(tmp_path, first + second) == pytest.approx([10] * 100)


@pytest.mark.parametrize("sample_ids", [("a", "a"), ("east", "west")])
def test_stated_probabilities_are_inverted_whether_given_whole_or_in_parts(tmp_path, sample_ids):
    dense = labels_of(COHORT, range(100), inclusion_probability=0.2, sample_id=sample_ids[0])
    thin = labels_of(COHORT, range(500, 510), inclusion_probability=0.02, sample_id=sample_ids[1])
    assert weights(tmp_path, dense + thin) == pytest.approx([5] * 100 + [50] * 10)


def test_two_samples_of_the_whole_cohort_share_it(tmp_path):
    first = labels_of(COHORT, range(50), inclusion_probability=0.05, sample_id="a")
    second = labels_of(COHORT, range(50, 100), inclusion_probability=0.05, sample_id="b")
    assert weights(tmp_path, first + second) == pytest.approx([10] * 100)


def at_sites(sites):
    return pa.table(COHORT.to_pydict() | {"site": sites})


@pytest.mark.parametrize("sites", [["a"] * 800 + ["b"] * 200, ["a"] * 1000])
def test_a_large_part_and_a_small_one_make_one_sample(tmp_path, sites):
    large = labels_of(COHORT, range(80), inclusion_probability=0.1, sample_id="a")
    small = labels_of(COHORT, range(800, 820), inclusion_probability=0.1, sample_id="b")
    labels = gather(at_sites(sites), tmp_path, large + small).labels
    assert labels["weight"].to_pylist() == pytest.approx([10] * 100)


def test_each_sites_simple_sample_stands_for_that_site(tmp_path):
    first = labels_of(COHORT, range(100), sample_id="a")
    second = labels_of(COHORT, range(500, 525), sample_id="b")
    labels = gather(at_sites(["a"] * 500 + ["b"] * 500), tmp_path, first + second).labels
    assert labels["weight"].to_pylist() == pytest.approx([5] * 100 + [20] * 25)


@pytest.mark.parametrize("probability", [None, 0.1])
@pytest.mark.parametrize(
    ("others", "in_frame"),
    [(["b"] * 500, 500), (list("bcdefghijk") * 50, 500), (["a"] * 480 + ["b"] * 20, 1000)],
)
def test_sites_that_chance_would_not_miss_are_outside_the_frame(
    tmp_path, others, in_frame, probability
):
    labels = labels_of(COHORT, range(50), inclusion_probability=probability)
    assert gather(at_sites(["a"] * 500 + others), tmp_path, labels).in_frame.sum() == in_frame


def test_a_review_dated_before_its_charts_does_not_shrink_the_frame(tmp_path):
    labels = labels_of(COHORT, range(50), reviewed_at=datetime(2001, 1, 1))
    assert gather(COHORT, tmp_path, labels).in_frame.all()


def said(label, reviewer=None, day=None, origin="random"):
    when = day and datetime(2024, 1, day)
    return labels_of(COHORT, [0], label=label, reviewer=reviewer, reviewed_at=when, origin=origin)[
        0
    ]


@pytest.mark.parametrize(
    ("answers", "label", "status"),
    [
        ([said("asd"), said("asd")], "asd", "decided"),
        ([said("asd"), said("no_chd")], None, "disputed"),
        ([said("asd", "A", 1), said("no_chd", "B", 2)], None, "disputed"),
        ([said("asd", "A", 1), said("cannot_tell", "B", 2)], None, "disputed"),
        ([said("no_chd", "a", 2), said("asd", "A", 1)], "no_chd", "decided"),
        ([said("asd", "A"), said("unavailable", "B")], "asd", "decided"),
        ([said("cannot_tell")], None, "cannot_tell"),
        ([said("no_chd"), said("asd", origin="registry")], "no_chd", "decided"),
    ],
)
def test_a_charts_answers_give_one_verdict(tmp_path, answers, label, status):
    stranger = {"patient_id": "no candidate", "label": "asd", "origin": "random"}
    (row,) = gather(COHORT, tmp_path, [*answers, stranger]).labels.to_pylist()
    assert (row["label"], row["status"], row["origin"]) == (label, status, "random")
    assert row["weight"] == pytest.approx(1000)


def test_reviews_of_patients_whose_ids_changed_are_counted_as_unused(tmp_path):
    cohort = make_cohort(200)
    desk = Desk(tmp_path, cohort)
    desk.review(30)
    ids = pa.array([f"0{patient}" for patient in cohort["patient_id"].to_pylist()])
    renamed = cohort.drop_columns("patient_id").append_column("patient_id", ids)
    unused = [gather(each, desk.store.path.parent, ()).unused_reviews for each in (cohort, renamed)]
    assert unused == [0, 30]


def test_kappa_equals_scikit_learns():
    rng = np.random.default_rng(0)
    first = rng.choice(list("abc"), 80)
    second = np.where(rng.random(80) < 0.7, first, "a")
    agreement = measure_agreement(zip(first, second, strict=True))
    assert agreement.kappa == pytest.approx(cohen_kappa_score(first, second))


def test_alpha_equals_the_textbook_case_with_missing_answers():
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    agreement = measure_agreement(units)
    assert (agreement.charts, round(agreement.alpha, 3)) == (11, 0.743)


def test_agreement_is_undefined_without_variety_or_second_readings():
    assert measure_agreement(["aa", "aa"]) == (2, 1, None, None)
    assert measure_agreement(["a", "b"]) is None
