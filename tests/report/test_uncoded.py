import pytest

from cohortml.report.uncoded import uncoded_bounds

WHOLE = {"corrected": 1000, "corrected_low": 900, "corrected_high": 1100}
BY_NOTES = {"reviewed": 30, "corrected": 200, "corrected_low": 150, "corrected_high": 250}


def test_the_floor_and_the_ceiling():
    assert uncoded_bounds(WHOLE, BY_NOTES) == pytest.approx(
        {"missed": 200, "missed_low": 150, "missed_high": 250}
        | {"sensitivity": 0.8, "sensitivity_low": 720 / 970, "sensitivity_high": 880 / 1030}
    )


@pytest.mark.parametrize(
    "by_notes", [{}, BY_NOTES | {"reviewed": 0}, BY_NOTES | {"corrected": None}]
)
def test_there_is_none_without_a_review_or_from_a_hidden_count(by_notes):
    assert uncoded_bounds(WHOLE, by_notes) == {}
