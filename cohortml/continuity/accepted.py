"""The profile of the source at the last accepted run, as kept under `state`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa


@dataclass(frozen=True)
class Profile:
    counts: pd.DataFrame
    # For each table of which only some rows are read: a hash of what chose them.
    filters: dict[str, str]

    def comparable_with(self, other: "Profile") -> pd.DataFrame:
        """Without the tables from which another definition now chooses other rows."""
        names = self.filters.keys() | other.filters.keys()
        changed = [name for name in names if self.filters.get(name) != other.filters.get(name)]
        return self.counts[~self.counts["table"].isin(changed)]

    def save(self, path: Path) -> None:
        self.counts.attrs = {"filters": self.filters}
        draft = path.with_suffix(".draft")
        self.counts.to_parquet(draft, write_page_checksum=True)
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if it is missing or damaged."""
        try:
            counts = pd.read_parquet(path, page_checksum_verification=True)
            filters = counts.attrs.pop("filters")
        except (OSError, KeyError, ValueError, pa.ArrowException):
            return None
        return cls(counts, filters)
