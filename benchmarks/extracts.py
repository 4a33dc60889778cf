"""Large extracts with a real vocabulary: simulated patients, copied, their notes padded."""

import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import public_data

# Runs this short join into n-grams that occur nowhere else, as most of real prose's do.
RUN_WORDS = 8
_IDS = ("patient_id", "encounter_id", "note_id")


def enlarge(simulated: Path, folder: Path, copies: int = 1, padding: int = 0) -> None:
    """Each patient of a Parquet simulation `copies` times, and `padding` more words in each note.

    Only the first copy keeps its ids, and so its labels.
    """
    folder.mkdir(parents=True)
    for name in ("labels", "denominators"):
        shutil.copy(simulated / f"{name}.parquet", folder)
    random = np.random.default_rng(0)
    for name in ("patients", "encounters", "codes", "notes"):
        original = pq.ParquetFile(simulated / f"{name}.parquet")
        with pq.ParquetWriter(folder / f"{name}.parquet", original.schema_arrow) as writer:
            for rows in _copied(original, copies, 4096 if name == "notes" else 1 << 16):
                writer.write(_padded(rows, padding, random) if name == "notes" else rows)


def count_words(folder: Path) -> int:
    total = 0
    for rows in pq.ParquetFile(folder / "notes.parquet").iter_batches(4096):
        total += pc.sum(pc.ascii_split_whitespace(rows["text"]).value_lengths()).as_py() or 0
    return total


def _copied(original: pq.ParquetFile, copies: int, size: int) -> Iterator[pa.RecordBatch]:
    for copy in range(copies):
        for rows in original.iter_batches(size):
            for name in set(_IDS) & set(rows.column_names) if copy else ():
                ids = pc.binary_join_element_wise(rows[name], str(copy), "-")
                rows = rows.set_column(rows.column_names.index(name), name, ids)
            yield rows


def _padded(notes: pa.RecordBatch, words: int, random: np.random.Generator) -> pa.RecordBatch:
    if not (each := words // RUN_WORDS):
        return notes
    runs = _runs().take(random.integers(len(_runs()), size=each * len(notes)))
    prose = pc.binary_join(pa.ListArray.from_arrays(np.arange(len(notes) + 1) * each, runs), " ")
    text = pc.binary_join_element_wise(notes["text"], prose, "\n\n")
    return notes.set_column(notes.column_names.index("text"), "text", text)


@cache
def _runs() -> pa.Array:
    """Every run of words in CodiEsp's case reports."""
    file = str(public_data() / "codiesp" / "notes.csv.gz")
    texts = duckdb.read_csv(file, all_varchar=True).select("text").to_arrow_table()["text"]
    words = pc.utf8_split_whitespace(texts.combine_chunks()).flatten()
    shifted = (words[at : len(words) - RUN_WORDS + at] for at in range(RUN_WORDS))
    return pc.binary_join_element_wise(*shifted, " ")
