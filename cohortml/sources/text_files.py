"""Opening a text file, and reading NDJSON."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from cohortml.runtime.errors import DataError
from cohortml.sources.parts import LINE
from cohortml.sources.settings import SourceSettings

BLOCK = 8 << 20
# Far past any limit on notes, so that an oversized one is read to its end and quarantined.
LONGEST_ROW = 250_000_000
# Cuts a sample between characters, in UTF-8 and UTF-16 alike.
_WHOLE_CHARACTERS = re.compile(rb"(?:..)*.[\x00-\x7f]", re.S)


@contextmanager
def open_text(path: Path, name: str, settings: SourceSettings) -> Iterator[IO[str]]:
    """The file's text, with every line ending in "\\n"."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        head = file.read(BLOCK >> 3)
    encoding = settings.encoding or _likely_encoding(head)
    try:
        with opener(path, "rt", encoding=encoding) as file:
            yield file
    except UnicodeError:
        raise DataError(
            f"{name}: not all of it is {encoding} text. Save it as UTF-8, or name its encoding "
            'under [source], such as encoding = "cp1252".'
        ) from None


def _likely_encoding(head: bytes) -> str:
    whole = _WHOLE_CHARACTERS.match(head) if len(head) == BLOCK >> 3 else None
    # Judging the look of one character only, so that valid UTF-8 is never taken for another.
    match = charset_normalizer.from_bytes(
        whole[0] if whole else head,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    return "utf_8" if match is None else match.encoding


def too_long(name: str, line: int) -> DataError:
    return DataError(
        f"{name}, line {line}: the row is longer than {LONGEST_ROW:,} characters. Look for an "
        "unclosed quote, or leave the row out of the export."
    )


def lines_of(file: IO[str], name: str, line: int) -> Iterator[str]:
    """The file's next lines, numbered from `line`, without ever holding an endless one."""
    while text := file.readline(LONGEST_ROW):
        if len(text) == LONGEST_ROW:
            raise too_long(name, line)
        yield text
        line += 1


def read_ndjson(
    path: Path, name: str, column: str, settings: SourceSettings
) -> Iterator[pa.RecordBatch]:
    """Each line as one cell. The layout's SQL parses it, in Spark."""
    with open_text(path, name, settings) as file:
        line = 1
        while block := file.read(BLOCK):
            rows = block.split("\n")
            rows[-1] += next(lines_of(file, name, line + len(rows) - 1), "").removesuffix("\n")
            rows[0] = rows[0].removeprefix("\ufeff")
            if line == 1:
                refuse_other_json(rows[0], name)
            yield pa.record_batch({column: rows, LINE: np.arange(line, line + len(rows))})
            line += len(rows)


def refuse_other_json(first_line: str, name: str) -> None:
    if re.match(r"\ufeff?\s*(\[|\{\s*$)", first_line):
        raise DataError(f"{name}, line 1: NDJSON has one whole resource on each line.")
