"""What every kind of source gives: each table as parts, with columns bound by name."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from cohortml.runtime.errors import DataError
from cohortml.runtime.progress import say
from cohortml.sources.definition import SourceTable

LINE = "_line"
RANGE_BYTES = 16 << 20
# Each range takes a connection, and a hospital's database has other users.
_MOST_RANGES = 16
# Usual headings that no spelling check would connect. They are suggested, never assumed.
_ALSO_CALLED = {
    "patient_id": ("mrn", "personid", "subjectid"),
    "birth_date": ("dob", "dateofbirth"),
    "death_date": ("dod", "dateofdeath"),
    "sex": ("gender",),
    "site": ("facility", "hospital"),
    "text": ("notetext",),
}
_LINE_NUMBER = re.compile(r"(note|text)?(line|seq|sequence)(no|nbr|num|number)?")
# HCUP's DX1 and I10_DX1, Medicare's ICD_DGNS_CD1, and their like.
_DIAGNOSIS = re.compile(
    r"(?:(?:principal|prncpal|primary|secondary|other)?(?:i10|icd(?:9|10)?(?:cm)?)?"
    r"(?:dx|diag|diagnosis|dgns|code)(?:code|cd)?|icd(?:9|10)(?:cm)?(?=\d))0*(\d*)"
)
# HCUP's PR1 and I10_PR1, Medicare's ICD_PRCDR_CD1, and their like.
_PROCEDURE = re.compile(
    r"(?:principal|prncpal|primary|secondary|other)?(?:i10|icd(?:9|10)?(?:cm|pcs)?)?"
    r"(?:pr|px|proc|procedure|prcdr|cpt|hcpcs)(?:code|cd)?0*(\d*)"
)
# In the name that a procedure column is bound to, as in `code#pr2`.
PROCEDURE = "#pr"


@dataclass(frozen=True)
class Part:
    """A file or a database table. Its batches hold the bound columns, of any type, and `_line`."""

    name: str
    batches: Callable[[], Iterator[pa.RecordBatch]]
    # Its other headings, known once it has been read.
    unread: list[str] = field(default_factory=list)
    # None for a table of a database.
    file: Path | None = None
    # The same rows in the same order, as parts that can be read at once and on any machine.
    ranges: Sequence["Part"] = ()
    is_range: bool = False


class Source(Protocol):
    def parts(self, name: str, table: SourceTable, patients: pa.Array | None) -> list[Part]:
        """No part if the table is absent. Rows of others than `patients` may be left out."""

    def how_to_add(self, name: str) -> str: ...

    def unread_files(self) -> list[str]:
        """What lies in a folder and is no table of the layout. A database holds much else."""


def name_key(name: str) -> str:
    """What is left of a name without case, spaces and punctuation: `Patient ID` is `patient_id`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def bind(found: Sequence[str], table: SourceTable, where: str, unread: list[str]) -> dict[str, int]:
    """The position in `found` of each of the table's columns. `unread` gets the other headings."""
    wanted = {name_key(name): name for name in table.columns}
    known = _by_pattern(list(map(name_key, found)), table) | wanted
    positions: dict[str, int] = {}
    others: dict[str, str] = {}
    problems = []
    for position, heading in enumerate(found):
        if table.undeclared:
            # Names that start with an underscore are kept for `_file` and `_line`.
            name = heading.strip().lower().lstrip("_") or None
        else:
            name = known.get(name_key(heading))
        if name is None:
            others[name_key(heading)] = heading.strip()
        elif name in positions:
            problems.append(f"{where}: two columns are called {name}. Rename or remove one.")
        else:
            positions[name] = position
    for key, name in wanted.items():
        if name in positions or f"{name}{PROCEDURE}1" in positions or table.undeclared:
            continue
        # With no known name among them, the "headings" could be a patient's values.
        close = get_close_matches(key, others, n=1, cutoff=0.85) if positions else []
        close += [other for other in _ALSO_CALLED.get(name, ()) if other in others]
        if table.columns[name].required:
            hint = f"If that is '{others[close[0]]}', rename it." if close else "Add or rename one."
            problems.append(f"{where}: the required column {name} is missing. {hint}")
        elif close:
            say(f"{where}: the column '{others[close[0]]}' is not read. Did you mean {name}?")
    if problems:
        raise DataError("\n".join(problems))
    unread[:] = filter(None, others.values())
    return positions


def _by_pattern(keys: list[str], table: SourceTable) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, column in table.columns.items():
        if column.kind == "line" and name_key(name) not in keys:
            names |= dict.fromkeys(list(filter(_LINE_NUMBER.fullmatch, keys))[:1], name)
        if not column.numbered:
            continue
        series = sorted(_series(keys, _DIAGNOSIS), key=lambda key: key != name)
        names |= {key: f"{name}#{n}" if n > 1 else name for n, key in enumerate(series, 1)}
        procedures = enumerate(_series(keys, _PROCEDURE), 1)
        names |= {key: f"{name}{PROCEDURE}{n}" for n, key in procedures}
    return names


def _series(keys: list[str], heading: re.Pattern[str]) -> list[str]:
    """dx9 beside dx10 is one diagnosis twice, and primary_dx alone is often a yes or a no."""
    numbers = {key: found[1] for key in keys if (found := heading.fullmatch(key))}
    return list(numbers) if {"1", "2"} & set(numbers.values()) else []


def range_count(size: int) -> int:
    """Into how many ranges a table of this many bytes is cut."""
    return min(size // RANGE_BYTES, _MOST_RANGES)


def numbered(batches: Iterator[pa.RecordBatch], start: int = 1) -> Iterator[pa.RecordBatch]:
    """For rows that have no line, their position."""
    for batch in batches:
        yield batch.append_column(LINE, pa.array(np.arange(start, start + len(batch))))
        start += len(batch)
