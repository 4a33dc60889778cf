"""Draws within a subgroup or year."""

import numpy as np
import pytest

from cohortml.phenotypes.cohort import probability_matrix
from cohortml.records.stratifiers import STANDARD
from cohortml.review.answers import FIRST, Answer
from cohortml.review.labels import reference_labels
from cohortml.review.ledger import Ledger
from cohortml.review.sampling import Sampler
from cohortml.review.subgroups import Subgroup
from cohortml.runtime.errors import SettingsError
from tests.cohorts import CHD, SUPPLIED, make_cohort

COHORT = make_cohort(300, years=(2018, 2019, 2020))
ROWS = COHORT.to_pandas()


def members(*conditions):
    return Subgroup(conditions, STANDARD.of_accuracy).members(COHORT)


def review(seed, *draws):
    """Each candidate's weight after these draws, each of a size and its conditions."""
    samples, answers = [], []
    for number, (charts, *conditions) in enumerate([*draws, (0,)], start=1):
        ledger = Ledger(tuple(samples), tuple(answers))
        reference = reference_labels(CHD, SUPPLIED.empty_table(), ledger, COHORT)
        if charts:
            probabilities = probability_matrix(CHD, COHORT)
            sampler = Sampler(CHD, COHORT, probabilities, reference, members(*conditions))
            samples.append(sampler.draw(charts, targeted=False, double=0, seed=seed, number=number))
            drawn = samples[-1].charts().values()
            answers += [Answer(p, ROWS.truth[int(p)], samples[-1].sample_id, FIRST) for p in drawn]
    weights = np.zeros(len(COHORT))
    weights[reference.labels["patient_id"].cast("int64")] = reference.labels["weight"]
    return weights, reference.in_frame


def test_conditions_on_one_column_widen_and_those_on_several_narrow():
    year = np.array([day.year for day in ROWS.index_date])
    assert (
        members(" Site = EAST", "year=2019-2020") == (ROWS.site == "east") & (year > 2018)
    ).all()
    assert (members("year=2018", "year=2020") == (year != 2019)).all()
    assert (members("isolated=True") == ROWS.isolated).all()


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        ("sight=east", "did you mean 'site'"),
        ("site", "COLUMN=VALUE"),
        ("site=north", "no candidate has site=north"),
        ("year=recent", "takes a year"),
    ],
)
def test_a_wrong_condition_is_named(condition, problem):
    with pytest.raises(SettingsError, match=problem):
        members(condition)


def test_a_subgroups_sample_speaks_for_that_subgroup_alone():
    weights, in_frame = review(0, (30, "site=east"))
    east = members("site=east")
    assert (in_frame == east).all() and not weights[~east].any()
    assert weights.sum() == pytest.approx(east.sum())


@pytest.mark.slow
@pytest.mark.parametrize(
    "draws", [[(30,), (40, "year=2019")], [(40, "year=2019"), (25, "site=east"), (30,)]]
)
def test_totals_stay_unbiased_when_such_samples_are_mixed_with_others(draws):
    weights = np.array([review(seed, *draws)[0] for seed in range(60)])
    for within in (members("year=2019"), members("year=2018"), members()):
        cases = within & (ROWS.truth == "asd").to_numpy()
        totals = weights @ cases
        assert abs(totals.mean() - cases.sum()) < 4 * totals.std() / len(totals) ** 0.5
