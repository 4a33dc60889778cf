"""What a project recorded of its reviewed patients before their reviews were tied to them.

Reviews in a store of format 1 are tied at the first run. Ids may have moved just before it, so
each is first compared with the patient whom earlier runs, or the sample's packet, showed.
"""

import html
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from cohortml.databases.sql import read_sql
from cohortml.review.samples import SUPPLIED, Key, Sample
from cohortml.warehouse.base import Warehouse

_PACKET_HEADER = re.compile(r"Patient <bdi>(.*)</bdi></span>\n.*>First coded (\d{4}-\d\d-\d\d)")
# An index date outside these was a placeholder, which no longer becomes one.
_FIRST_REAL_DAY, _LAST_REAL_DAY = date(1970, 1, 2), date(2998, 12, 31)
_PREGNANCY_DAYS = 300


class Sighting(NamedTuple):
    index_date: date | None
    sex: str | None = None
    notes: int | None = None
    # Only for a supplied label.
    label: str | None = None

    def could_be_fetal(self, birth_date: date | None, sex: str | None) -> bool:
        """A code before birth was an index date then, and has lost its date now."""
        day = self.index_date if self.sex in (None, sex) else None
        return bool(day and birth_date and 0 < (birth_date - day).days <= _PREGNANCY_DAYS)


def sightings_of_samples(
    samples: Sequence[Sample], warehouse: Warehouse, review_folder: Path
) -> dict[Key, Sighting]:
    found: dict[Key, Sighting] = {}
    for sample in samples:
        patients = set(sample.charts().values())
        seen = {row["patient_id"]: row for row in _cohort(warehouse, sample.phenotype, sample)}
        # The packet dates from the draw itself, and the nearest run may have come after a move.
        for patient, day in _packet_headers(review_folder / sample.sample_id):
            if seen.get(patient, {}).get("index_date") != day:
                seen[patient] = {"index_date": day}
        found |= {(sample.sample_id, p): _sighting(row) for p, row in seen.items() if p in patients}
    return found


def sightings_of_supplied(phenotype: str, warehouse: Warehouse) -> dict[Key, Sighting]:
    return {
        (SUPPLIED, row["patient_id"]): _sighting(row)._replace(label=row["label"])
        for row in _cohort(warehouse, phenotype, None)
        if row["basis"] == "review"
    }


def _cohort(warehouse: Warehouse, phenotype: str, sample: Sample | None) -> list[dict[str, Any]]:
    """As the first run after the draw published it, or else the last run."""
    if not warehouse.has_results():
        return []
    since = str(sample.drawn_at if sample else date.max)
    return (
        warehouse.query(read_sql("review/earlier_cohort"), [phenotype, since])
        .read_all()
        .to_pylist()
    )


def _packet_headers(folder: Path) -> Iterator[tuple[str, date]]:
    for page in folder.glob("packet*.html"):
        for patient, day in _PACKET_HEADER.findall(page.read_text("utf-8", errors="replace")):
            yield html.unescape(patient), date.fromisoformat(day)


def _sighting(row: dict[str, Any]) -> Sighting:
    is_real = _FIRST_REAL_DAY <= (row["index_date"] or date.min) <= _LAST_REAL_DAY
    return Sighting(row["index_date"] if is_real else None, row.get("sex"), row.get("note_count"))
