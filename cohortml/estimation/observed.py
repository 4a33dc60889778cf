"""The time over which each site's records could have shown a candidate."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.strata import groups
from cohortml.phenotypes.definition import Phenotype

# Encounters that come at less than this share of the usual pace are strays, not a feed.
TRICKLE = 0.1
# A silence in which fewer encounters were due could be chance.
FEWEST = 30


class Period(NamedTuple):
    first: date
    last: date

    def share_of(self, year: int) -> float:
        start, end = date(year, 1, 1), date(year, 12, 31)
        days = (min(end, self.last) - max(start, self.first)).days + 1
        return max(days, 0) / ((end - start).days + 1)

    def within(self, other: "Period") -> "Period":
        return Period(max(self.first, other.first), min(self.last, other.last))


_NEVER = Period(date.max, date.min)


class Observed(NamedTuple):
    whole: Period
    # By casefolded name.
    sites: Mapping[str, Period]
    # Whether nearly every encounter names its site, so that any other site sent none.
    sites_are_known: bool = False

    def at(self, site: str | None) -> Period:
        if site is None or site.casefold() == "unknown":
            return self.whole
        return self.sites.get(site.casefold(), _NEVER if self.sites_are_known else self.whole)

    def misses(self, sites: pa.ChunkedArray, days: np.ndarray) -> np.ndarray:
        """Whether each day lies outside its site's period."""
        outside = np.zeros(len(days), bool)
        for site, rows in groups(sites).items():
            first, last = map(np.datetime64, self.at(site))
            outside[rows] = (days[rows] < first) | (days[rows] > last)
        return outside


ALWAYS = Observed(Period(date.min, date.max), {})


def observed_time(phenotype: Phenotype, daily: pa.Table, data_through: date) -> Observed:
    """The definition's period, as far as encounters cover it. `daily` is sql/drift/daily.sql's."""
    daily = daily.filter(pc.field("note_type").is_null() & (pc.field("day") <= data_through))
    limits = phenotype.candidates
    defined = Period(limits.period_start or date.min, limits.period_end or date.max)
    days = _busy(daily)
    years = Period(date(days[0].item().year, 1, 1), data_through)
    whole = years._replace(first=_covered(days, years).first)
    sites = {
        site: _covered(_busy(daily.take(rows)), whole).within(defined)
        for site, rows in groups(pc.utf8_lower(daily["site"])).items()
        if site != "unknown"
    }
    unsited = (
        pc.sum(daily.filter(pc.utf8_lower(pc.field("site")) == "unknown")["records"]).as_py() or 0
    )
    known = unsited < TRICKLE * pc.sum(daily["records"]).as_py()
    return Observed(whole.within(defined), {site.casefold(): sites[site] for site in sites}, known)


def _busy(daily: pa.Table) -> np.ndarray:
    """Each encounter's day, in order, once a trickle is cut from each end."""
    daily = daily.sort_by("day")
    days, counts = daily["day"].to_numpy(), daily["records"].to_numpy()
    elapsed, total = (days - days[0]).astype(int), np.cumsum(counts)
    low, high = elapsed[np.searchsorted(total, np.array([0.1, 0.9]) * total[-1])]
    usual = 0.8 * total[-1] / (high - low + 1)
    surplus = total - TRICKLE * usual * elapsed
    last = surplus.argmax() + 1
    first = (surplus - counts)[:last].argmin()
    # More than FEWEST in a day tell nothing further.
    return np.repeat(days[first:last], np.minimum(counts[first:last], FEWEST))


def _covered(days: np.ndarray, frame: Period) -> Period:
    """`frame`, less a silence at either end that outlasts the FEWEST encounters beside it."""
    if len(days) < FEWEST:
        return frame
    first, soon, lately, last = days[[0, FEWEST - 1, -FEWEST, -1]].tolist()
    return Period(
        first if first - frame.first > soon - first else frame.first,
        last if frame.last - last > last - lately else frame.last,
    )
