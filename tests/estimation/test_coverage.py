"""The coverage study in small: too few reviews to judge each cell, so they are judged together."""

import numpy as np
import pytest

from benchmarks.studies.coverage import study

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("model", "widest"), [("good", 0.7), ("useless", 1.1), ("site-biased", 1)])
def test_intervals_cover_and_are_no_wider_than_the_model_deserves(model, widest):
    covered, width = study(model, charts=100, design="drawn", repeats=150)
    for figure in ("count", "ppv", "sensitivity"):
        for whole_cohort in (True, False):
            cells = [
                v for k, v in covered.items() if (k[0], k[1] == "all") == (figure, whole_cohort)
            ]
            assert np.concatenate(cells).mean() >= 0.93
    assert width < widest
