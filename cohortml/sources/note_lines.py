"""Notes that a source splits over numbered rows, as Epic's Clarity and HL7 feeds do."""

from collections.abc import Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from cohortml.databases.sql import quoted
from cohortml.sources.definition import SourceTable
from cohortml.sources.parts import LINE
from cohortml.sources.spellings import PADDING
from cohortml.sources.text_files import BLOCK

Row = dict[str, Any]
# Pieces that are typically longer than this were cut to fit a column, and are not lines.
_LONGEST_LINE = 200


def join_lines(
    batches: Iterator[pa.RecordBatch], table: SourceTable, folder: Path
) -> Iterator[pa.RecordBatch]:
    """One row for each note, without its line number. Pieces may lie anywhere in the table."""
    number = table.of_kind("line")[0]
    for batch in batches:
        if batch[number].null_count < len(batch):
            yield from _Joiner(table).batches(chain([batch], batches), folder)
        else:
            yield batch.drop_columns(number)


class _Joiner:
    def __init__(self, table: SourceTable) -> None:
        self._number, self._text = table.of_kind("line")[0], table.of_kind("note")[0]
        self._key = table.of_kind("id")[0]
        self._place = f"try_cast({quoted(self._number)} AS BIGINT)"
        self._patients = table.of_kind("patient")
        self._width, self._joint = 0, "\n"

    def batches(self, batches: Iterator[pa.RecordBatch], folder: Path) -> Iterator[pa.RecordBatch]:
        first = next(batches)
        schema = first.drop_columns(self._number).schema
        # DuckDB sorts on disk what does not fit in memory.
        with TemporaryDirectory(dir=folder) as scratch:
            with pq.ParquetWriter(f"{scratch}/pieces", first.schema) as writer:
                for batch in chain([first], batches):
                    writer.write_batch(batch)
            with duckdb.connect(config={"temp_directory": scratch, "memory_limit": "1GB"}) as db:
                db.register("pieces", pyarrow.dataset.dataset(f"{scratch}/pieces"))
                self._learn_the_cut(db)
                rows, size = [], 0
                for _, pieces in groupby(self._sorted(db), itemgetter(self._key)):
                    for row in self._joined(list(pieces)):
                        rows.append(row)
                        size += len(row[self._text] or "") + 100
                    if size > BLOCK:
                        yield pa.RecordBatch.from_pylist(rows, schema)
                        rows, size = [], 0
                yield pa.RecordBatch.from_pylist(rows, schema)

    def _sorted(self, db: duckdb.DuckDBPyConnection) -> Iterator[Row]:
        order = f"{quoted(self._key)}, {self._place}, _file, {LINE}"
        for batch in db.sql(f"FROM pieces ORDER BY {order}").to_arrow_reader(4096):
            yield from batch.to_pylist()

    def _learn_the_cut(self, db: duckdb.DuckDBPyConnection) -> None:
        """A table is cut one way throughout: at a fixed width, between words, or at line ends."""
        text = f"coalesce({quoted(self._text)}, '')"
        all_but_the_last = f"""
            SELECT length({text}) AS size, size - length(replace({text}, chr(10), '')) AS breaks,
                hash({text}) AS digest,
                concat(right({text}, 1), lead(left({text}, 1)) OVER (note ORDER BY {self._place}))
                    SIMILAR TO '[a-z.:][A-Z]' AS ends_line
            FROM pieces
            WINDOW note AS (PARTITION BY {quoted(self._key)})
            QUALIFY {self._place} < max({self._place}) OVER note"""
        inner = db.sql(all_but_the_last).aggregate("size, breaks, count(*)").fetchall()
        width, total = max((row[0] for row in inner), default=0), sum(row[2] for row in inner)
        # A cut piece may have lost a space at each end, and the CR of each line break.
        full = sum(count for size, breaks, count in inner if size + breaks + 2 >= width)
        # Short lines can be alike by chance, or be one heading that every note starts with.
        # A cut seldom falls just before a capital, as the end of a line does.
        is_cut = db.sql(all_but_the_last).aggregate(
            "min(digest) < max(digest) AND avg(ends_line::INT) < 0.5"
        )
        longer = db.sql(f"SELECT 1 FROM pieces WHERE length({text}) > {width} + 2 LIMIT 1")
        if full >= 0.9 * total and (
            width > _LONGEST_LINE or (is_cut.fetchall()[0][0] and not longer.fetchall())
        ):
            self._width, self._joint = width, " "
        elif 2 * sum(count for size, _, count in inner if size > _LONGEST_LINE) > total:
            self._joint = " "

    def _joined(self, pieces: list[Row]) -> list[Row]:
        """Pieces that contradict one another stay apart, and validation quarantines them."""
        texts = {piece[self._number]: piece[self._text] or "" for piece in pieces}
        if (
            pieces[0][self._key] is not None
            and all(number and number.isdigit() for number in texts)
            and all(texts[piece[self._number]] == (piece[self._text] or "") for piece in pieces)
            and all(len({piece[name] for piece in pieces}) == 1 for name in self._patients)
        ):
            note = {n: next((p[n] for p in pieces if p[n] is not None), None) for n in pieces[0]}
            lines = list(texts.values())
            rest = (self._between(before, after) + after for before, after in pairwise(lines))
            pieces = [note | {self._text: lines[0] + "".join(rest)}]
        return [p | {self._text: (p[self._text] or "").strip(PADDING) or None} for p in pieces]

    def _between(self, before: str, after: str) -> str:
        spaced = before.endswith(" ") or after.startswith(" ")
        in_mid_sentence = self._joint == " " or after.lstrip()[:1].islower()
        cut = 0 < self._width <= len(before) + before.count("\n")
        return (
            ""
            if cut or "\n" in before[-1:] + after[:1] or (spaced and in_mid_sentence)
            else self._joint
        )
