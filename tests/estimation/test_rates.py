from collections import Counter
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.estimation import cells as reasons
from cohortml.estimation.denominators import OTHER_AGES, SITE_UNSEEN
from cohortml.estimation.observed import observed_time
from tests.cohorts import CHD, counts, labels_of, make_cohort, true_count

COHORT = make_cohort(2000)
SAMPLE = labels_of(COHORT, range(200))
ASD = ("asd", None, "all", "all")
START, JOINS, THROUGH = date(2021, 7, 1), date(2022, 7, 1), date(2024, 2, 29)
YEARS = [2021, 2022, 2023, 2024]


def persons(kind, years, **columns):
    return [{"year": year, "kind": kind, "persons": 50_000} | columns for year in years]


def test_rates_use_totals_or_complete_parts_but_never_both(tmp_path):
    parts = [persons("population", [2018, 2019], site=site) for site in ("east", "west")]
    total = persons("population", [2018], persons=120_000)
    women = persons("population", [2018], sex="female", site="east")
    rows = counts(COHORT, tmp_path, SAMPLE, [*parts[0], *parts[1], *total, *women])
    found = [rows["asd", year, "all", "all"]["denominator"] for year in (2018, 2019, None)]
    assert found == [120_000, 100_000, 220_000]
    east = rows["asd", 2018, "site", "east"]
    assert east["rate_low"] == pytest.approx(east["corrected_low"] / 5)
    female = rows["asd", 2018, "sex", "female"]
    assert (female["rate"], female["reason"]) == (None, reasons.NO_DENOMINATOR)


def test_live_births_go_by_birth_year(tmp_path):
    born = COHORT["birth_year"].to_pylist().count(2017)
    births, population = persons("live_births", [2017]), persons("population", [2018])
    rows = counts(COHORT, tmp_path, SAMPLE, births)
    assert rows["asd", 2017, "all", "all"]["candidates"] == born
    assert rows[ASD]["rate"] is None
    both = counts(COHORT, tmp_path, SAMPLE, births + population)
    assert both["asd", 2017, "births", "all"]["rate"] == rows["asd", 2017, "all", "all"]["rate"]
    assert both["asd", 2018, "all", "all"]["year_basis"] == "index"


def test_shifted_dates_give_no_years_and_no_rates(tmp_path):
    rows = counts(COHORT, tmp_path, SAMPLE, persons("population", [2018, 2019]), shifted_dates=True)
    assert {(row["year"], row["rate"]) for row in rows.values()} == {(None, None)}


def entering(east=START, west=START, strays=()):
    """Newborns who come at the same pace at each site, from its first day."""
    spans = {"east": (THROUGH - east).days, "west": (THROUGH - west).days}
    rng = np.random.default_rng(1)
    sites = rng.choice(
        list(spans), len(COHORT), p=np.array([*spans.values()]) / sum(spans.values())
    )
    dates = [THROUGH - timedelta(int(rng.integers(spans[site] + 1))) for site in sites]
    dates[: len(strays)] = strays
    changes = {"index_date": dates, "birth_year": [day.year for day in dates], "site": sites}
    return pa.table(COHORT.to_pydict() | changes | {"age": np.zeros(len(dates))})


def time_of(cohort, phenotype=CHD):
    """With an encounter on each patient's index date."""
    tally = Counter(zip(cohort["site"].to_pylist(), cohort["index_date"].to_pylist(), strict=True))
    rows = [
        {"site": s, "day": day, "note_type": None, "records": n} for (s, day), n in tally.items()
    ]
    return observed_time(phenotype, pa.Table.from_pylist(rows), THROUGH)


def rates_of(cohort, store, supplied):
    return counts(cohort, store, labels_of(cohort, range(2000)), supplied, observed=time_of(cohort))


@pytest.mark.parametrize("strays", [(), (date(2021, 1, 3), date(2021, 5, 1), date(2009, 5, 5))])
def test_a_steady_rate_stays_steady_in_parts_of_years(tmp_path, strays):
    cohort = entering(strays=strays)
    rows = rates_of(cohort, tmp_path, persons("population", YEARS) + persons("live_births", YEARS))
    steady = true_count(cohort) / 5 * 365 / (THROUGH - START).days
    for stratifier in ("all", "births"):
        rates = [rows["asd", year, stratifier, "all"]["rate"] for year in (*YEARS, None)]
        assert rates == pytest.approx([steady] * 5, rel=0.25)
    assert rows["asd", 2021, "all", "all"]["denominator"] == pytest.approx(25_200, rel=0.02)


def test_a_site_that_joins_late_is_charged_for_its_own_time_only(tmp_path):
    cohort = entering(west=JOINS)
    total = persons("population", YEARS, persons=100_000)
    parts = persons("population", YEARS, site="East") + persons("population", YEARS, site="WEST")
    rows = rates_of(cohort, tmp_path, total + parts)
    found = [rows["asd", year, "all", "all"]["denominator"] for year in (2021, 2022, 2023)]
    assert found == pytest.approx([25_200, 75_200, 100_000], rel=0.02)
    east, west = (rows["asd", None, "site", site]["rate"] for site in ("east", "west"))
    assert east == pytest.approx(west, rel=0.15)
    assert rows[ASD]["reason"] is None

    rows = rates_of(cohort, tmp_path, total)
    found = [rows["asd", year, "all", "all"]["reason"] for year in (2022, 2023)]
    assert found == [SITE_UNSEEN, None]


def test_a_site_that_sent_nothing_is_not_in_the_denominator(tmp_path):
    parts = [persons("population", [2023], site=site)[0] for site in ("east", "west", "north")]
    rows = rates_of(entering(), tmp_path, parts + persons("population", [2023], persons=150_000))
    assert rows["asd", 2023, "all", "all"]["denominator"] == 100_000


@pytest.mark.parametrize(
    ("max_age", "groups", "expected"),
    [
        (10, ["<1", "1-10", "65+"], (1e5, None)),
        (5, ["<1", "1-10", "65+"], (1e5, OTHER_AGES)),
        (10, [], (9e5, OTHER_AGES)),
    ],
)
def test_age_limits_limit_the_population(tmp_path, max_age, groups, expected):
    limits = CHD.candidates.model_copy(update={"max_age": max_age})
    supplied = [persons("population", [2018], age_group=group)[0] for group in groups]
    supplied += persons("population", [2018], persons=9e5)
    children = CHD.model_copy(update={"candidates": limits})
    row = counts(COHORT, tmp_path, SAMPLE, supplied, phenotype=children)["asd", 2018, "all", "all"]
    assert (row["denominator"], row["reason"]) == expected


def test_many_candidates_without_a_site_put_the_sites_rates_in_doubt(tmp_path):
    cohort = pa.table(COHORT.to_pydict() | {"site": ["unknown"] * 200 + ["east"] * 1800})
    sample = labels_of(cohort, range(0, 2000, 5))
    rows = counts(cohort, tmp_path, sample, persons("population", [2018, 2019], site="east"))
    assert (rows["asd", None, "site", "east"]["reason"], rows[ASD]["reason"]) == (
        reasons.UNASSIGNED,
        None,
    )


def test_a_year_without_candidates_is_a_zero(tmp_path):
    cohort = make_cohort(400, years=(2018, 2020))
    rows = counts(
        cohort, tmp_path, labels_of(cohort, range(99)), persons("population", [2018, 2019, 2020])
    )
    empty = rows["asd", 2019, "all", "all"]
    assert (empty["candidates"], empty["corrected"], empty["rate"]) == (0, 0, 0)


def test_those_born_before_the_records_begin_give_no_rate(tmp_path):
    cohort = entering().to_pydict()
    cohort |= {"age": [1.0] * 2000, "birth_year": [year - 1 for year in cohort["birth_year"]]}
    supplied = persons("population", YEARS) + persons("live_births", [2020, *YEARS])
    rows = rates_of(pa.table(cohort), tmp_path, supplied)
    found = [rows["asd", year, "births", "all"]["reason"] for year in (2020, 2021, 2022)]
    assert found == [reasons.UNOBSERVED, reasons.UNOBSERVED, None]


def test_a_missing_combination_makes_no_total(tmp_path):
    cells = [("east", "female"), ("east", "male"), ("west", "female")]
    supplied = [persons("population", [2018], site=site, sex=sex)[0] for site, sex in cells]
    rows = counts(COHORT, tmp_path, SAMPLE, supplied)
    keys = [("all", "all"), ("site", "west"), ("site", "east"), ("sex", "female")]
    assert [rows["asd", 2018, *key]["denominator"] for key in keys] == [None, None, 1e5, 1e5]


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2000), st.integers(1, 99)), min_size=1)
)
def test_any_encounters_give_periods_inside_the_records(found):
    rows = [
        {"site": s, "day": THROUGH - timedelta(n), "note_type": None, "records": k}
        for s, n, k in found
    ]
    observed = observed_time(CHD, pa.Table.from_pylist(rows), THROUGH)
    assert min(row["day"] for row in rows).year <= observed.whole.first.year
    assert all(period.within(observed.whole) == period for period in observed.sites.values())


def test_observed_time_follows_the_definition_and_not_chance():
    cohort = entering(date(2022, 1, 1), date(2022, 1, 1))
    for size in (20, 100, 2000):
        observed = time_of(cohort[:size])
        assert {observed.whole, *observed.sites.values()} == {(date(2022, 1, 1), THROUGH)}
    limits = {"period_start": date(2022, 7, 1), "period_end": date(2023, 6, 30)}
    limited = CHD.model_copy(update={"candidates": CHD.candidates.model_copy(update=limits)})
    assert time_of(cohort, limited).at("east") == tuple(limits.values())
