"""A sample of charts, and what ties each of its charts to a person."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import pyarrow as pa

# See sql/review/format_1.sql.
MEMBERS = pa.schema(
    {
        "patient_id": pa.string(),
        "stratum": pa.string(),
        "probability": pa.float64(),
        "position": pa.int64(),
        "readings": pa.int64(),
    }
)
SAMPLE_ID = re.compile(r"[a-z][a-z0-9_-]*-\d+-[0-9a-f]{4}")
# In place of a sample's id, for a label in the source's `labels` table.
SUPPLIED = ""
# A sample's id, and a patient's.
Key = tuple[str, str]


@dataclass(frozen=True)
class Sample:
    sample_id: str
    phenotype: str
    origin: str
    seed: int
    members: pa.Table
    follow_up: bool = False
    subgroup: str = ""
    # UTC. The store sets it.
    drawn_at: datetime | None = field(default=None, compare=False)

    @cached_property
    def drawn(self) -> pa.Table:
        return self.members.filter(self.members["position"].is_valid()).sort_by("position")

    def charts(self, readings: int = 1) -> dict[str, str]:
        """Patients to be read at least that often, by a chart id that no spreadsheet will alter."""
        asked = [row for row in self.drawn.to_pylist() if row["readings"]]
        return {
            f"{self.sample_id}-{number:03}": row["patient_id"]
            for number, row in enumerate(asked, start=1)
            if row["readings"] >= readings
        }


@dataclass(frozen=True)
class Tie:
    """How one sample's review of one patient stands. See sql/review/format_2.sql."""

    version: str = ""
    outdated: bool = False
    set_aside: bool = False
    prediction: str | None = None

    @property
    def holds(self) -> bool:
        return not (self.outdated or self.set_aside)


def name_sample(phenotype: str, number: int, drawn: Sequence[str]) -> str:
    # The last part keeps one project's worksheet out of another project's store.
    return f"{phenotype}-{number}-{hashlib.sha256(repr(list(drawn)).encode()).hexdigest()[:4]}"


def follow_up_sample(phenotype: str, number: int, patients: Sequence[str]) -> Sample:
    """Charts to read again. Their new ids keep an old worksheet from answering for them."""
    rows = [
        {"patient_id": patient, "position": position, "readings": 1}
        for position, patient in enumerate(patients, start=1)
    ]
    members = pa.Table.from_pylist(rows, MEMBERS)
    return Sample(name_sample(phenotype, number, patients), phenotype, "targeted", 0, members, True)
