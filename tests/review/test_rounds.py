import numpy as np
import pytest

from benchmarks.studies.review_rounds import (
    BOUNDED,
    EARLY,
    EVERYONE,
    SIZE,
    UNBIASED,
    Campaign,
    outcome,
)
from cohortml.review.weights import design_weights, usable_length

REPEATS = 100


@pytest.mark.slow
@pytest.mark.parametrize("name", UNBIASED | BOUNDED)
def test_the_count_is_valid_however_the_reviewing_goes(name):
    errors, coverage, width = outcome(name, REPEATS)
    # Three standard errors short of 95%.
    assert coverage >= 0.885
    if name in UNBIASED:
        assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(REPEATS)
        assert width < 8 * errors.std()


def test_a_census_in_several_rounds_is_exact():
    campaign = Campaign(0).draw(100, EARLY).draw(200).draw(SIZE)
    assert design_weights(campaign.rounds, EVERYONE).weights == pytest.approx(np.ones(SIZE))
    assert campaign.count() == pytest.approx([0, 0, 0])


def test_a_draw_that_nobody_has_begun_changes_nothing():
    campaign = Campaign(0).draw(80)
    before = campaign.count()
    assert (campaign.draw(80, read=lambda drawn: drawn[:0]).count() == before).all()


@pytest.mark.parametrize(
    ("rows", "length"),
    [("x" * 50 + "." * 50, 50), ("x" * 20 + "." + "x" * 29, 50), ("x" * 50 + "." * 49 + "x", 50)],
)
def test_the_usable_part_of_a_worksheet_ends_where_the_reading_did(rows, length):
    assert usable_length(np.array([row == "x" for row in rows]), np.zeros(0, bool)) == length
