from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import statsmodels.api as sm
from statsmodels.stats.rates import confint_poisson, confint_poisson_2indep

from cohortml.estimation import denominators, measures
from cohortml.estimation.rate_cells import UNASSIGNED
from cohortml.estimation.standard_populations import standard_persons
from cohortml.records.stratifiers import STANDARD, Stratifiers
from cohortml.report.results import first, where
from tests.cohorts import CHD, counts, estimates, every_day, gather, labels_of, make_cohort

YEARS = range(2015, 2023)
ALL_DAYS = every_day(2015, 2022)
START = date(2015, 1, 1)


def cohort_of(days, **columns):
    """Newborns at two sites, who are all `asd` by the code rule and are seen once."""
    dates = dict.fromkeys(("index_date", "first_date", "last_seen", "birth_date"), days)
    same = {"age_group": ["<1"] * len(days), "site": (["east", "west"] * len(days))[: len(days)]}
    return pa.table(make_cohort(len(days)).to_pydict() | dates | same | columns)


DAYS = [START + timedelta(n) for n in range(len(ALL_DAYS.whole))]
DAILY = cohort_of(DAYS)


def persons(kind="population", years=YEARS, **columns):
    return [{"year": year, "kind": kind, "persons": 50_000} | columns for year in years]


def tables(cohort, given, observed=ALL_DAYS, charts=0, **options):
    labels = labels_of(cohort, np.linspace(0, len(cohort) - 1, charts))
    return estimates(cohort, gather(cohort, Path("none"), labels), given, observed, **options)


def rate(found, year, measure="incidence", stratifier="all", stratum="all"):
    span = year if isinstance(year, tuple) else (year, year)
    keys = {"measure": measure, "stratifier": stratifier, "stratum": stratum, "label": "asd"}
    (row,) = where(found["rates"], first_year=span[0], last_year=span[1], **keys)
    return row


def limited(**limits):
    return CHD.model_copy(update={"candidates": CHD.candidates.model_copy(update=limits)})


def without(observed, site, first_day, last_day):
    gap = (observed.days >= np.datetime64(first_day)) & (observed.days <= np.datetime64(last_day))
    if site is None:
        return replace(observed, whole=observed.whole & ~gap)
    return replace(observed, sites={site: observed.whole & ~gap})


def test_without_review_rates_are_the_code_rules_with_exact_poisson_limits():
    found = tables(DAILY, persons())
    row = rate(found, 2018)
    assert (row["reference"], row["coded"], row["corrected"], row["rate"]) == (
        "codes",
        365,
        None,
        73,
    )
    assert (row["rate_low"], row["rate_high"]) == pytest.approx(confint_poisson(365, 5, "exact-c"))
    assert (rate(found, 2015)["rate"], rate(found, 2015)["reason"]) == (None, measures.WASHOUT)
    assert rate(found, (2016, 2019))["coded"] + rate(found, (2020, 2022))["coded"] == 2557
    assert rate(found, (2016, 2022))["denominator"] == 350_000
    assert {row["rate"] for row in found["case_counts"]} == {None}


def test_a_corrected_rate_has_poisson_variation_and_is_case_counts_too():
    found = tables(DAILY, persons(), charts=200, periods=[[2017, 2021]])
    row, same = rate(found, 2018), first(found["case_counts"], year=2018, stratifier="all")
    assert row["rate"] == pytest.approx(same["corrected"] / 5)
    assert [same[name] for name in ("rate", "rate_low")] == [row["rate"], row["rate_low"]]
    plain = np.ptp(confint_poisson(row["corrected"], 5, "exact-c"))
    assert plain < row["rate_high"] - row["rate_low"] < 1.75 * plain
    assert first(found["case_counts"], year=2015, stratifier="all")["reason"] == measures.WASHOUT
    pooled = rate(found, (2017, 2021))
    assert pooled["corrected"] == pytest.approx(
        sum(rate(found, y)["corrected"] for y in range(2017, 2022))
    )


def test_an_earlier_code_outside_the_period_makes_a_case_prevalent():
    days = [date(2018, 3, 1)] * 30
    cohort = cohort_of(days, first_date=[date(2016, 5, 1)] * 20 + days[20:])
    found = tables(cohort, persons(), phenotype=limited(period_start=date(2018, 1, 1)))
    assert [rate(found, 2018, name)["coded"] for name in ("incidence", "period_prevalence")] == [
        10,
        30,
    ]
    assert min(row["first_year"] for row in found["rates"]) == 2018


def test_there_is_no_prevalence_while_patients_coded_only_before_the_period_are_still_seen():
    cohort = cohort_of([date(2018, 3, 1)] * 30, last_seen=[date(2022, 1, 1)] * 30)
    late = limited(period_start=date(2018, 1, 1))
    found = tables(cohort, persons(), phenotype=late, left_out=[2016, 2019])
    prevalence = [rate(found, year, "period_prevalence") for year in (2018, 2019, 2020)]
    assert [row["reason"] for row in prevalence] == [measures.CODED_BEFORE] * 2 + [None]
    assert prevalence[2]["coded"] == rate(found, 2018)["coded"] == 30


def test_the_default_washout_grows_while_old_cases_still_turn_up():
    cohort = cohort_of(DAYS + DAYS[365:600])
    found = tables(cohort, persons())
    assert [rate(found, year)["reason"] for year in (2016, 2017, 2018)] == [
        measures.WASHOUT
    ] * 2 + [None]
    assert rate(tables(cohort, persons(), washout_days=365), 2016)["coded"] == 366 + 235


def test_a_site_that_joins_late_gets_the_washout_that_the_first_ones_needed():
    observed = without(ALL_DAYS, "west", START, date(2017, 12, 31))
    east, west = (days + days[365:600] for days in (DAYS, DAYS[1096:]))
    cohort = cohort_of(east + west, site=["east"] * len(east) + ["west"] * len(west))
    found = tables(cohort, persons(site="east") + persons(site="west"), observed)
    assert [rate(found, year)["rate"] for year in YEARS[3:]] == pytest.approx([73] * 5, rel=0.01)
    for measure, reason in (
        ("incidence", measures.WASHOUT),
        ("period_prevalence", measures.NOT_YET_FOUND),
    ):
        reasons = [rate(found, year, measure, "site", "west")["reason"] for year in YEARS[3:7]]
        assert reasons == [reason] * 3 + [None]


def test_a_site_that_leaves_loses_the_years_whose_prevalent_cases_could_not_come_back():
    def last_seen(days):
        """Patients stay 1,500 days, and half of those still there at the end look gone."""
        end, last = days[-1], [day + timedelta(1500) for day in days]
        last = [d if d <= end else date(end.year - n % 2, 6, 1) for n, d in enumerate(last)]
        return np.maximum(last, days).tolist()

    east, west = DAYS, DAYS[:1826]
    cohort = cohort_of(
        east + west,
        site=["east"] * len(east) + ["west"] * len(west),
        last_seen=last_seen(east) + last_seen(west),
    )
    observed = without(ALL_DAYS, "west", date(2020, 1, 1), DAYS[-1])
    found = tables(cohort, persons(site="east") + persons(site="west"), observed)

    def withheld(site):
        rows = {year: rate(found, year, "period_prevalence", "site", site) for year in YEARS}
        return [year for year, row in rows.items() if row["reason"] == measures.NOT_YET_BACK]

    assert withheld("east") == [2021, 2022]
    assert withheld("west")[:2] == [2018, 2019]
    assert rate(found, 2019, "period_prevalence")["denominator"] == 50_000


def test_prevalence_blames_the_washout_for_a_year_that_the_records_cover():
    found = tables(DAILY, persons(), washout_days=500)
    assert rate(found, 2016)["rate"]
    assert rate(found, 2016, "period_prevalence")["reason"] == measures.NOT_YET_FOUND


def test_prevalence_runs_from_first_qualifying_to_death_or_last_contact_at_the_age_reached():
    cohort = cohort_of(
        [date(2016, 5, 1)] * 3,
        last_seen=[date(2017, 1, 1), date(2022, 1, 1), date(2022, 1, 1)],
        death_date=[None, date(2019, 2, 1), None],
    )
    found = tables(cohort, persons(age_group="<1") + persons(age_group="1-10"))
    assert [rate(found, y, "period_prevalence")["coded"] for y in YEARS[1:]] == [
        3,
        3,
        2,
        2,
        1,
        1,
        1,
    ]
    assert [
        rate(found, y, "period_prevalence", "age_group", "<1")["coded"] for y in (2016, 2017)
    ] == [3, 0]


def test_prevalence_is_withheld_while_cases_have_yet_to_come_back():
    last = [day + timedelta(1500) for day in DAYS]
    last = [day if day.year < 2023 else date(2021 + n % 2, 6, 1) for n, day in enumerate(last)]
    cohort = cohort_of(DAYS, last_seen=np.maximum(last, DAYS).tolist())
    found = tables(cohort, persons())
    assert rate(found, 2022, "period_prevalence")["reason"] == measures.NOT_YET_BACK
    assert rate(found, 2019, "period_prevalence")["rate"]


@pytest.mark.parametrize("months", [0, 1, 6])
@pytest.mark.parametrize(("days_between", "last_rated"), [(300, 2021), (700, 2019)])
def test_the_first_months_of_a_year_do_not_withhold_the_year_before(
    months, days_between, last_rated
):
    """Patients stay 1,500 days, and those still there were last seen up to one visit ago."""
    end = date(2022, 1 + months, 1) - timedelta(1)
    days = [day for day in DAYS if day <= end]
    last = [day + timedelta(1500) for day in days]
    last = [d if d <= end else end - timedelta(n * 37 % days_between) for n, d in enumerate(last)]
    cohort = cohort_of(days, last_seen=np.maximum(last, days).tolist())
    found = tables(cohort, persons(), without(ALL_DAYS, None, end + timedelta(1), DAYS[-1]))
    rated = [year for year in YEARS if rate(found, year, "period_prevalence")["rate"]]
    assert max(rated) == last_rated


@pytest.mark.parametrize(("age", "cases", "last"), [(1, 365, 2021), (3, 730, 2019)])
def test_every_birth_year_has_the_same_follow_up(age, cases, last):
    born = DAYS + [day - timedelta(800) for day in DAYS]
    found = tables(
        cohort_of(DAYS * 2, birth_date=born), persons("live_births"), diagnosed_by_age=age
    )
    rows = [rate(found, year, "birth_prevalence") for year in (2015, last, last + 1)]
    assert [row["coded"] for row in rows] == [cases, cases, None]
    assert rows[2]["reason"] == measures.UNFINISHED
    assert first(found["case_counts"])["year_basis"] == "birth"


def test_an_outage_leaves_person_time_and_so_does_the_catching_up_after_it():
    gap = date(2019, 7, 1), date(2019, 9, 30)
    late = [day + timedelta(92) if gap[0] <= day <= gap[1] else day for day in DAYS]
    found = tables(cohort_of(late), persons(), without(ALL_DAYS, None, *gap))
    assert rate(found, 2019)["denominator"] == pytest.approx(50_000 * 181 / 365)
    assert [rate(found, year)["rate"] for year in (2018, 2019, 2020)] == pytest.approx(
        [73, 73, 73.2]
    )


def test_a_site_that_joins_late_needs_its_own_denominators():
    observed = without(ALL_DAYS, "west", START, date(2017, 12, 31))
    cohort = DAILY.filter(observed.covers(DAILY["site"], np.array(DAYS, "M8[D]")))
    total, parts = persons(persons=100_000), persons(site="East") + persons(site="WEST")
    found = tables(cohort, total + parts, observed)
    assert [rate(found, y)["denominator"] for y in (2017, 2018, 2019)] == [50_000, 50_000, 100_000]
    assert rate(found, 2017)["rate"] == pytest.approx(rate(found, 2019)["rate"], rel=0.01)
    found = tables(cohort, total, observed)
    assert (rate(found, 2017)["rate"], rate(found, 2017)["reason"]) == (
        None,
        denominators.SITE_UNSEEN,
    )
    assert rate(found, (2019, 2022))["rate"]


def test_a_site_that_sent_nothing_is_not_in_the_denominator():
    sites = dict.fromkeys(("east", "west"), ALL_DAYS.whole)
    observed = replace(ALL_DAYS, sites=sites, sites_are_known=True)
    parts = [row for site in (*sites, "north") for row in persons(site=site)]
    assert (
        rate(tables(DAILY, parts + persons(persons=150_000), observed), 2018)["denominator"] == 1e5
    )


def test_rates_use_totals_or_complete_parts_but_never_both():
    cells = [("east", "female"), ("east", "male"), ("west", "female")]
    given = [row for site, sex in cells for row in persons(site=site, sex=sex)]
    found = tables(DAILY, given + persons(years=[2019], persons=120_000))
    keys = [("all", "all"), ("site", "west"), ("site", "east"), ("sex", "female")]
    assert [rate(found, 2018, "incidence", *key)["denominator"] for key in keys] == [
        None,
        None,
        1e5,
        1e5,
    ]
    assert rate(found, 2019)["denominator"] == 120_000


@pytest.mark.parametrize(
    ("limits", "given", "expected"),
    [
        ({"max_age": 10}, {"age_group": ["<1", "1-10", "65+"]}, 1e5),
        ({"max_age": 5}, {"age_group": ["<1", "1-10", "65+"]}, denominators.OTHER_AGES),
        ({"max_age": 10}, {}, denominators.OTHER_AGES),
        ({"where": {"county": ("Fulton",)}}, {"county": ["FULTON", "Cobb"]}, 5e4),
        ({"where": {"county": ("Fulton",)}}, {}, denominators.OTHER_PEOPLE),
    ],
)
def test_the_definitions_limits_limit_the_population(limits, given, expected):
    rows = [r for column in given for value in given[column] for r in persons(**{column: value})]
    cohort = cohort_of(DAYS[::9], county=["Fulton"] * len(DAYS[::9]))
    options = {"phenotype": limited(**limits), "by": Stratifiers(("county",))}
    row = rate(tables(cohort, rows + persons(persons=9e5), **options), 2018)
    assert (row["denominator"] or row["reason"]) == expected


def test_many_candidates_without_a_site_leave_the_sites_without_rates():
    found = tables(
        cohort_of(DAYS, site=(["east"] * 9 + [None]) * 292 + [None] * 2), persons(site="east")
    )
    assert rate(found, 2018, "incidence", "site", "east")["reason"] == UNASSIGNED
    assert rate(found, 2018)["rate"] == 73


def test_a_year_without_candidates_is_a_zero_with_an_upper_limit():
    found = tables(cohort_of([day for day in DAYS[::5] if day.year != 2019]), persons(), charts=99)
    row = first(found["case_counts"], year=2019, stratifier="all")
    assert (row["candidates"], row["corrected"], row["rate"]) == (0, 0, 0)
    assert row["rate_high"] == pytest.approx(3.689 / 5, rel=1e-3)


def test_shifted_dates_give_no_years_and_no_rates(tmp_path):
    rows = counts(DAILY, tmp_path, labels_of(DAILY, range(99)), persons(), shifted_dates=True)
    assert {(row["year"], row["rate"]) for row in rows.values()} == {(None, None)}


def test_standardisation_removes_what_age_alone_explains():
    by = Stratifiers(age_bands=(0, 65))
    # The old have ten times the rate of the young at both sites, and most of them live in the west.
    people = {
        ("east", "0-64"): 9e4,
        ("east", "65+"): 1e4,
        ("west", "0-64"): 1e4,
        ("west", "65+"): 4e4,
    }
    cases = [
        key for key, n in people.items() for _ in range(int(n / (100 if "+" in key[1] else 1000)))
    ]
    sites, bands = zip(*cases, strict=True)
    born = [date(1940 if "+" in band else 2000, 1, 1) for band in bands]
    cohort = cohort_of(
        [date(2018, 6, 1)] * len(cases), site=sites, age_group=bands, birth_date=born
    )
    given = [
        r for (s, band), n in people.items() for r in persons(site=s, age_group=band, persons=n)
    ]
    found = tables(cohort, given, by=by)
    east, west = (rate(found, 2018, "incidence", "site", site) for site in ("east", "west"))
    # 12.6386% of the 2000 US standard are 65 or over.
    assert [east["standardised"], west["standardised"]] == pytest.approx([10 + 90 * 0.126386] * 2)
    assert (west["ratio_to"], west["standardised_ratio"]) == ("east", pytest.approx(1))
    limits = confint_poisson_2indep(410, 5e4, 190, 1e5, method="wald-log")
    assert (west["rate_ratio_low"], west["rate_ratio_high"]) == pytest.approx(limits)


def test_a_sliver_of_a_corrected_case_has_no_ratio():
    cohort = cohort_of(DAYS, site=["west" if n % 400 == 200 else "east" for n in range(len(DAYS))])
    given = persons(site="east") + persons(site="west", persons=500)
    west = where(tables(cohort, given, charts=200)["rates"], stratum="west", measure="incidence")
    rated = [row for row in west if row.get("rate")]
    kinds = {(row["corrected"] >= 0.5, row.get("rate_ratio") is not None) for row in rated}
    assert kinds == {(True, True), (False, False)}


@pytest.mark.parametrize(
    ("name", "total"), [("us2000", 1e6), ("who2000", 100_035), ("esp2013", 1e5)]
)
def test_the_standard_populations_add_up(name, total):
    assert sum(standard_persons(name, STANDARD).values()) == pytest.approx(total)


def test_the_trend_is_a_poisson_regression():
    sizes = [50, 60, 58, 66, 73, 75, 85, 88]
    cohort = cohort_of([date(y, 6, 1) for y, n in zip(YEARS, sizes, strict=True) for _ in range(n)])
    found = tables(cohort, persons(), washout_days=0)["trends"]
    row = first(found, label="asd", measure="incidence")
    fit = sm.GLM(sizes, sm.add_constant(np.arange(8)), sm.families.Poisson()).fit()
    ours = [row[f"annual_percent_change{end}"] for end in ("", "_low", "_high")]
    assert ours == pytest.approx(100 * np.expm1([fit.params[1], *fit.conf_int()[1]]), abs=0.05)
    assert first(found, label="no_chd", measure="incidence")["p_value"] is None
