from cohortml.estimation.measures import NOT_YET_BACK, NOT_YET_FOUND, UNOBSERVED
from cohortml.report.rates import NEVER_RATED, MeasureFindings


def test_a_site_without_a_rate_in_any_year_is_not_explained_by_its_first_year():
    reasons = {"late": [NOT_YET_FOUND, UNOBSERVED, NOT_YET_BACK], "silent": [UNOBSERVED] * 3}
    shared = {"measure": "period_prevalence", "label": "asd", "stratifier": "site"}
    shared |= {"reference": "codes", "denominator": None, "standard_population": None}
    rates = [
        shared | {"stratum": site, "first_year": year, "last_year": year, "reason": reason}
        for site, yearly in reasons.items()
        for year, reason in enumerate(yearly, 2020)
    ]
    found = MeasureFindings("period_prevalence", {"rates": rates, "trends": []}, ["site"])
    assert [
        (row["first_year"], row["last_year"], row["reason"])
        for row in found.subgroups("asd")["site"]
    ] == [(2020, 2022, NEVER_RATED), (2020, 2022, UNOBSERVED)]
