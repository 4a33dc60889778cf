"""The counts that accepted runs saw, as kept under `state`.

If each run were compared with the last alone, a loss just within the limits could recur until
nothing was left. So it is also compared with high-water marks, which fade slowly or never.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa

from cohortml.continuity.losses import CELL, ROWS, Loss, find_losses


class Mark(NamedTuple):
    # The share by which it sinks at each run, and what it multiplies the limits by.
    fade: float
    leeway: int


LAST = "last"
MARKS = {LAST: Mark(1, 1), "recent": Mark(0.01, 2), "highest": Mark(0, 5)}


@dataclass(frozen=True)
class Profile:
    # The columns of CELL, and one for each measure. A measure of another table is NaN.
    counts: pd.DataFrame
    # For each table of which only some rows are read: a hash of what chose them.
    filters: dict[str, str]

    def of(self, table: str) -> pd.DataFrame:
        return self.counts[self.counts["table"] == table].set_index(CELL[1:]).drop(columns="table")


@dataclass(frozen=True)
class Accepted:
    # By table and mark: the measures, indexed by site, month and bucket.
    marks: Mapping[tuple[str, str], pd.DataFrame] = field(default_factory=dict)
    filters: dict[str, str] = field(default_factory=dict)

    def can_judge(self, table: str, filters: Mapping[str, str]) -> bool:
        """Not if another definition now chooses other rows of the table."""
        return (table, LAST) in self.marks and self.filters.get(table) == filters.get(table)

    def losses(self, profile: Profile, least_leeway: int = 1) -> list[Loss]:
        """For each table, those against the nearest mark that shows any."""
        found: dict[str, list[Loss]] = {}
        for table, mark, before, now in self._beside(profile):
            if not found.get(table):
                losses = find_losses(table, before, now, max(MARKS[mark].leeway, least_leeway))
                found[table] = [replace(loss, gradual=mark != LAST) for loss in losses]
        return [loss for losses in found.values() for loss in losses]

    def after(self, profile: Profile, afresh: Collection[str] = ()) -> "Accepted":
        """Once `profile` is accepted too. The tables in `afresh` forget their earlier marks."""
        tables = {table: profile.of(table) for table in profile.counts["table"].unique()}
        marks = {(t, mark): _own(counts) for t, counts in tables.items() for mark in MARKS}
        for table, mark, before, _ in self._beside(profile):
            if mark != LAST and table in tables and table not in afresh:
                marks[table, mark] = _higher(before * (1 - MARKS[mark].fade), marks[table, mark])
        return Accepted(marks, profile.filters)

    def _beside(self, profile: Profile) -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
        for table in dict.fromkeys(table for table, _ in self.marks):
            now = profile.of(table)
            for mark in MARKS if self.can_judge(table, profile.filters) else ():
                # A column that is no longer counted was taken out of the settings.
                measures = self.marks[table, mark].columns.intersection(now.columns)
                yield table, mark, self.marks[table, mark][measures], now[measures]

    def save(self, path: Path) -> None:
        # An empty source has no marks, and must still replace the ones before.
        empty = pd.DataFrame(columns=["mark", *CELL, ROWS])
        counts = (
            pd.concat(self.marks, names=["table", "mark"]).reset_index() if self.marks else empty
        )
        counts.attrs = {"filters": self.filters}
        draft = path.with_suffix(".draft")
        counts.to_parquet(draft, write_page_checksum=True)
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Without any mark if the file is missing or damaged."""
        try:
            counts = pd.read_parquet(path, page_checksum_verification=True)
            filters = counts.attrs.pop("filters")
            groups = counts.set_index(["mark", *CELL]).groupby(["table", "mark"])
        except (OSError, KeyError, ValueError, pa.ArrowException):
            return cls()
        marks = {(str(t), str(m)): _own(rows.droplevel([0, 1])) for (t, m), rows in groups}
        return cls(marks, filters)


def _own(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.dropna(axis=1, how="all")


def _higher(mark: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """Month by month as a whole, so that a record which moves to another site counts once."""
    mark, now = (counts.fillna(0) for counts in mark.align(now))
    return mark.where((mark - now).groupby("month").transform("sum") > 0, now)
