"""Where a source's records end."""

from collections.abc import Mapping
from datetime import date
from itertools import pairwise

_GAP_DAYS = 30
_STRAY_SHARE = 0.001


def last_day(encounters: Mapping[date, int]) -> date | None:
    """The last day with encounters, given each day's number, leaving out mistyped stragglers.

    A straggler follows a silence of over a month, and stragglers are at most one in a thousand.
    One would otherwise pass for follow-up that the patients before it never had.
    """
    days = sorted(encounters, reverse=True)
    end, later, most = next(iter(days), None), 0, _STRAY_SHARE * sum(encounters.values())
    for day, earlier in pairwise(days):
        later += encounters[day]
        if later > most:
            break
        if (day - earlier).days > _GAP_DAYS:
            end = earlier
    return end
