"""Whether a site still sends its usual encounters and notes. This needs no model.

A training sample says nothing about volume, so a site is set against its own past: the year before
the recent period, and the last year that the model was trained on if that is earlier.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from cohortml.drift.signal import Signal, worst
from cohortml.records.extent import last_day

VOLUME_SIGNALS = ("volume", "note_volume", "note_types")
# In days, and whole weeks. A large site's silence shows in the first, a small one's in the last.
PERIODS = (7, 28, 91, 182, 364)
LASTING = 91
BLOCK, BLOCKS, LEAST_BLOCKS = 28, 13, 3
# A period for which fewer records than this are expected cannot show that any are missing.
LEAST_EXPECTED = 5


@dataclass(frozen=True)
class Stream:
    """Records of one kind: the days that have any, in order, and the running total."""

    days: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, daily: pa.Table) -> Self:
        daily = daily.sort_by("day")
        return cls(daily["day"].to_numpy(), np.append(0, np.cumsum(daily["records"].to_numpy())))

    def between(self, edges: list[date]) -> np.ndarray:
        """How many came after each edge, up to and including the next."""
        places = np.searchsorted(self.days, np.array(edges, "datetime64[D]"), side="right")
        return np.diff(self.totals[places])


def last_full_day(daily: pa.Table) -> date:
    """Where the data ends, not counting a sparse tail of less than a usual day's encounters."""
    encounters = daily.filter(pc.field("note_type").is_null())
    by_day = encounters.group_by("day").aggregate([("records", "sum")]).to_pydict()
    end = last_day(dict(zip(by_day["day"], by_day["records_sum"], strict=True))) or date.max
    stream = Stream.of(encounters)
    earlier, recent = stream.between([date.min, end - timedelta(PERIODS[-1]), end])
    before_tail = earlier + recent - recent / PERIODS[-1]
    last: date = stream.days[np.searchsorted(stream.totals[1:], before_tail)].item()
    return last


def volume_signals(daily: pa.Table, end: date, trained: date) -> list[Signal]:
    """One site's signals. In `daily`, the rows without a `note_type` count encounters."""
    encounters = Stream.of(daily.filter(pc.field("note_type").is_null()))
    notes = daily.filter(pc.field("note_type").is_valid())
    by_type = {
        f"{kind} notes": Stream.of(notes.filter(pc.field("note_type") == kind))
        for kind in sorted(notes["note_type"].unique().to_pylist())
    }
    # Notes are counted per encounter, so that a silent site raises one alarm and not three.
    watched = {
        "volume": ({"encounters": encounters}, None),
        "note_volume": ({"notes": Stream.of(notes)}, encounters),
        "note_types": (by_type, encounters),
    }
    signals = []
    for name, (streams, exposure) in watched.items():
        looks = [
            look
            for what, stream in streams.items()
            for start in (end - timedelta(days) for days in PERIODS)
            for until in sorted({start, min(start, trained)})
            if (look := _look(name, what, stream, exposure, until, start, end))
        ]
        signals.append(worst(looks) if looks else Signal(name, "too few records to judge by"))
    return signals


def _look(
    name: str,
    what: str,
    stream: Stream,
    exposure: Stream | None,
    until: date,
    start: date,
    end: date,
) -> Signal | None:
    """The records after `start` and up to `end`, against those of the year up to `until`."""
    edges = [until - timedelta(BLOCK * back) for back in range(BLOCKS, -1, -1)]
    # The time before a site opened is no part of its usual volume.
    edges = [edge for edge in edges if (exposure or stream).between([date.min, edge])[0]]
    usual = stream.between(edges)
    if len(usual) < LEAST_BLOCKS or not usual.any():
        return None
    if exposure is None:
        growth = (end - start).days / (BLOCK * len(usual))
    else:
        growth = exposure.between([start, end])[0] / max(exposure.between(edges).sum(), 1)
    expected, found = usual.sum() * growth, stream.between([start, end])[0]
    if expected < LEAST_EXPECTED:
        return None
    # Records come in clumps. Successive blocks show by how much, without mistaking a trend for it.
    clump = max(1.0, np.mean(np.diff(usual) ** 2) / 2 / usual.mean())
    chance = stats.nbinom(usual.sum() / clump, 1 / (1 + growth))
    since, ratio = start + timedelta(1), float(found / expected)
    # Sites grow, so only a sudden rise counts; and more of one note type is not a missing one.
    if ratio > 1 and (end - until).days <= BLOCK and name != "note_types":
        value, tail = 1 - 1 / ratio, chance.sf(found // clump - 1)
    else:
        value, tail = max(0.0, 1 - ratio), chance.cdf(found // clump)
    detail = f"{what} since {since} are {ratio:.0%} of the usual number"
    is_lasting = (end - start).days >= LASTING and name != "note_types"
    return Signal(name, detail, since, value, min(1.0, 2 * float(tail)), is_lasting)
