"""The counts that accepted runs saw, as kept under `state`.

If each run were compared with the last alone, a loss just within the limits could recur until
nothing was left. So it is also compared with high-water marks, which fade slowly or never.
"""

import json
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile, ZipFile

import pandas as pd

from cohortml.continuity.losses import Loss, find_losses


class Mark(NamedTuple):
    # The share by which it sinks at each run, and what it multiplies the limits by.
    fade: float
    leeway: int


LAST = "last"
MARKS = {LAST: Mark(1, 1), "recent": Mark(0.01, 2), "highest": Mark(0, 5)}
_CONTENTS = "contents.json"


@dataclass(frozen=True)
class Profile:
    # By table: a column for each measure, indexed by `losses.CELL`.
    counts: Mapping[str, pd.DataFrame]
    # For each table of which only some rows are read: a hash of what chose them.
    filters: dict[str, str]


@dataclass(frozen=True)
class Accepted:
    # Counts by table, and then by the mark's name.
    marks: Mapping[str, Mapping[str, pd.DataFrame]] = field(default_factory=dict)
    filters: dict[str, str] = field(default_factory=dict)

    def can_judge(self, table: str, profile: Profile) -> bool:
        """Not if another definition now chooses other rows of the table."""
        return table in self.marks and self.filters.get(table) == profile.filters.get(table)

    def losses(self, profile: Profile, least_leeway: int = 1) -> list[Loss]:
        """For each table, those against the nearest mark that shows any."""
        found: list[Loss] = []
        for table, now in profile.counts.items():
            for name, before in self._marks_of(table, profile):
                leeway = max(MARKS[name].leeway, least_leeway)
                if losses := find_losses(table, before, now[before.columns], leeway):
                    found += [replace(loss, gradual=name != LAST) for loss in losses]
                    break
        return found

    def after(self, profile: Profile, afresh: Collection[str] = ()) -> "Accepted":
        """Once `profile` is accepted too. The tables in `afresh` forget their earlier marks."""
        marks = {table: dict.fromkeys(MARKS, now) for table, now in profile.counts.items()}
        for table in marks.keys() - afresh:
            for name, before in self._marks_of(table, profile):
                if name != LAST:
                    marks[table][name] = _higher(
                        before * (1 - MARKS[name].fade), marks[table][name]
                    )
        return Accepted(marks, profile.filters)

    def _marks_of(self, table: str, profile: Profile) -> Iterator[tuple[str, pd.DataFrame]]:
        for name, counts in self.marks[table].items() if self.can_judge(table, profile) else ():
            # A column that is no longer counted was taken out of the settings.
            yield name, counts[counts.columns.intersection(profile.counts[table].columns)]

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        with ZipFile(draft, "w") as archive:
            archive.writestr(_CONTENTS, json.dumps([list(self.marks), self.filters]))
            for table, marks in self.marks.items():
                for name, counts in marks.items():
                    archive.writestr(f"{table}/{name}.parquet", counts.to_parquet())
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Without any mark if the file is missing, or if its checksums show damage."""

        def read(table: str, name: str) -> pd.DataFrame:
            return pd.read_parquet(BytesIO(archive.read(f"{table}/{name}.parquet")))

        try:
            with ZipFile(path) as archive:
                tables, filters = json.loads(archive.read(_CONTENTS))
                return cls({t: {name: read(t, name) for name in MARKS} for t in tables}, filters)
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error):
            return cls()


def _higher(mark: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """Month by month as a whole, so that a record which moves to another site counts once."""
    mark, now = (counts.fillna(0) for counts in mark.align(now))
    return mark.where((mark - now).groupby("month").transform("sum") > 0, now)
