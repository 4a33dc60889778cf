"""Who counts towards incidence, period prevalence and birth prevalence, and in which year."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cohortml.estimation.cases import Cases
from cohortml.estimation.classes import Indices
from cohortml.estimation.intervals import Mask
from cohortml.estimation.observed import Observed
from cohortml.estimation.settings import EstimateSettings
from cohortml.estimation.strata import groups
from cohortml.phenotypes.definition import Candidates

WASHOUT = "No rate: in the washout, old cases would pass for new ones"
UNOBSERVED = "No rate: the records do not cover enough of this year"
UNFINISHED = "No rate: unfinished birth year, whose children have not all reached the age limit"
TOO_OLD = "No rate: the definition's min_age leaves out the youngest"
NOT_YET_FOUND = "No rate: in the washout, many prevalent cases have not been coded yet"
NOT_YET_BACK = "No rate: late in the records, many prevalent cases have not come back yet"
CODED_BEFORE = "No rate: period_start leaves out prevalent cases that were coded only before it"
# As a share of the prevalent candidates of a year.
MOST_LEFT_OUT = 0.01
# A year needs this share of its days.
LEAST_OBSERVED = 1 / 12
# Prevalence has no person-time, so nearly all of its year must have been observed.
LEAST_SHARE = 0.9
# With fewer patients a year, there is no usual turnover to compare a year with.
FEWEST_USUAL = 5

# Why there is no rate, by casefolded site and year. None stands for every site.
Gaps = dict[tuple[str | None, int], str]


class Measure(NamedTuple):
    name: str
    denominator_kind: str
    # The days that count.
    observed: Observed
    # These have an entry for each time that a candidate counts. An unknown age is negative.
    patients: Indices
    years: Indices
    ages: Indices
    gaps: Gaps

    def gap(self, year: int, site: str | None) -> str | None:
        return self.gaps.get((site and site.casefold(), year)) or self.gaps.get((None, year))


def counted_years(limits: Candidates, observed: Observed) -> range:
    """The years of the records that lie within the definition's period."""
    first, last = limits.period_start or date.min, limits.period_end or date.max
    return range(max(first.year, observed.years.start), min(last.year + 1, observed.years.stop))


def measures(cases: Cases, observed: Observed, settings: EstimateSettings) -> list[Measure]:
    limits = cases.phenotype.candidates
    period = limits.period_start, limits.period_end
    recorded = observed.within(*period)
    index, first = (_days(cases.cohort, column) for column in ("index_date", "first_date"))

    def after(washout: int) -> tuple[Observed, Mask]:
        """It runs from the start of the records, which may lie before the definition's period."""
        washed = observed.less_margins(washout=washout).within(*period)
        return washed, washed.covers(cases.cohort["site"], index) & ~(first < index)

    washed, is_new = after(settings.washout_days)
    # A washout that the user chose stands. The default is checked against the records.
    starts_later = limits.period_start and limits.period_start.year > observed.years.start + 1
    is_checked = "washout_days" not in settings.model_fields_set and not starts_later
    if is_checked and (years := _swollen(cases.cohort, washed, _year(index) * is_new)):
        # A site that joins later needs as long as the first ones did.
        washed, is_new = after((date(max(years) + 1, 1, 1) - observed.first_day()).days)
    gaps = _lost(recorded, washed, LEAST_OBSERVED, WASHOUT)
    not_found = _lost(recorded, washed, LEAST_OBSERVED, NOT_YET_FOUND)
    not_found |= _lost(recorded, washed, LEAST_SHARE, NOT_YET_FOUND)
    return [
        _incidence(cases.cohort, washed, np.flatnonzero(is_new), gaps),
        _period_prevalence(cases, washed, not_found),
        _birth_prevalence(cases, recorded, settings.diagnosed_by_age),
    ]


def _lost(before: Observed, after: Observed, least_share: float, reason: str) -> Gaps:
    """The years that had this share of their days, until a margin was taken off."""
    years = np.array(before.years)
    return {
        (site, year): reason
        for site in (None, *before.sites)
        for year in years[
            (after.shares(site) < least_share) & (before.shares(site) >= least_share)
        ].tolist()
    }


def _everywhere(years: Iterable[int], reason: str) -> Gaps:
    return {(None, year): reason for year in years}


def _incidence(cohort: pa.Table, observed: Observed, new: Indices, gaps: Gaps) -> Measure:
    index, born = _days(cohort, "index_date"), _days(cohort, "birth_date")
    ages = np.where(np.isnat(born), -1, _age(born, index).clip(0))
    return Measure("incidence", "population", observed, new, _year(index[new]), ages[new], gaps)


def _period_prevalence(cases: Cases, observed: Observed, gaps: Gaps) -> Measure:
    """From the year of first qualifying to that of death or last contact, by age at its end."""
    cohort, limits, years = cases.cohort, cases.phenotype.candidates, np.array(observed.years)
    index, died, born = (_days(cohort, c) for c in ("index_date", "death_date", "birth_date"))
    first = np.fmin(index, _days(cohort, "first_date"))
    seen = np.fmax(index, _days(cohort, "last_seen"))
    enters, leaves = _year(first), _year(np.fmax(np.fmin(seen, died), first))
    present = (enters[:, None] <= years) & (years <= leaves[:, None]) & ~np.isnat(first)[:, None]
    # Records that go on past the definition's period show who came back.
    is_open = limits.period_end is None or limits.period_end.year >= years[-1]
    if is_open and (late := _swollen(cohort, observed, leaves, backwards=True)):
        # A site that leaves sooner loses as long a stretch before its own end.
        returned = observed.ending_sooner(date(min(late) - 1, 12, 31))
        gaps = gaps | _lost(observed, returned, LEAST_SHARE, NOT_YET_BACK)
        gaps, observed = gaps | _everywhere(late, NOT_YET_BACK), returned
    observed = observed.whole_years(LEAST_SHARE)
    for site, rows in groups(cohort["site"]).items():
        present[rows] &= observed.shares(site) > 0
    patients, at = np.nonzero(present)
    ages = np.where(np.isnat(born)[patients], -1, (years[at] - _year(born)[patients]).clip(0))
    fits: Mask = np.ones(len(ages), bool)
    if limits.has_age_limit:
        oldest = np.inf if limits.max_age is None else limits.max_age
        fits = (ages >= (limits.min_age or 0)) & (ages <= oldest)
    counted = patients[fits], years[at][fits], ages[fits]
    missed = len(cases.left_out) - np.searchsorted(cases.left_out, years)
    too_low = years[missed > MOST_LEFT_OUT * present.sum(axis=0)]
    gaps = gaps | _everywhere(too_low.tolist(), CODED_BEFORE)
    return Measure("period_prevalence", "population", observed, *counted, gaps)


def _swollen(
    cohort: pa.Table, observed: Observed, turns: Indices, backwards: bool = False
) -> list[int]:
    """The years at one edge of the records that cannot be trusted, from when patients turn over.

    Patients who were between two visits when the records begin seem to enter in the next years,
    and those who are between two at the end seem to have left. Either shows as a count well above
    both the level and the trend of the years further in, at the sites that were there throughout.
    """
    shares, steady = observed.shares(None), np.zeros(len(cohort), bool)
    for site, rows in groups(cohort["site"]).items():
        steady[rows] = np.abs(observed.shares(site) - shares).max() < 1 - LEAST_SHARE
    years = [
        year for year, share in zip(observed.years, shares, strict=True) if share >= LEAST_OBSERVED
    ]
    if backwards:
        years.reverse()
        # Most patients have yet to come in an unfinished year, which has no prevalence anyway.
        # That says nothing against the year before, so the check starts there.
        if years and shares[years[0] - observed.years.start] < LEAST_SHARE:
            del years[0]
    shares = shares[np.array(years, np.intp) - observed.years.start]
    rates = np.array([(turns[steady] == year).sum() for year in years]) / shares
    # Everyone leaves in the last year, so that one tells nothing.
    at = start = int(backwards)
    while len(inner := rates[at + 1 : at + 9]) >= 2:
        steps = np.arange(1, len(inner) + 1)
        line = np.linalg.pinv(np.column_stack([steps**0, steps]))[0]
        weights = max(line, np.full(len(inner), 1 / len(inner)), key=inner.__matmul__)
        usual = weights @ inner
        variance = usual * (1 / shares[at] + weights**2 @ (1 / shares[at + steps]))
        if usual < FEWEST_USUAL or rates[at] - usual < max(2.5 * variance**0.5, 0.1 * usual):
            break
        at += 1
    # One year more, since an excess fades below chance before it ends.
    return years[: at - start + 1] if at > start else []


def _birth_prevalence(cases: Cases, observed: Observed, by_age: int) -> Measure:
    """Births count if their whole window of follow-up was observed, so every year has the same."""
    cohort, limits = cases.cohort, cases.phenotype.candidates
    by_age = by_age if limits.max_age is None else min(by_age, limits.max_age + 1)
    last = observed.last_day() or date.min
    finished = (last + timedelta(1)).year - by_age - 1
    gaps = _everywhere(range(finished + 1, last.year + 1), UNFINISHED)
    if limits.min_age:
        gaps = _everywhere(observed.years, TOO_OLD)
    observed = observed.less_margins(follow_up=365 * by_age)
    born, index = _days(cohort, "birth_date"), _days(cohort, "index_date")
    early = ~np.isnat(index) & (_age(born, index) < by_age)
    found = np.flatnonzero(observed.covers(cohort["site"], born) & early)
    counted = found, _year(born[found]), np.full(len(found), -1)
    return Measure("birth_prevalence", "live_births", observed, *counted, gaps)


def _days(cohort: pa.Table, column: str) -> np.ndarray:
    return np.asarray(cohort[column].cast(pa.date32()).to_numpy(), "M8[D]")


def _year(days: np.ndarray) -> Indices:
    return np.where(np.isnat(days), 0, days.astype("M8[Y]").astype(np.int64) + 1970)


def _age(born: np.ndarray, on: np.ndarray) -> Indices:
    """In whole years."""
    months = [days.astype("M8[M]") for days in (born, on)]
    before_birthday = on - months[1] < born - months[0]
    return np.asarray(((months[1] - months[0]).astype(np.int64) - before_birthday) // 12)
