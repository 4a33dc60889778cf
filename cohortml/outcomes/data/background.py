"""What is known of the patient before the encounter: age, sex and the past year's encounters."""

from typing import Any

import numpy as np
from scipy import sparse

# As sql/outcomes/background.sql names them. Each is a number, or NaN where unknown.
BACKGROUND = ("age", "male", "stays", "emergency_visits", "other_visits", "days_since_stay")
# Risk falls steeply through infancy, and rises with each decade later.
AGE_KNOTS = np.array([0, 1 / 12, 1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100])
RECENT_DAYS = 30


def age_slope(values: np.ndarray) -> np.ndarray:
    """Near the scale of 1, and 0 where unknown."""
    return np.nan_to_num((values[:, 0].clip(0, AGE_KNOTS[-1]) - 50) / 20)


def background_features(values: np.ndarray) -> sparse.csr_array:
    """Each near the scale of 1, and 0 where unknown.

    Age has a slope, which a few events can fix, and a linear spline for departures from it.
    """
    age, male, *counts, days_since_stay = values.T
    columns: list[Any] = [
        age_slope(values),
        *(np.interp(age, AGE_KNOTS, peak) for peak in np.eye(len(AGE_KNOTS))),
        male - 0.5,
        *np.log1p(counts),
        np.exp(-days_since_stay / RECENT_DAYS),
    ]
    return sparse.csr_array(np.nan_to_num(np.column_stack(columns)).astype(np.float32))
