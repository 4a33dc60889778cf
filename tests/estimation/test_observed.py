from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.estimation.observed import departures, observed_time

START, THROUGH = date(2018, 1, 1), date(2022, 12, 31)
DAYS = [START + timedelta(n) for n in range((THROUGH - START).days + 1)]


def daily(**paces):
    """Each site's encounters, at a daily pace that depends on the day."""
    rng = np.random.default_rng(0)
    rows = [
        {"site": site, "day": day, "note_type": None, "records": int(count)}
        for site, pace in paces.items()
        for day in DAYS
        if (count := rng.poisson(pace(day)))
    ]
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("trickle", [0, 0.2])
def test_an_outage_is_not_observed(trickle):
    gap = date(2020, 3, 1), date(2020, 8, 31)
    table = daily(a=lambda day: trickle if gap[0] <= day <= gap[1] else 10, b=lambda day: 10)
    observed = observed_time(table, THROUGH)
    assert observed.shares("A") == pytest.approx([1, 1, 182 / 366, 1, 1], abs=0.01)
    assert observed.shares("b").min() == observed.shares(None).min() == 1


@pytest.mark.parametrize(
    "pace",
    [
        lambda day: 0.05,
        lambda day: 300 * (day.day == 1),
        lambda day: 9 * (day.weekday() == 2),
        lambda day: 9 * (day.month != 12 or not 10 < day.day < 26),
        lambda day: 0.15 * 1.002 ** (day - START).days,
    ],
    ids=["quiet", "dated by month", "weekly", "holidays", "growing"],
)
def test_a_feeds_own_rhythm_is_no_outage(pace):
    observed = observed_time(daily(a=pace, b=lambda day: 5), THROUGH)
    assert observed.shares("a")[1:-1].min() == 1


def test_only_a_busy_site_can_be_seen_to_leave():
    left = date(2021, 6, 30)
    table = daily(Gone=lambda day: 9 * (day <= left), quiet=lambda day: 0.01, b=lambda day: 9)
    assert departures(table, THROUGH) == {"Gone": left}


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2000), st.integers(1, 99)), min_size=1)
)
def test_any_encounters_give_days_inside_the_records(found):
    rows = [
        {"site": s, "day": THROUGH - timedelta(n), "note_type": None, "records": k}
        for s, n, k in found
    ]
    observed = observed_time(pa.Table.from_pylist(rows), THROUGH)
    assert min(row["day"] for row in rows).year <= observed.years.start
    assert not any((days & ~observed.whole).any() for days in observed.sites.values())
