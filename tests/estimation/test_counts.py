from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.estimation.accuracy import NO_SAMPLE
from cohortml.estimation.cases import MISMATCH, UNSPOKEN
from cohortml.estimation.classes import side_members
from cohortml.estimation.precision import top_up_size
from cohortml.estimation.totals import Corrector, Review
from cohortml.records.stratifiers import Stratifiers
from tests.cohorts import CHD, counts, labels_of, make_cohort, true_count

COHORT = make_cohort(2000)
SAMPLE = labels_of(COHORT, range(200))
ASD = ("asd", None, "all", "all")


def width(row):
    return row["corrected_high"] - row["corrected_low"]


def test_the_sample_corrects_a_model_that_misses_most_cases(tmp_path):
    timid = np.array(COHORT["probabilities"].to_pylist()) * [0.05, 1, 1]
    timid /= timid.sum(axis=1, keepdims=True)
    labels = np.array(CHD.classes)[timid.argmax(axis=1)]
    cohort = pa.table(COHORT.to_pydict() | {"probabilities": list(timid), "model_label": labels})
    row = counts(cohort, tmp_path, SAMPLE)[ASD]
    assert (row["candidates"], row["coded"], row["reviewed"]) == (2000, 2000, 200)
    assert row["confirmed"] == true_count(COHORT[:200])
    assert row["classified"] < row["corrected_low"] < true_count(COHORT) < row["corrected_high"]


def test_a_good_model_narrows_the_interval_and_a_useless_one_leaves_the_plain_estimate(tmp_path):
    flat = pa.table(COHORT.to_pydict() | {"probabilities": [[1.0, 0.0, 0.0]] * 2000})
    plain = counts(flat, tmp_path, SAMPLE)[ASD]
    assert plain["corrected"] == pytest.approx(10 * true_count(COHORT[:200]))
    assert width(counts(COHORT, tmp_path, SAMPLE)[ASD]) < 0.7 * width(plain)


@pytest.mark.parametrize(
    ("signal", "theirs"), [(4, (0.3210, 0.2828, 0.3592)), (1, (0.3039, 0.2473, 0.3606))]
)
def test_a_small_sample_of_a_large_cohort_agrees_with_ppi_python(tmp_path, signal, theirs):
    # From ppi-python 0.2.3: ppi_mean_pointestimate and ppi_mean_ci(alpha=0.05), a Wald interval,
    # on the first 200 patients' truth and everyone's probability of asd.
    cohort = make_cohort(20_000, signal=signal)
    row = counts(cohort, tmp_path, labels_of(cohort, range(200)))[ASD]
    ours = [row[f"corrected{limit}"] / 20_000 for limit in ("", "_low", "_high")]
    assert ours == pytest.approx(theirs, abs=0.004)


def test_a_census_is_exact_everywhere(tmp_path):
    cohort = make_cohort(40)
    rows = counts(cohort, tmp_path, labels_of(cohort, range(40)))
    assert rows[ASD]["corrected"] == true_count(cohort)
    assert all(width(row) == 0 for row in rows.values())


def test_a_census_with_undecided_charts_gives_the_logical_bounds(tmp_path):
    cohort = make_cohort(40)
    labels = labels_of(cohort, range(35)) + labels_of(cohort, range(35, 40), label="cannot_tell")
    row, sure = counts(cohort, tmp_path, labels)[ASD], true_count(cohort[:35])
    assert (row["bound_low"], row["bound_high"]) == pytest.approx((sure, sure + 5))


def test_charts_that_are_unavailable_because_they_are_cases_stay_inside_the_bounds(tmp_path):
    labels = [
        row | {"label": "unavailable"} if row["label"] == "asd" and at % 3 else row
        for at, row in enumerate(SAMPLE)
    ]
    row = counts(COHORT, tmp_path, labels)[ASD]
    assert row["reviewed"] + row["undecided"] == 200
    assert row["sampling_high"] < true_count(COHORT) < row["bound_high"]


@pytest.mark.parametrize("origin", ["targeted", "registry", None])
def test_other_labels_give_no_estimate_and_those_picked_as_cases_change_none(tmp_path, origin):
    others = labels_of(COHORT, range(500, 900), origin=origin, label="asd")
    row = counts(COHORT, tmp_path, others)[ASD]
    assert (row["corrected"], row["reason"]) == (None, NO_SAMPLE)
    assert counts(COHORT, tmp_path, others + SAMPLE) == counts(COHORT, tmp_path, SAMPLE)


def test_patients_coded_after_a_supplied_review_are_outside_its_frame(tmp_path):
    later = make_cohort(500, seed=1, first=2000, years=[2021], signal=0, shares=(0.98, 0.01, 0.01))
    blind = pa.table(later.to_pydict() | {"probabilities": [[0.0, 0.0, 1.0]] * 500})
    grown = pa.concat_tables([COHORT, blind.cast(COHORT.schema)])
    rows = counts(grown, tmp_path, labels_of(COHORT, range(200), reviewed_at=datetime(2020, 1, 1)))
    assert rows[ASD]["outside_frame"] == 500
    assert rows[ASD]["sampling_high"] < true_count(grown) < rows[ASD]["bound_high"]
    assert rows["asd", 2021, "all", "all"]["bound_high"] == pytest.approx(500)


def test_probabilities_that_belong_to_a_smaller_cohort_are_flagged(tmp_path):
    stale, right = (labels_of(COHORT, range(200), inclusion_probability=p) for p in (0.2, 0.1))
    assert counts(COHORT, tmp_path, stale)[ASD]["reason"] == MISMATCH
    assert counts(COHORT, tmp_path, right)[ASD]["reason"] is None


@given(st.integers(0, 10**6), st.integers(5, 40), st.integers(0, 30), st.integers(0, 5))
def test_counts_add_up_and_stay_within_what_is_possible(seed, sampled, unseen, outside):
    rng = np.random.default_rng(seed)
    size = sampled + unseen + outside
    classes = np.full(size, -1)
    classes[:sampled] = rng.choice(3, sampled, p=rng.dirichlet([0.5] * 3))
    classes[5:sampled][rng.random(sampled - 5) < 0.2] = -1
    weights = np.zeros(size)
    weights[:sampled] = 1 + unseen * rng.dirichlet(np.ones(sampled))
    review = Review(classes, weights, weights * (weights - 1), np.arange(size) < size - outside)
    members = side_members(CHD)
    totals = Corrector(rng.dirichlet([0.3] * 3, size), members, review).totals(np.arange(size))
    known = members[classes[classes >= 0]].sum(axis=0)
    corrected, low, high, sampling_low, sampling_high, least, most, _ = totals
    order = [known, least, low, sampling_low, corrected, sampling_high, high, most]
    order.append(known + (classes < 0).sum())
    assert (np.diff(order, axis=0) > -1e-9).all()
    assert corrected[:3].sum() == pytest.approx(size)
    assert corrected[3] == pytest.approx(corrected[0] + corrected[1])


def test_one_sites_sample_is_not_passed_off_as_everyones(tmp_path):
    sites = np.where(np.array(COHORT["truth"]) == "no_chd", "east", "west")
    cohort = pa.table(COHORT.to_pydict() | {"site": sites})
    rows = counts(cohort, tmp_path, labels_of(cohort, np.flatnonzero(sites == "east")[:100]))
    assert rows[ASD]["corrected_low"] <= true_count(cohort) <= rows[ASD]["corrected_high"]
    assert rows[ASD]["reason"] == UNSPOKEN
    assert rows["asd", None, "site", "west"]["reason"] == UNSPOKEN


def test_an_empty_cohort_has_no_candidates_and_no_estimate(tmp_path):
    row = counts(COHORT[:0], tmp_path)[ASD]
    assert (row["candidates"], row["corrected"]) == (0, None)


def test_undecided_charts_cost_an_allowance_and_not_the_worst_case(tmp_path):
    labels = labels_of(COHORT, range(180)) + labels_of(COHORT, range(180, 200), label="cannot_tell")
    row = counts(COHORT, tmp_path, labels)[ASD]
    sampling, bounds = (row[f"{name}_high"] - row[f"{name}_low"] for name in ("sampling", "bound"))
    assert sampling < width(row) < min(1.2 * sampling, 0.6 * bounds)
    assert width(row) == pytest.approx(2 * 1.96 * row["standard_error"], rel=0.01)


def test_cells_add_up_and_beat_their_own_few_charts(tmp_path):
    cohort = make_cohort(3000, years=range(2010, 2025))
    rows = counts(cohort, tmp_path, labels_of(cohort, range(200)))
    for label in CHD.sides:
        for stratifier in ("all", "site", "race"):
            parts = [r for k, r in rows.items() if k[1] and (k[0], k[2]) == (label, stratifier)]
            whole = rows[label, None, "all", "all"]["corrected"]
            assert sum(part["corrected"] for part in parts) == pytest.approx(whole)
    years = np.array([day.year for day in cohort["index_date"].to_pylist()])
    true = np.bincount(years - 2010, np.array(cohort["truth"]) == "asd")
    yearly = [rows["asd", year, "all", "all"] for year in range(2010, 2025)]
    errors = [np.std([row[name] for row in yearly] - true) for name in ("corrected", "direct")]
    assert errors[0] < 0.7 * errors[1]
    for row, cases in zip(yearly, true, strict=True):
        assert row["corrected_low"] < cases < row["corrected_high"]


@pytest.mark.parametrize("stratifier", ["site", "race", "year"])
def test_a_model_that_finds_nobody_in_one_place_is_corrected_there(tmp_path, stratifier):
    cohort = make_cohort(3000, years=(2016, 2017, 2018, 2019))
    key, broken = {
        "site": ((None, "site", "east"), np.array(cohort["site"]) == "east"),
        "race": ((None, "race", "black"), np.array(cohort["race"]) == "black"),
        "year": ((2019, "all", "all"), np.array(cohort["index_date"]) > np.datetime64("2019")),
    }[stratifier]
    scores = np.where(broken[:, None], [0.01, 0.01, 0.98], cohort["probabilities"].to_pylist())
    cohort = pa.table(cohort.to_pydict() | {"probabilities": list(scores)})
    row = counts(cohort, tmp_path, labels_of(cohort, range(200)))["asd", *key]
    assert row["corrected_low"] < true_count(cohort.filter(broken)) < row["corrected_high"]


def test_targeted_labels_are_known_values(tmp_path):
    doubtful = 200 + np.argsort(np.max(COHORT["probabilities"].to_pylist()[200:], axis=1))[:600]
    targeted = labels_of(COHORT, doubtful, origin="targeted")
    before, after = (counts(COHORT, tmp_path, SAMPLE + more)[ASD] for more in ([], targeted))
    assert width(after) < 0.75 * width(before)
    assert after["corrected_low"] < true_count(COHORT) < after["corrected_high"]


def test_attributes_and_ways_of_finding_are_stratifiers(tmp_path):
    found_by = ["codes"] * 1900 + ["notes"] * 100
    cohort = pa.table(COHORT.to_pydict() | {"county": ["a", "b"] * 1000, "found_by": found_by})
    rows = counts(cohort, tmp_path, SAMPLE, by=Stratifiers(("county",)))
    assert rows["asd", None, "county", "a"]["reviewed"] == 100
    # No uncoded patient's chart was read, so no number of them is certain.
    assert rows["asd", None, "found_by", "notes"]["corrected_low"] == 0


def test_a_top_up_is_due_once_a_tenth_are_newcomers():
    assert [top_up_size(2000 + new, new, 200) for new in (0, 200, 500)] == [0, 0, 50]
