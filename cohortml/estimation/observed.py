"""The days on which each site's records could have shown a candidate."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.intervals import Floats, Mask
from cohortml.estimation.strata import groups

# Periods below this share of a site's usual volume are left out of person-time.
LOW_VOLUME = 0.1
# A silence in which fewer encounters were due could be chance.
FEWEST = 30
# A shorter gap may be a holiday. One in which fewer days were due may be the feed's own rhythm.
SHORTEST_OUTAGE, FEWEST_DAYS = 21, 10
# Cases that an outage hid turn up at later visits, over up to this many times its length.
CATCH_UP = 2


class Period(NamedTuple):
    first: date
    last: date


@dataclass(frozen=True)
class Observed:
    """Each mask has an entry for every day of `years`."""

    years: range
    whole: Mask
    # By casefolded name.
    sites: Mapping[str, Mask]
    # Whether nearly every encounter names its site, so that any other site sent none.
    sites_are_known: bool = False

    @property
    def days(self) -> np.ndarray:
        return np.arange(f"{self.years.start:04}", f"{self.years.stop:04}", dtype="M8[D]")

    def at(self, site: str | None) -> Mask:
        if site is None or site.casefold() == "unknown":
            return self.whole
        return self.sites.get(site.casefold(), self.whole & (not self.sites_are_known))

    def first_day(self) -> date:
        first: date = self.days[self.whole.argmax()].item()
        return first

    def last_day(self, site: str | None = None) -> date | None:
        days = self.days[self.at(site)]
        return days[-1].item() if len(days) else None

    def shares(self, site: str | None) -> Floats:
        """The share of each year's days that was observed."""
        years = self.days.astype("M8[Y]").astype(int) + 1970 - self.years.start
        return np.bincount(years, self.at(site)) / np.bincount(years)

    def covers(self, sites: pa.ChunkedArray, days: np.ndarray) -> Mask:
        """Whether each day was observed at its site."""
        places = (days - self.days[0]).astype(np.int64)
        covered = ~np.isnat(days) & (places >= 0) & (places < len(self.whole))
        for site, rows in groups(sites).items():
            covered[rows] &= self.at(site).take(places[rows], mode="clip")
        return covered

    def within(self, first: date | None, last: date | None) -> Self:
        start, end = np.datetime64(first or date.min), np.datetime64(last or date.max)
        return self._each(lambda days: days & (self.days >= start) & (self.days <= end))

    def less_margins(self, washout: int = 0, follow_up: int = 0) -> Self:
        """Only days that have so many observed days before them, and so many after."""

        def trim(days: Mask) -> Mask:
            kept = days.copy()
            edges = np.flatnonzero(np.diff(np.concatenate([[False], days, [False]])))
            for start, end in np.concatenate([[-(10**6)], edges, [10**6]]).reshape(-1, 2):
                reach = CATCH_UP * (end - start)
                kept[max(start - min(follow_up, reach), 0) : end + min(washout, reach)] = False
            return kept

        return self._each(trim)

    def ending_sooner(self, last: date) -> Self:
        """The whole ends on this day, and each site as many days before its own end."""
        cut = ((self.last_day() or last) - last).days
        places = np.arange(len(self.whole))
        return self._each(lambda days: days & (places <= places[days].max(initial=0) - cut))

    def whole_years(self, least_share: float) -> Self:
        """All of each year that was observed for this share of its days, and none of the others."""
        years = self.days.astype("M8[Y]").astype(int) + 1970 - self.years.start
        return self._each(
            lambda days: (np.bincount(years, days) >= least_share * np.bincount(years))[years]
        )

    def _each(self, change: Callable[[Mask], Mask]) -> Self:
        sites = {site: change(days) for site, days in self.sites.items()}
        return replace(self, whole=change(self.whole), sites=sites)


def observed_time(daily: pa.Table, data_through: date) -> Observed | None:
    """The days that encounters cover; None without any. `daily` is sql/drift/daily.sql's."""
    daily = daily.filter(pc.field("note_type").is_null() & (pc.field("day") <= data_through))
    if not len(daily):
        return None
    days = _busy(daily)
    years = range(days[0].item().year, data_through.year + 1)
    frame = Period(date(years.start, 1, 1), data_through)
    frame = frame._replace(first=_covered(days, frame).first)

    def mask(rows: pa.Table, period: Period) -> Mask:
        origin = date(years.start, 1, 1)
        size = (date(years.stop, 1, 1) - origin).days
        start, end = ((day - origin).days for day in (period.first, period.last + timedelta(1)))
        places = (rows["day"].to_numpy() - np.datetime64(origin)).astype(np.int64)
        counts = np.bincount(places[places >= 0], rows["records"].to_numpy()[places >= 0], size)
        observed = (np.arange(size) >= start) & (np.arange(size) < end)
        for first, past in _outages(counts[observed]):
            observed[max(start, 0) + first : max(start, 0) + past] = False
        return observed

    whole = mask(daily, frame)
    by_site = {
        site: daily.take(rows) for site, rows in groups(pc.utf8_lower(daily["site"])).items()
    }
    unsited = pc.sum(by_site.pop("unknown", daily[:0])["records"]).as_py() or 0
    sites = {
        site.casefold(): whole & mask(rows, _covered(_busy(rows), frame))
        for site, rows in by_site.items()
    }
    return Observed(years, whole, sites, unsited < LOW_VOLUME * pc.sum(daily["records"]).as_py())


def departures(daily: pa.Table, data_through: date) -> dict[str, date]:
    """The last observed day of each site that has left the source, by its name as written."""
    observed = observed_time(daily, data_through)
    last = {
        site: observed and observed.last_day(site) for site in daily["site"].unique().to_pylist()
    }
    return {site: day for site, day in last.items() if day and day < data_through}


def _outages(counts: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first day of each gap in these daily counts, and the first day after it."""
    shortfall = LOW_VOLUME * counts.sum() / max(len(counts), 1) - counts
    pending = [(0, len(counts))]
    while pending:
        start, end = pending.pop()
        running = np.append(0, np.cumsum(shortfall[start:end]))
        past = int((running - np.minimum.accumulate(running)).argmax())
        first, past = start + int(running[: past + 1].argmin()), start + past
        if past - first < SHORTEST_OUTAGE:
            continue
        pending += [(start, first), (past, end)]
        # A site that grows was quiet once, so the gap is judged by the years beside it.
        beside = [side for side in (counts[:first][-365:], counts[past:][:365]) if len(side)]
        due = (past - first) * min(side.mean() for side in beside)
        days_due = (past - first) * min((side > 0).mean() for side in beside)
        if (
            due >= FEWEST
            and days_due >= FEWEST_DAYS
            and counts[first:past].sum() < LOW_VOLUME * due
        ):
            yield first, past


def _busy(daily: pa.Table) -> np.ndarray:
    """Each encounter's day, in order, without the low-volume period at each end."""
    daily = daily.sort_by("day")
    days, counts = daily["day"].to_numpy(), daily["records"].to_numpy()
    elapsed, total = (days - days[0]).astype(int), np.cumsum(counts)
    low, high = elapsed[np.searchsorted(total, np.array([0.1, 0.9]) * total[-1])]
    usual = 0.8 * total[-1] / (high - low + 1)
    surplus = total - LOW_VOLUME * usual * elapsed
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
